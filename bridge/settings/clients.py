"""The avatar window, its voice engines, speech recognition, and the other clients."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.settings.lanes import ModelName
from bridge.settings.section import Section, UserPath


def _address(url: str) -> str:
    address = url.strip().rstrip("/")
    parts = re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(?::(\d+))?(/[\w./-]*)?", address, re.A)
    if address and not (parts and int(parts[2] or 0) < 2**16):
        raise phrased(InvalidValueError, "value.engine_address")
    return address


Address = Annotated[str, AfterValidator(_address)]


class AvatarSettings(Section):
    folder: UserPath | None = None
    """The AITuberKit folder, which `avatar link` sets."""
    command: list[str] = Field(default=["npm", "run", "dev"], min_length=1)
    """The command that starts AITuberKit in that folder; its host and port are added to it."""
    port: int = Field(default=3000, ge=1, le=65535)
    """The loopback port of AITuberKit."""
    bridge_url: Address = ""
    """The window's address for a bridge that runs on another machine."""
    browser: str = ""
    """The browser that shows the window; by default Edge, Chrome or Chromium."""
    aivis_speech_url: Address = "http://127.0.0.1:10101"
    """The address of the AivisSpeech engine, or empty for none."""
    voicevox_url: Address = "http://127.0.0.1:50021"
    """The address of the VOICEVOX engine, or empty for none."""
    engine_command: list[str] = Field(default=[])
    """The command that starts the voice engine; by default the one that `setup` installed."""

    @property
    def url(self) -> str:
        """Where AITuberKit is. Its voice routes refuse a page that has any other host name."""
        return f"http://127.0.0.1:{self.port}"


class AvatarKeys(Section):
    avatar: AvatarSettings = AvatarSettings()


class ListeningSettings(Section):
    gpu_model: ModelName = "large-v3-turbo"
    """The Whisper model for an NVIDIA GPU: a faster-whisper name, a folder, or `none`."""
    cpu_model: ModelName = "small"
    """The Whisper model for when there is no GPU or it fails: a name or a folder."""
    pause_seconds: float = Field(default=0.8, ge=0.3, le=5)
    """How long a pause ends what you are saying in `chat --voice`."""


class ListeningKeys(Section):
    listening: ListeningSettings = ListeningSettings()


class RetroSettings(Section):
    password: SecretStr | None = Field(default=None, min_length=8, max_length=200)
    """Turns `/retro` on; it crosses the network unencrypted, so use it nowhere else."""
    may_approve: bool = False
    """Whether a plan can be approved from `/retro`."""
    refresh_seconds: int = Field(default=20, ge=2, le=3600)
    """How often the page that waits for reports loads itself again."""


class ClientKeys(Section):
    retro: RetroSettings = RetroSettings()
    """The page for browsers with no JavaScript."""
