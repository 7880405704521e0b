"""Which models answer, and in what order."""

import os
import unicodedata
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from bridge.settings.section import Section


def _tidy(value: object) -> object:
    """Half-width, and without the spaces that come along with pasted text."""
    return unicodedata.normalize("NFKC", value).strip() if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address that starts with http:// or https://")
    if "@" in parts.netloc or parts.query or not url.isprintable():
        raise ValueError("must hold no password, query or control character")
    return url.rstrip("/")


def _header_safe(key: SecretStr) -> SecretStr:
    if not all("!" <= letter <= "~" for letter in key.get_secret_value()):
        raise ValueError("must be ASCII letters, digits or marks, with no spaces")
    return key


LaneName = Annotated[
    Literal["claude", "gemini", "local"], BeforeValidator(_lower), BeforeValidator(_tidy)
]
ModelName = Annotated[str, Field(pattern=r"^[^\s-][^\r\n]*$"), BeforeValidator(_tidy)]
WebAddress = Annotated[str, BeforeValidator(_tidy), AfterValidator(_web_address)]
ApiKey = Annotated[SecretStr, BeforeValidator(_tidy), AfterValidator(_header_safe)]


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
        default_factory=lambda: os.environ.get("GEMINI_API_KEY"),  # type: ignore[assignment]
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
    profile_chars: int = Field(default=1200, ge=0)
    """This lane's cap on `memory.profile_chars`, since local models have a small context."""
    timeout_seconds: float = Field(default=60, gt=0)
    """How long a conversation waits on a silent model, loading included, before it moves on."""
    concurrency: int = Field(default=64, ge=1)
    """How many tasks of one kind run at once."""


class NatsSettings(Section):
    url: SecretStr | None = None
    """The NATS server through which workers on other machines join the lanes."""


class LaneKeys(Section):
    lanes: list[LaneName] = Field(default=["claude", "gemini", "local"])
    """The lanes to try, in order; one that is not configured is passed over."""
    guest_lanes: list[LaneName] | None = None
    """The lanes that answer guests; by default the same as `lanes`."""
    investigate_lanes: list[LaneName] = Field(default=[])
    """The lanes that may investigate servers besides Claude, which always may."""
    cooldown_seconds: float = Field(default=60, ge=0, le=86400)
    """The first pause for a failed model that gives no reset time."""
    claude: ClaudeSettings = ClaudeSettings()
    gemini: GeminiSettings = Field(default_factory=GeminiSettings)
    local: LocalSettings = LocalSettings()
    nats: NatsSettings = NatsSettings()

    def profile_limit(self, lane: str) -> int | None:
        """A lane's own cap on `memory.profile_chars`, if it has one."""
        return self.local.profile_chars if lane == "local" else None
