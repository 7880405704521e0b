"""Trying the bridge with no account."""

from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def demo(
    language: Annotated[
        Literal["ja", "en"], typer.Option(envvar="BRIDGE_LANGUAGE", help="What the avatar speaks.")
    ] = "ja",
) -> None:
    """Walk through the whole product in a throwaway home, on a scripted model."""
    from bridge.demo import run

    run(language)
