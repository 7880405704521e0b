"""Checks for the `voice` extra without importing it, which `upgrade` relies on."""

from importlib.util import find_spec

from bridge.common.errors import UnavailableError
from bridge.common.phrases import phrased

RATE = 16_000
"""Whisper and the voice detector both take mono sound at this many samples a second."""


def installed() -> bool:
    return find_spec("faster_whisper") is not None


def require_extra() -> None:
    if not installed():
        raise phrased(UnavailableError, "sound.no_extra")
