"""Which models answer, in what order, and which of them the council's members use."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.common.text import half_width
from bridge.settings.section import Section, UserPath, header_safe


def _normalise(value: object) -> object:
    return half_width(value) if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise phrased(InvalidValueError, "value.web_address")
    if "@" in parts.netloc or parts.query or not url.isprintable():
        raise phrased(InvalidValueError, "value.plain_address")
    return url.rstrip("/")


def _nats_address(secret: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(secret.get_secret_value())
        valid = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:  # Its message would quote a part of a password.
        valid = False
    if not valid or parts.scheme not in ("nats", "tls") or parts.path not in ("", "/"):
        raise phrased(InvalidValueError, "value.nats_address")
    return secret


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise phrased(InvalidValueError, "value.no_file")
    return path


ExistingFile = Annotated[UserPath, AfterValidator(_existing)]
NatsAddress = Annotated[SecretStr, BeforeValidator(_normalise), AfterValidator(_nats_address)]
LaneName = Annotated[
    Literal["claude", "gemini", "local", "agent"],
    BeforeValidator(_lower),
    BeforeValidator(_normalise),
]
ModelName = Annotated[str, Field(pattern=r"^[^\s-][^\r\n]*$"), BeforeValidator(_normalise)]
WebAddress = Annotated[str, BeforeValidator(_normalise), AfterValidator(_web_address)]
ApiKey = Annotated[SecretStr, BeforeValidator(_normalise), AfterValidator(header_safe)]


class ClaudeSettings(Section):
    models: list[ModelName] = Field(default=["sonnet", "opus"])
    """The models to try, in order."""
    effort: Literal["low", "medium", "high"] = "low"
    """How long the model may think before it speaks in conversation."""
    timeout_seconds: float = Field(default=20, gt=0)
    """How long a conversation waits on a silent model before it moves on."""
    concurrency: int = Field(default=4, ge=1)
    """How many tasks of one kind run at once; each is a process of about 130 MB."""


class GeminiSettings(Section):
    api_key: ApiKey | None = Field(
        default_factory=lambda: os.environ.get("GEMINI_API_KEY"),
        validate_default=True,
    )
    """The key from Google AI Studio; by default the variable `GEMINI_API_KEY`."""
    model: ModelName = "gemini-flash-latest"
    """The model to ask."""
    base_url: WebAddress = "https://generativelanguage.googleapis.com"
    """Where the Gemini API is."""
    timeout_seconds: float = Field(default=20, gt=0)
    """How long a conversation waits on a silent model before it moves on."""
    concurrency: int = Field(default=64, ge=1)
    """How many tasks of one kind run at once."""


class LocalSettings(Section):
    base_url: WebAddress = "http://127.0.0.1:11434/v1"
    """Where the OpenAI-compatible server is: Ollama, llama.cpp or vLLM."""
    model: ModelName | None = None
    """The model to ask; without one the lane is passed over."""
    api_key: ApiKey | None = None
    """Sent as a bearer token, for a server that wants one."""
    searxng_url: WebAddress | None = None
    """The owner's SearXNG, which does this lane's web searches."""
    context_tokens: int = Field(default=16384, ge=512)
    """The context that Ollama is asked for, unless it already runs the model with a longer one."""
    profile_chars: int = Field(default=2400, ge=0)
    """This lane's cap on `memory.profile_chars`, since local models have a small context."""
    timeout_seconds: float = Field(default=60, gt=0)
    """How long a conversation waits on a silent model, loading included, before it moves on."""
    concurrency: int = Field(default=64, ge=1)
    """How many tasks of one kind run at once."""


class AgentSettings(Section):
    program: Annotated[
        Literal["gemini", "antigravity"], BeforeValidator(_lower), BeforeValidator(_normalise)
    ] = "gemini"
    """The agent program behind the lane `agent`: Gemini CLI, or Antigravity CLI."""
    command: list[str] = Field(default=[])
    """How to start that program; by default `gemini` or `agy` from PATH."""
    model: ModelName = "flash"
    """The model that Gemini CLI asks; Antigravity uses the one chosen in its own settings."""
    timeout_seconds: float = Field(default=30, gt=0)
    """How long a conversation waits on a silent program, starting included, before it moves on."""
    concurrency: int = Field(default=3, ge=1)
    """How many tasks of one kind run at once; each is a process."""


class NatsSettings(Section):
    url: NatsAddress | None = None
    """The NATS server through which workers on other machines join the lanes."""
    user: str | None = None
    """The user to log in as, with `password`."""
    password: SecretStr | None = None
    """That user's password."""
    token: SecretStr | None = None
    """The server's token, in place of a user."""
    credentials_file: ExistingFile | None = None
    """A `.creds` file, for a server that uses JWT accounts."""
    ca_file: ExistingFile | None = None
    """The certificate authority that signed the server's certificate; it makes TLS required."""
    cert_file: ExistingFile | None = None
    """This machine's certificate, for a server that asks for one."""
    key_file: ExistingFile | None = None
    """That certificate's key, unless it is in the same file."""

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise phrased(InvalidValueError, "value.nats_user")
        if self.key_file and not self.cert_file:
            raise phrased(InvalidValueError, "value.nats_key")
        if self.url:
            parts = urlsplit(self.url.get_secret_value())
            logins = parts.username, self.user, self.token, self.credentials_file, self.cert_file
            if not any(logins) and not is_loopback(parts.hostname or ""):
                raise phrased(InvalidValueError, "value.nats_login")
        return self


class LaneKeys(Section):
    lanes: list[LaneName] = Field(default=["claude", "gemini", "local"])
    """The lanes to try, in order; one that is not configured is passed over."""
    guest_lanes: list[LaneName] | None = None
    """The lanes that answer guests; by default `lanes`, but no subscription login for viewers."""
    guest_messages_per_minute: int = Field(default=20, ge=1, le=1_000_000)
    """How many messages from guests, all together, reach a model in any one minute."""
    investigate_lanes: list[LaneName] = Field(default=[])
    """The lanes that may investigate servers besides Claude, which always may."""
    cooldown_seconds: float = Field(default=60, ge=0, le=86400)
    """The first pause for a failed model that gives no reset time."""
    claude: ClaudeSettings = ClaudeSettings()
    gemini: GeminiSettings = Field(default_factory=GeminiSettings)
    local: LocalSettings = LocalSettings()
    agent: AgentSettings = AgentSettings()
    nats: NatsSettings = NatsSettings()

    def profile_limit(self, lane: str) -> int | None:
        """A lane's own cap on `memory.profile_chars`, if it has one."""
        return self.local.profile_chars if lane == "local" else None


class MemberSettings(Section):
    lane: LaneName | None = None
    """The one lane that this member sits on; by default the first of `lanes` that answers."""
    base_url: WebAddress | None = None
    """An OpenAI-compatible server of this member's own, in place of a lane."""
    model: ModelName | None = None
    """The model to ask on that server."""
    api_key: ApiKey | None = None
    """Sent to that server as a bearer token."""

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        if self.base_url and (self.lane or not self.model):
            raise phrased(InvalidValueError, "value.member_server")
        if not self.base_url and (self.model or self.api_key):
            raise phrased(InvalidValueError, "value.member_model")
        return self


class CouncilSettings(Section):
    vote_seconds: float = Field(default=180, gt=0)
    """How long a member may take over one vote before it abstains."""
    logic: MemberSettings = MemberSettings()
    people: MemberSettings = MemberSettings()
    risk: MemberSettings = MemberSettings()


class CouncilKeys(Section):
    council: CouncilSettings = CouncilSettings()
