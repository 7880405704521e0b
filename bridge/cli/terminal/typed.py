"""The typed chat: a prompt, with reports printed above it as they arrive."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal

from bridge.cli.terminal.conversation import Conversation, IncomingReport
from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.phrases import command_text, phrased

_EXIT_COMMANDS = {"/exit", "/quit"}


async def interact(conversation: Conversation) -> None:
    conversation.screen.note(command_text("chat.talking", name=conversation.speaker))
    async with asyncio.TaskGroup() as tasks:
        following = tasks.create_task(_follow_reports(conversation))
        await _take_turns(conversation)
        following.cancel()


async def _take_turns(conversation: Conversation) -> None:
    editor: PromptSession[str] = PromptSession([("bold", "> ")])
    while True:
        try:
            text = (await editor.prompt_async(handle_sigint=False)).strip()
        except KeyboardInterrupt:
            if editor.default_buffer.text:
                continue
            return
        except EOFError:
            return
        if text in _EXIT_COMMANDS:
            return
        if text:
            turn = asyncio.create_task(_turn(conversation, text))
            with _cancelled_by_ctrl_c(turn):
                await asyncio.wait([turn])
            if turn.cancelled():
                conversation.screen.note(" " + command_text("chat.stopped"))
            else:
                turn.result()
            conversation.screen.note("")


async def _turn(conversation: Conversation, text: str) -> None:
    try:
        await conversation.say(text)
    except BridgeError as error:
        conversation.screen.failure(error)
    except httpx.TransportError:
        conversation.screen.failure(phrased(UnavailableError, "chat.unsent"))


@contextmanager
def _cancelled_by_ctrl_c(turn: asyncio.Task[None]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(turn.cancel))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


async def _follow_reports(conversation: Conversation) -> None:
    async def note(text: str) -> None:
        async with in_terminal():
            conversation.screen.note(text)

    async def present(report: IncomingReport) -> None:
        async with in_terminal():
            await conversation.present(report)
            conversation.screen.note("")

    await conversation.follow_reports(present, note)
