"""Which models answer, and in what order."""

from typing import Literal

from bridge.settings.section import Section

LaneName = Literal["claude", "gemini", "local"]


class LocalSettings(Section):
    base_url: str = "http://127.0.0.1:11434/v1"
    model: str | None = None


class LaneKeys(Section):
    lanes: list[LaneName] = ["claude", "gemini", "local"]
    guest_lanes: list[LaneName] | None = None
    local: LocalSettings = LocalSettings()

    def profile_limit(self, lane: str) -> int | None:
        """A lane's own cap on `memory.profile_chars`, if it has one."""
        return None
