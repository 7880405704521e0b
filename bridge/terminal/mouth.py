"""Speaks wire text as it arrives, making the next sentence while one plays."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import httpx

from bridge.errors import BridgeError
from bridge.speech import Said, WireReader
from bridge.terminal.conversation import NO_ANSWER, Conversation
from bridge.terminal.devices import Devices

# The second form breaks a run-on, at a comma or a space if there is one.
_SENTENCE = re.compile(r".{0,200}?(?:[。！？\n]|[.!?]\s)|(?=.{201})(?:.{100,199}[、,\s]|.{200})")


class Sentences:
    """Wire text in, the sentences to say out. Cards and code are left to the screen."""

    def __init__(self) -> None:
        self._reader = WireReader()
        self._rest = ""

    def feed(self, wire: str) -> list[str]:
        for part in self._reader.feed(wire):
            self._rest += part.text if isinstance(part, Said) else ""
        found, at = [], 0
        while sentence := _SENTENCE.match(self._rest, at):
            found.append(sentence[0].strip())
            at = sentence.end()
        self._rest = self._rest[at:]
        return [sentence for sentence in found if any(map(str.isalnum, sentence))]


@asynccontextmanager
async def speaking(
    conversation: Conversation, devices: Devices
) -> AsyncIterator[Callable[[str], None]]:
    """Gives a function to feed wire text to. Leaving waits until all of it has been said."""
    sentences, unsaid = Sentences(), asyncio.Queue[str | None]()

    def feed(wire: str) -> None:
        for sentence in sentences.feed(wire):
            unsaid.put_nowait(sentence)

    voice = asyncio.create_task(_say_all(conversation, devices, unsaid))
    try:
        yield feed
        feed("\n")
        unsaid.put_nowait(None)
        await voice
    finally:
        voice.cancel()
        await asyncio.wait([voice])


async def _say_all(
    conversation: Conversation, devices: Devices, unsaid: asyncio.Queue[str | None]
) -> None:
    """A voice that fails is reported once, and the rest of the reply is only shown."""

    async def next_sound() -> bytes:
        sentence = await unsaid.get()
        return await conversation.synthesise(sentence) if sentence else b""

    upcoming = asyncio.create_task(next_sound())
    try:
        while sound := await upcoming:
            upcoming = asyncio.create_task(next_sound())
            await devices.play(sound)
    except BridgeError as error:
        conversation.screen.failure(error)
    except httpx.TransportError:
        conversation.screen.failure(BridgeError(NO_ANSWER))
    finally:
        upcoming.cancel()
        await asyncio.gather(upcoming, return_exceptions=True)
    await devices.fall_quiet()
