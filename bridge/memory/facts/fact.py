"""A stored fact, and how its text is validated and compared."""

import re
import sqlite3
from dataclasses import dataclass, fields
from typing import Literal

from bridge.common.errors import InputError, TooLargeError
from bridge.common.phrases import phrased
from bridge.common.text import fold
from bridge.speech import defang

Origin = Literal["owner", "mcp", "diary"]

MAX_CHARS = 2_000
MAX_CUE_CHARS = 200
MAX_KIND_CHARS = 40
# How long a fact of each kind tends to matter. The profile is filled from the top.
KINDS = {
    "health": 4.0,
    "profile": 3.5,
    "person": 3.0,
    "preference": 3.0,
    "fact": 2.5,
    "work": 2.0,
    "hobby": 2.0,
    "homelab": 1.5,
    "event": 1.0,
}

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
# A space between two numbers means something: "1 10" is not "110".
_INSIGNIFICANT_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_SUBJECT = re.compile(r"\A\s*(ユーザー?は、?|the user )", re.IGNORECASE)
_ASCII_RUN = re.compile(r"[!-~]+")


@dataclass(frozen=True, slots=True)
class Fact:
    id: int
    text: str
    kind: str
    cues: str
    source: Origin
    pinned: bool
    day: str | None
    """The day, as YYYY-MM-DD, of a diary entry."""
    uses: int
    created_at: float
    updated_at: float

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Fact":
        """From a row of `COLUMNS`."""
        fact_id, text, kind, cues, source, pinned, *rest = row
        return cls(fact_id, text, kind, cues, source, bool(pinned), *rest)


COLUMNS = ", ".join(f"memories.{field.name}" for field in fields(Fact))


@dataclass(frozen=True, slots=True)
class Version:
    """What a fact said before it was replaced."""

    text: str
    replaced_at: float


def one_line(text: str) -> str:
    return " ".join(text.split())


def tidy(text: str, refusal: str = "memory_long", limit: int = MAX_CHARS) -> str:
    if len(text) > limit:
        raise phrased(TooLargeError, refusal, most=limit)
    return _INVISIBLE.sub("", text).strip()


def tidy_text(text: str) -> str:
    if not key_of(text := tidy(text)):
        raise phrased(InputError, "memory_empty")
    return text


def tidy_kind(kind: str) -> str:
    return one_line(fold(tidy(kind, "kind_long", MAX_KIND_CHARS)))


def key_of(text: str) -> str:
    """The same for two spellings of one sentence, and for the form in which a card shows it."""
    return _INSIGNIFICANT_SPACE.sub("", one_line(fold(defang(text)))).rstrip("。.!")


def without_subject(text: str) -> str:
    return _SUBJECT.sub("", text)


def claim_of(text: str) -> str:
    """Like `key_of`, and the same with or without "the user" as the subject."""
    return key_of(without_subject(text))


def corrects_case(old: str, new: str) -> bool:
    """For two texts with the same key: whether only case differs, or a path's case does."""
    old, new = old.rstrip("。.!"), new.rstrip("。.!")
    if old.lower() == new.lower():
        return old != new
    paths = [[word for word in _ASCII_RUN.findall(text) if "/" in word] for text in (old, new)]
    return paths[0] != paths[1]
