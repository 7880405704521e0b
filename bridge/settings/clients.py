"""Clients other than the avatar window."""

from pydantic import Field, SecretStr

from bridge.settings.section import Section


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
