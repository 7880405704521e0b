"""Cuts one utterance out of what the microphone hears."""

import io
import wave
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import aclosing

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from bridge.listening import RATE
from bridge.terminal.devices import BLOCK_SECONDS, Devices

LONGEST_SECONDS = 60
# A click or a knock is shorter than this.
_SPEECH = VadOptions(min_speech_duration_ms=100, min_silence_duration_ms=100, speech_pad_ms=0)


async def hear(devices: Devices, pause: float, needed_elsewhere: Callable[[], bool]) -> bytes:
    """A WAV file of the next thing said. Empty if it is needed elsewhere before anyone speaks."""
    recent: deque[bytes] = deque(maxlen=round(pause / BLOCK_SECONDS))
    said: list[bytes] = []
    async with aclosing(devices.record()) as blocks:
        async for block in blocks:
            recent.append(block)
            speaking = _holds_speech(recent)
            if said:
                said.append(block)
                if not speaking or len(said) * BLOCK_SECONDS >= LONGEST_SECONDS:
                    break
            elif speaking:
                said += recent  # With the lead-in, so that the first syllable is whole.
            elif needed_elsewhere():
                return b""
    return as_wav(b"".join(said))


def as_wav(samples: bytes) -> bytes:
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples)
    return sound.getvalue()


def _holds_speech(blocks: Iterable[bytes]) -> bool:
    samples = np.frombuffer(b"".join(blocks), np.int16).astype(np.float32) / 2**15
    return bool(get_speech_timestamps(samples, _SPEECH))
