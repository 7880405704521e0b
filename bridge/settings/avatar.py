"""The avatar window and its voice engines."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from bridge.settings.section import Section, UserPath


def _address(url: str) -> str:
    address = url.strip().rstrip("/")
    parts = re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(?::(\d+))?(/[\w./-]*)?", address, re.A)
    if address and not (parts and int(parts[2] or 0) < 2**16):
        raise ValueError("must be an address such as http://127.0.0.1:10101")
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
