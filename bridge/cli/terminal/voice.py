"""The hands-free chat: recording an utterance, and speaking the reply. Needs the `voice` extra."""

import asyncio
import io
import re
import wave
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from typing import Protocol

import httpx
import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from bridge.cli.terminal.conversation import Conversation, IncomingReport
from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.phrases import command_text, phrased
from bridge.desktop.transcription.extra import RATE
from bridge.speech import SpokenText, WireReader

BLOCK_SECONDS = 0.1
ECHO_SECONDS = 0.3

MAX_UTTERANCE_SECONDS = 60
# A click or a knock is shorter than this.
_SPEECH = VadOptions(min_speech_duration_ms=100, min_silence_duration_ms=100, speech_pad_ms=0)

# The second form breaks a run-on, at a comma or a space if there is one.
_SENTENCE = re.compile(r".{0,200}?(?:[。！？\n]|[.!?]\s)|(?=.{201})(?:.{100,199}[、,\s]|.{200})")


class Devices(Protocol):
    def record(self) -> AsyncGenerator[bytes, None]:
        """Blocks of 16-bit mono sound. Nothing is recorded before it starts or after it closes."""

    async def play(self, wav: bytes) -> None: ...

    async def wait_for_echo(self) -> None:
        """Waits until the microphone would no longer pick up what was played."""


class SystemDevices(Devices):
    def __init__(self) -> None:
        try:
            import sounddevice
        except ImportError as error:
            raise phrased(UnavailableError, "sound.no_extra") from error
        except OSError as error:
            raise phrased(UnavailableError, "sound.no_library", cause=error) from error
        self._sound = sounddevice

    async def record(self) -> AsyncGenerator[bytes, None]:
        loop, blocks = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def take(block: memoryview, *_: object) -> None:
            loop.call_soon_threadsafe(blocks.put_nowait, bytes(block))

        size = int(RATE * BLOCK_SECONDS)
        try:
            with self._sound.RawInputStream(RATE, size, channels=1, dtype="int16", callback=take):
                while True:
                    yield await asyncio.wait_for(blocks.get(), 5)
        except self._sound.PortAudioError as error:
            raise phrased(UnavailableError, "sound.microphone", cause=error) from error
        except TimeoutError as error:
            raise phrased(UnavailableError, "sound.stopped") from error

    async def play(self, wav: bytes) -> None:
        try:
            with wave.open(io.BytesIO(wav)) as file:
                samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
                self._sound.play(samples.reshape(-1, file.getnchannels()), file.getframerate())
            await asyncio.to_thread(self._sound.wait)
        except (self._sound.PortAudioError, wave.Error) as error:
            raise phrased(UnavailableError, "sound.loudspeaker", cause=error) from error
        finally:
            self._sound.stop()

    async def wait_for_echo(self) -> None:
        await asyncio.sleep(ECHO_SECONDS)


async def record_utterance(
    devices: Devices, pause: float, interrupted: Callable[[], bool]
) -> bytes:
    """A WAV file of the next thing said. Empty if `interrupted` comes true before any speech."""
    recent: deque[bytes] = deque(maxlen=round(pause / BLOCK_SECONDS))
    said: list[bytes] = []
    async with aclosing(devices.record()) as blocks:
        async for block in blocks:
            recent.append(block)
            speaking = _has_speech(recent)
            if said:
                said.append(block)
                if not speaking or len(said) * BLOCK_SECONDS >= MAX_UTTERANCE_SECONDS:
                    break
            elif speaking:
                said += recent  # With the lead-in, so that the first syllable is whole.
            elif interrupted():
                return b""
    return as_wav(b"".join(said))


def as_wav(samples: bytes) -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples)
    return sound.getvalue()


def _has_speech(blocks: Iterable[bytes]) -> bool:
    samples = np.frombuffer(b"".join(blocks), np.int16).astype(np.float32) / 2**15
    return bool(get_speech_timestamps(samples, _SPEECH))


class SentenceSplitter:
    """Wire text in, the sentences to say out. Cards and code are left to the screen."""

    def __init__(self) -> None:
        self._reader = WireReader()
        self._rest = ""

    def feed(self, wire: str) -> list[str]:
        for part in self._reader.feed(wire):
            self._rest += part.text if isinstance(part, SpokenText) else ""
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
    """Yields a function to feed wire text to. Leaving waits until all of it has been said."""
    sentences, queue = SentenceSplitter(), asyncio.Queue[str | None]()

    def feed(wire: str) -> None:
        for sentence in sentences.feed(wire):
            queue.put_nowait(sentence)

    voice = asyncio.create_task(_say_all(conversation, devices, queue))
    try:
        yield feed
        feed("\n")
        queue.put_nowait(None)
        await voice
    finally:
        voice.cancel()
        await asyncio.wait([voice])


async def _say_all(
    conversation: Conversation, devices: Devices, queue: asyncio.Queue[str | None]
) -> None:
    """A voice that fails is reported once, and the rest of the reply is only shown."""

    async def next_sound() -> bytes:
        sentence = await queue.get()
        return await conversation.synthesise(sentence) if sentence else b""

    upcoming = asyncio.create_task(next_sound())
    try:
        while sound := await upcoming:
            upcoming = asyncio.create_task(next_sound())
            await devices.play(sound)
    except BridgeError as error:
        conversation.screen.failure(error)
    except httpx.TransportError:
        conversation.screen.failure(phrased(UnavailableError, "chat.no_answer"))
    finally:
        upcoming.cancel()
        await asyncio.gather(upcoming, return_exceptions=True)
    await devices.wait_for_echo()


async def talk_aloud(conversation: Conversation, devices: Devices, pause: float) -> None:
    screen = conversation.screen
    screen.note(command_text("chat.preparing"))
    await conversation.transcribe(as_wav(b""))
    screen.note(command_text("chat.listening", name=conversation.speaker))
    reports: dict[int, IncomingReport] = {}  # By id, since one that has to wait is sent again.

    async def keep(report: IncomingReport) -> None:
        reports[report.id] = report

    async def note(text: str) -> None:
        screen.note(text)

    following = asyncio.create_task(conversation.follow_reports(keep, note))
    try:
        while True:
            sound = await record_utterance(devices, pause, lambda: bool(reports))
            try:
                if sound:
                    await _answer(conversation, devices, sound)
                while reports:
                    await _announce(conversation, devices, reports.pop(min(reports)))
            except BridgeError as error:
                screen.failure(error)
            except httpx.TransportError:
                screen.failure(phrased(UnavailableError, "chat.no_answer"))
    finally:
        following.cancel()
        await asyncio.wait([following])


async def _answer(conversation: Conversation, devices: Devices, sound: bytes) -> None:
    if text := await conversation.transcribe(sound):
        conversation.screen.note(f"> {text}")
        async with speaking(conversation, devices) as speak:
            await conversation.say(text, dictated=True, on_delta=speak)


async def _announce(conversation: Conversation, devices: Devices, report: IncomingReport) -> None:
    await conversation.present(report)
    async with speaking(conversation, devices) as speak:
        speak(report.text)
