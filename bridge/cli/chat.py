"""Talking from a terminal."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def chat(
    text: Annotated[
        list[str] | None, typer.Argument(help="Say this, print the reply and leave.")
    ] = None,
    thread: Annotated[str, typer.Option(help="The conversation to go on with.")] = "terminal",
) -> None:
    """Talk to the running bridge. From a pipe, each line is one message."""
    import asyncio

    asyncio.run(_chat(text, thread))


async def _chat(words: list[str] | None, thread: str) -> None:
    import io
    import sys

    from bridge.settings.home import load_settings
    from bridge.terminal.conversation import converse

    async with converse(load_settings(), thread) as conversation:
        if words:
            await conversation.say(" ".join(words))
        elif sys.stdin.isatty() and sys.stdout.isatty():
            from bridge.terminal.prompt import interact

            await interact(conversation)
        else:
            lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
            for line in filter(str.strip, lines):
                await conversation.say(line)
