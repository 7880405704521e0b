"""The owner's MCP servers, and which of their tools she may use."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, field_validator, model_validator

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.common.text import fold, half_width
from bridge.settings.section import Section, header_safe

MAX_TOOLS = 40
TOOL_NAME = re.compile(r"[\w./-]{1,128}")


def _server_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,31}", name):
        raise phrased(InvalidValueError, "value.tool_server_name")
    return name


def _tool_name(given: str) -> str:
    if not TOOL_NAME.fullmatch(name := half_width(given)):
        raise phrased(InvalidValueError, "value.tool_name")
    return name


ServerName = Annotated[str, AfterValidator(_server_name)]
ToolName = Annotated[str, AfterValidator(_tool_name)]


class ToolServerSettings(Section):
    command: list[str] = Field(default=[])
    """The program and arguments of a server that speaks over stdio."""
    env: dict[str, SecretStr] = Field(default={})
    """Variables for `command`, which inherits only basic ones such as `PATH` and `HOME`."""
    url: HttpUrl | None = None
    """The address of a server that speaks Streamable HTTP."""
    token: SecretStr | None = None
    """The bearer token for `url`."""
    look: list[ToolName] = Field(default=[])
    """Tools that only read."""
    act: list[ToolName] = Field(default=[])
    """Tools that she may use when asked. A tool in neither list is not offered."""
    description: str = Field(default="", max_length=1_000)
    """Your own note for the chat model, such as the names of your rooms or calendars."""
    timeout_seconds: float = Field(default=20, gt=0, le=120)
    """How long a call may take."""

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        return header_safe(token) if token else None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise phrased(InvalidValueError, "value.tool_kind")
        if self.token and self.command:
            raise phrased(InvalidValueError, "value.tool_token")
        if self.url and self.env:
            raise phrased(InvalidValueError, "value.tool_env")
        if self.url and (self.url.username or self.url.password):
            raise phrased(InvalidValueError, "value.tool_url")
        if both := set(map(fold, self.look)) & set(map(fold, self.act)):
            raise phrased(InvalidValueError, "value.tool_twice", name=min(both))
        if len(self.allowed) > MAX_TOOLS:
            raise phrased(InvalidValueError, "value.tools_many", most=MAX_TOOLS)
        return self

    @property
    def allowed(self) -> list[str]:
        return list(dict.fromkeys([*self.look, *self.act]))


class ToolKeys(Section):
    tools: dict[ServerName, ToolServerSettings] = Field(default={})
    """An MCP server of yours. See [Your own tools](tools.md)."""

    @field_validator("tools")
    @classmethod
    def _check_names(cls, tools: dict[str, ToolServerSettings]) -> dict[str, ToolServerSettings]:
        if len(set(map(fold, tools))) < len(tools):
            raise phrased(InvalidValueError, "value.names_alike")
        return tools
