"""Every setting. The environment wins over `config.toml`, and none is required."""

import re
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from tzlocal import get_localzone_name

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.common.text import half_width
from bridge.settings.clients import AvatarKeys, ClientKeys, ListeningKeys
from bridge.settings.lanes import CouncilKeys, LaneKeys
from bridge.settings.memory import MemoryKeys
from bridge.settings.proactive import ProactiveKeys
from bridge.settings.section import header_safe
from bridge.settings.servers import ServerKeys
from bridge.settings.tools import ToolKeys
from bridge.settings.weather import WeatherKeys

PREFIX = "BRIDGE_"

_NAME = r"[a-z0-9_][a-z0-9_.-]*"


def _host(given: str) -> str:
    host = half_width(given).lower()
    if not re.fullmatch(rf"{_NAME}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(%\w+)?", host):
        raise phrased(InvalidValueError, "value.host")
    return host


def _origin(given: str) -> str:
    """As a browser sends it, since the two are compared letter by letter."""
    origin = half_width(given).lower().removesuffix("/")
    if not re.fullmatch(rf"[a-z][a-z0-9+.-]*://({_NAME}|\[[0-9a-f:.]+\])(:\d+)?", origin):
        raise phrased(InvalidValueError, "value.origin")
    usual_port = {"http": ":80", "https": ":443"}.get(origin.partition(":")[0], "")
    return origin.removesuffix(usual_port)


Host = Annotated[str, AfterValidator(_host)]
Origin = Annotated[str, AfterValidator(_origin)]


class Settings(
    ListeningKeys,
    CouncilKeys,
    ClientKeys,
    AvatarKeys,
    WeatherKeys,
    ProactiveKeys,
    ToolKeys,
    ServerKeys,
    MemoryKeys,
    LaneKeys,
    BaseSettings,
):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__", extra="forbid")

    home: Path
    host: Host = "127.0.0.1"
    """The address to listen on."""
    port: int = Field(default=8765, ge=0, le=65535)
    """The port to listen on."""
    token: SecretStr
    """The owner's token. When absent, one is generated and kept in the file `token`."""
    timezone: ZoneInfo = Field(default_factory=lambda: ZoneInfo(get_localzone_name() or "UTC"))
    """The owner's time zone, such as `Asia/Tokyo`. By default the machine's."""
    location: str = Field(default="", max_length=200)
    """Where the owner lives, for weather and local searches."""
    language: Literal["ja", "en"] = "ja"
    """The language of prompts, fixed phrases, typed commands, and what commands print."""
    turn_seconds: float = Field(default=170, gt=0)
    """The longest that a reply may take. AITuberKit cuts the stream at 180 seconds."""
    lookup_patience_seconds: float = Field(default=15, gt=0)
    """After this long, with a window listening, a look-up's answer comes as a report instead."""
    allowed_hosts: list[Host] = Field(default=[])
    """Names by which the bridge is reached, besides addresses, `localhost` and its own."""
    allowed_origins: list[Origin] = Field(default=[])
    """Origins of pages that may call the bridge with the token, besides pages on loopback."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr) -> SecretStr:
        if not token.get_secret_value():
            raise phrased(InvalidValueError, "value.empty")
        return header_safe(token)

    @property
    def url(self) -> str:
        """Where a program on this machine reaches the bridge."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
