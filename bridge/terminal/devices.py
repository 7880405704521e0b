"""This machine's default microphone and loudspeaker."""

import asyncio
import io
import wave
from collections.abc import AsyncGenerator
from typing import Protocol

import numpy as np

from bridge.errors import UnavailableError
from bridge.listening import INSTALL, RATE

BLOCK_SECONDS = 0.1
ECHO_SECONDS = 0.3
_CHOOSE = "Check the system's default sound devices, and that this terminal may use them."


class Devices(Protocol):
    def record(self) -> AsyncGenerator[bytes, None]:
        """Blocks of 16-bit mono sound. Nothing is recorded before it starts or after it closes."""

    async def play(self, wav: bytes) -> None: ...

    async def fall_quiet(self) -> None:
        """Returns once what was played has left the loudspeaker and the room."""


class SystemDevices(Devices):
    def __init__(self) -> None:
        try:
            import sounddevice
        except ImportError as error:
            raise UnavailableError("The microphone needs the `voice` extra.", INSTALL) from error
        except OSError as error:
            advice = "On Debian or Ubuntu, run `sudo apt install libportaudio2`."
            raise UnavailableError(f"Sound cannot be used: {error}.", advice) from error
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
            raise UnavailableError(f"The microphone cannot be opened: {error}", _CHOOSE) from error
        except TimeoutError as error:
            raise UnavailableError("The microphone has stopped sending sound.", _CHOOSE) from error

    async def play(self, wav: bytes) -> None:
        try:
            with wave.open(io.BytesIO(wav)) as file:
                samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
                self._sound.play(samples.reshape(-1, file.getnchannels()), file.getframerate())
            await asyncio.to_thread(self._sound.wait)
        except (self._sound.PortAudioError, wave.Error) as error:
            raise UnavailableError(f"The voice cannot be played: {error}", _CHOOSE) from error
        finally:
            self._sound.stop()

    async def fall_quiet(self) -> None:
        await asyncio.sleep(ECHO_SECONDS)
