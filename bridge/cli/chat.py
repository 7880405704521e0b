"""Talking from a terminal, to the owner's bridge or to the demo."""

from typing import Annotated, Literal

import typer

from bridge.common.phrases import command_text

app = typer.Typer()


@app.command()
def chat(
    text: Annotated[
        list[str] | None, typer.Argument(help="Say this, print the reply and leave.")
    ] = None,
    thread: Annotated[str, typer.Option(help="The conversation to go on with.")] = "terminal",
    voice: Annotated[
        bool, typer.Option("--voice", help="Talk hands-free, by microphone and loudspeaker.")
    ] = False,
) -> None:
    """Talk to the running bridge. From a pipe, each line is one message."""
    import asyncio

    if voice and text:
        raise typer.BadParameter(command_text("chat.voice_and_text"))
    asyncio.run(_talk_aloud(thread) if voice else _chat(text, thread))


async def _talk_aloud(thread: str) -> None:
    from bridge.desktop.transcription.extra import require_extra

    require_extra()
    from bridge.cli.terminal.conversation import converse
    from bridge.cli.terminal.voice import SystemDevices, talk_aloud
    from bridge.settings.home import load_settings

    settings, devices = load_settings(), SystemDevices()
    async with converse(settings, thread) as conversation:
        await talk_aloud(conversation, devices, settings.listening.pause_seconds)


async def _chat(words: list[str] | None, thread: str) -> None:
    import io
    import sys

    from bridge.cli.terminal.conversation import converse
    from bridge.settings.home import load_settings

    async with converse(load_settings(), thread) as conversation:
        if words:
            await conversation.say(" ".join(words))
        elif sys.stdin.isatty() and sys.stdout.isatty():
            from bridge.cli.terminal.typed import interact

            await interact(conversation)
        else:
            lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
            for line in filter(str.strip, lines):
                await conversation.say(line)


@app.command()
def demo(
    language: Annotated[
        Literal["ja", "en"],
        typer.Option(envvar="BRIDGE_LANGUAGE", help="The language of the tour."),
    ] = "ja",
) -> None:
    """Walk through the whole product in a throwaway home, on a scripted model."""
    from bridge.cli.demo.run import run

    run(language)
