"""One thing said to the avatar, and who said it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bridge.common.errors import InputError, TooLargeError
from bridge.common.marks import Mark
from bridge.common.phrases import phrased
from bridge.common.text import half_width
from bridge.coordinator.request import Image

MAX_CHARS = 20_000
MAX_MARKS = 200

_PADDING = re.compile(r"\A[\s\ufeff\u200b]+")
_TIMESTAMP = re.compile(r"\A\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)\]")
_COMMENT_MARK = "さんのコメント]"
# What AITuberKit writes as the user in its idle, live-stream and game commentary modes.
_MACHINE_WRITTEN = re.compile(
    r"(セリフを一つ生成してください。|CONTINUE|画面の状況を実況してください。)\Z|この1枚の画面から、"
)


def _has_too_many_combining_marks(text: str) -> bool:
    """Unicode normalisation sorts a run of combining marks in quadratic time."""
    marks = [
        each for each in set(text) if unicodedata.combining(unicodedata.normalize("NFKD", each)[0])
    ]
    return bool(marks) and any(
        len(run) > MAX_MARKS for run in re.findall(f"[{''.join(marks)}]+", text)
    )


@dataclass(frozen=True, slots=True)
class Utterance:
    text: str
    thread: str = "default"
    images: Sequence[Image] = ()
    guest: bool = False
    viewer: bool = False
    """A guest who may be another person, unlike AITuberKit's own prompts."""
    outside: bool = False
    """The client may have spliced other text into it."""
    may_approve: bool = True
    hears_reports: bool = False
    """The speaker is where reports are spoken, so a slow answer may come as one."""
    picked_character: str | None = None
    """Who the client shows. It becomes the active character when it changes."""
    pinned_character: str | None = None
    """Who answers this one message, whoever is active."""

    @classmethod
    def parse(cls, raw: str, *, guest: bool = False, **details: Any) -> "Utterance":
        """From a message as a client sent it."""
        if len(raw) > MAX_CHARS:
            raise phrased(TooLargeError, "message_long", most=MAX_CHARS)
        if len(raw) > MAX_MARKS and _has_too_many_combining_marks(raw):
            raise phrased(InputError, "message_accents", most=MAX_MARKS)
        raw = _PADDING.sub("", raw)
        text = _PADDING.sub("", _TIMESTAMP.sub("", raw)).replace("\r\n", "\n").rstrip()
        if not text and not details.get("images"):
            raise phrased(InputError, "message_empty")
        # A viewer's name is not escaped, so it may itself look like the end of a timestamp.
        comment = raw.startswith("[") and _COMMENT_MARK in raw
        machine_written = not comment and bool(_MACHINE_WRITTEN.match(text))
        guest = guest or comment or machine_written
        return cls(text, guest=guest, viewer=guest and not machine_written, **details)

    @property
    def mark(self) -> Mark:
        return Mark.WEB if self.outside or self.images else Mark.NONE

    @property
    def typed(self) -> str:
        """The text with an IME's full-width forms folded, for matching commands."""
        return half_width(self.text)
