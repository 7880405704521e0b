"""Running the bridge, and getting into it."""

from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def serve() -> None:
    """Run the bridge, and print the link that opens it."""
    from bridge import server
    from bridge.settings.home import load_settings

    server.serve(load_settings())


@app.command()
def token(
    scope: Annotated[Literal["owner", "mcp", "alerts"], typer.Argument()] = "owner",
) -> None:
    """Print the owner's token, or the one for /mcp or /api/alerts."""
    from bridge.keys import Keys
    from bridge.settings.home import load_settings

    keys = Keys(load_settings().token.get_secret_value())
    print(keys.owner if scope == "owner" else keys.scoped(scope))
