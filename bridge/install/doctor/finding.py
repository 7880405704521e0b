"""What a check found, and how it is worded and shown."""

import textwrap
from dataclasses import dataclass
from typing import Literal

from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.settings import Settings

Level = Literal["ok", "skip", "warn", "FAIL"]


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    subject: str
    detail: str
    fix: str
    topic: str
    """What was checked, in a name that is the same in every language: `login`, `lane.gemini`."""

    def __str__(self) -> str:
        line = f"{self.level:<5} {self.subject}: {self.detail}"
        return "\n".join(filter(None, [line, textwrap.indent(self.fix.strip(), " " * 8)]))


class Topic:
    """Words findings in the owner's language, from the topic's table in `doctor.toml`."""

    def __init__(self, settings: Settings, topic: str, /, **fields: object) -> None:
        self._say = Phrases(settings.language)
        self._topic = topic
        self._table = f"doctor.{topic.partition('.')[0]}"
        self._fields = fields

    def finding(self, level: Level, key: str, /, **fields: object) -> Finding:
        fields |= self._fields
        fix = self._say.advice(f"{self._table}.fix.{key}", **fields)
        return self.worded(level, self._say(f"{self._table}.{key}", **fields), fix)

    def failure(self, error: BridgeError, level: Level = "FAIL") -> Finding:
        error = self._say.error(error)
        return self.worded(level, str(error), error.advice)

    def worded(self, level: Level, detail: str, fix: str = "") -> Finding:
        subject = self._say(f"{self._table}.subject", **self._fields)
        return Finding(level, subject, detail, fix, self._topic)
