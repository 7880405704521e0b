"""Running the bridge, stopping it, and getting into it."""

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
def stop() -> None:
    """Stop the bridge, the window and whatever was started for them."""
    from bridge.avatar import desktop
    from bridge.settings.home import home_folder

    stopped = desktop.stop(home_folder())
    print(f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running.")


@app.command()
def restart() -> None:
    """Start the bridge and its parts afresh, in the background. The window stays open."""
    from bridge.avatar import desktop
    from bridge.settings.home import load_settings

    settings = load_settings()  # First, so that a bad setting leaves the old bridge running.
    running = desktop.what_runs(settings.home)
    desktop.stop(settings.home, window=False)
    desktop.start_again(settings, "bridge" if running == "nothing" else running)
    print("Started." if running == "nothing" else "Restarted.")


@app.command()
def console(
    browser: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Print a fresh link that signs a browser in to the console."""
    import html

    from bridge.avatar.parts import is_listening
    from bridge.avatar.window import show_page
    from bridge.client import console_link
    from bridge.errors import UnavailableError
    from bridge.settings.home import load_settings

    settings = load_settings()
    url = settings.avatar.bridge_url or settings.url
    if not is_listening(url):
        raise UnavailableError(f"No bridge answers at {url}.", "Run `avatar-bridge restart`.")
    link = console_link(settings, url)
    # Through a private file, since other users can read a browser's command line.
    redirect = f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">'
    if not (browser and show_page(settings.home / "console.html", redirect)):
        print(link)


@app.command()
def token(
    scope: Annotated[Literal["owner", "mcp", "alerts"], typer.Argument()] = "owner",
) -> None:
    """Print the owner's token, or the one for /mcp or /api/alerts."""
    from bridge.keys import Keys
    from bridge.settings.home import load_settings

    keys = Keys(load_settings().token.get_secret_value())
    print(keys.owner if scope == "owner" else keys.scoped(scope))


@app.command(hidden=True)
def supervise() -> None:
    from bridge.avatar import supervisor
    from bridge.settings.home import home_folder

    supervisor.supervise(home_folder())
