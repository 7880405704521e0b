"""Exports memories as JSON Lines, and imports those, JSON, mem0's export or a list."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from dateutil import parser
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from bridge.common.bad_input import describe_bad_json, describe_invalid
from bridge.common.errors import InputError
from bridge.common.phrases import phrased
from bridge.common.text import fold, half_width
from bridge.memory.documents.formats import decode
from bridge.memory.documents.problems import UnreadableError
from bridge.memory.facts.fact import KINDS, Origin, Version, tidy_text
from bridge.memory.facts.rows import NewFact
from bridge.memory.facts.store import FactStore

MAX_IMPORT_BYTES = 64 * 1024**2

_TEXT_FIELDS = ("text", "memory", "content")
_LIST_FIELDS = ("results", "memories")
_JSON_START = re.compile(r'\s*+(?://.*+\s*+)*+(\{|\[\s*([\[\]{"\']|//|\Z))')
_SPACE = re.compile(r"\s*")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"(?:\d{4}[-/.年／－]\d\d?[-/.月／－]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}})"
    r"(?:[ T]\d\d?:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?"
)
# Only a date that is set apart says when a memory was made. Any other is part of the sentence.
_DATED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"[\[(（【](?P<date>{_DATE})[\])）】][\s.:：–—-]*+(?P<text>.*)",
        rf"(?P<date>{_DATE})(?:\Z|\s*+(?:[:：](?!\d)|[–—-]\s)\s*+)(?P<text>.*)",
    )
]
_HEADING = re.compile(r"([#＃]{1,6})\s+(.*)")
_TOP_HEADING = re.compile(r"^[^\S\n]*+[#＃][^\S\n]", re.MULTILINE)
_BULLET = re.compile(
    r"(?:[-*+－＊]\s+|[・•●]\s*|\d{1,5}(?:[.)]\s+|[．）](?!\d)\s*))(?:\[[ xX]\] )?"
)
_DECORATION = re.compile(r"[-=*_#\s]*|<!--.*-->")
_FENCE = re.compile(r"^ {0,8}(?:```|~~~)\w* *$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n(?:\w[\w-]*:.*\n|[ \t].*\n)++---\n")

_Place = tuple[Literal["line", "entry"], int]
_Timestamp = Annotated[float, Field(ge=86_400, lt=2**34)]


class _Version(BaseModel):
    text: str
    replaced_at: _Timestamp


class _Record(BaseModel):
    text: str = Field(validation_alias=AliasChoices(*_TEXT_FIELDS))
    kind: str = ""
    cues: str = ""
    source: Origin = "owner"
    pinned: bool = False
    day: str | None = None
    uses: int = Field(default=0, ge=0, le=10**9)
    created_at: _Timestamp | None = None
    updated_at: _Timestamp | None = None
    history: list[_Version] = []


@dataclass
class Imported:
    facts: list[NewFact] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    """How often each field that has no place here held a value."""


def export_lines(facts: FactStore) -> Iterator[str]:
    """Every fact and diary entry, oldest first."""
    for fact in sorted([*facts.page(), *facts.diary()], key=lambda fact: fact.id):
        history = list(map(asdict, facts.history(fact.id)))
        yield json.dumps(asdict(fact) | {"history": history}, ensure_ascii=False)


def is_export(file: Path) -> bool:
    """An empty file counts, since nothing is lost by writing over it."""
    with file.open("rb") as stream:
        first = stream.readline(1024**2)
    return not first or (first.startswith(b'{"id": ') and b'"history": [' in first)


def read_memories(data: bytes, now: datetime) -> Imported:
    """One bad entry refuses the whole file. A time with no zone is taken to be in `now`'s."""
    try:
        text = decode(data)
    except UnreadableError as error:
        raise phrased(InputError, "import.not_text") from error
    imported, diary = Imported(), dict[str, str]()
    text = _FENCE.sub("", text)  # As copied from a chat.
    read = _json_entries if _JSON_START.match(text) else _list_entries
    for (unit, number), entry in read(text, imported.left_out):
        try:
            imported.facts.append(new := _new_fact(entry, now, imported.left_out))
            if new.day and diary.setdefault(new.day, new.text) != new.text:
                raise phrased(InputError, "import.two_days", day=new.day)
        except (ValidationError, InputError) as error:
            problem = describe_invalid(error) if isinstance(error, ValidationError) else error
            raise phrased(InputError, f"import.{unit}", number=number, problem=problem) from error
    return imported


def _json_entries(text: str, left_out: Counter[str]) -> Iterator[tuple[_Place, Any]]:
    decoder, position, line = json.JSONDecoder(), 0, 1
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line += space[0].count("\n")
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = describe_bad_json(error)
            raise phrased(
                InputError, "import.not_json", number=error.lineno, cause=cause
            ) from error
        except (RecursionError, ValueError) as error:
            raise phrased(InputError, "import.deep", number=line) from error
        if isinstance(value, dict) and (key := next(filter(value.__contains__, _LIST_FIELDS), "")):
            left_out.update(name for name in value if name != key and value[name])
            value = value[key]
        if isinstance(value, list):
            yield from ((("entry", number), entry) for number, entry in enumerate(value, 1))
        else:
            yield ("line", line), value
        line += text.count("\n", start, position)


@dataclass(frozen=True)
class _Listed:
    text: str
    context: list[str]
    """The headings and list items that it stands under."""


def _list_entries(text: str, left_out: Counter[str]) -> Iterator[tuple[_Place, _Listed]]:
    """One memory to a line. An indented line with no bullet continues the item above it."""
    if front := _FRONT_MATTER.match(text):
        left_out["front matter"] += 1
        text = "\n" * front[0].count("\n") + text[front.end() :]
    headings: dict[int, str] = {}
    parents: dict[int, str] = {}
    entries: list[tuple[_Place, _Listed]] = []
    has_bullet = False
    has_title = len(_TOP_HEADING.findall(text)) == 1  # Several of them are sections.
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        words, indent = line.strip(), len(line) - len(line.lstrip())
        if _DECORATION.fullmatch(words):
            continue
        words = re.sub(r"\*\*([^*]+)\*\*", r"\1", words)
        if heading := _HEADING.fullmatch(words):
            level, parents, has_bullet = len(heading[1]), {}, False
            headings = {n: title for n, title in headings.items() if n < level}
            if has_title and level == 1 and not entries and not _DATED[1].fullmatch(heading[2]):
                left_out[words] += 1
            else:
                headings[level] = heading[2]
        elif not (bullet := _BULLET.match(words)) and has_bullet and indent > max(parents):
            place, above = entries.pop()
            joint = " " if words[0].isascii() or above.text[-1:].isascii() else ""
            entries.append((place, _Listed(tidy_text(above.text + joint + words), above.context)))
        elif words := words[bullet.end() if bullet else 0 :]:
            parents = {n: item for n, item in parents.items() if n < indent and has_bullet}
            if parents and entries[-1][1].text == parents[max(parents)]:
                entries.pop()  # It lives on at the start of each item under it.
            context = [*headings.values(), *parents.values()]
            entries.append((("line", number), _Listed(words, context)))
            parents[indent], has_bullet = words, bool(bullet)
    yield from entries


def _listed_fields(listed: _Listed, now: datetime) -> dict[str, Any]:
    """「誕生日は3月14日」 under 「妻」 is not about the owner, so its context joins its text."""
    fields: dict[str, Any] = {}
    parts = []
    for part in [*listed.context, listed.text]:
        dated = next(filter(None, (pattern.fullmatch(part) for pattern in _DATED)), None)
        if dated and (at := _moment(dated["date"], now)) <= now:  # A later one is a plan's date.
            fields["created_at"], part = at.timestamp(), dated["text"]
        parts.append(part)
    *context, text = parts
    context = [part.rstrip(":： ") for part in context if part]
    fields["kind"] = next((fold(part) for part in context if fold(part) in KINDS), "")
    return fields | {"text": ": ".join([*(it for it in context if fold(it) not in KINDS), text])}


def _new_fact(entry: Any, now: datetime, left_out: Counter[str]) -> NewFact:
    if isinstance(entry, _Listed):
        entry = _listed_fields(entry, now)
    elif not isinstance(entry, dict):
        entry = {"text": entry}
    fields = {fold(name): value for name, value in entry.items() if value not in (None, "", [], {})}
    for name in ("created_at", "updated_at"):
        if name in fields:
            fields[name] = _timestamp(fields[name], now)
    record = _Record.model_validate(fields)
    used = {*_Record.model_fields, next(filter(fields.__contains__, _TEXT_FIELDS))}
    # An export's own ids mean nothing in another database, so they are not worth a mention.
    left_out.update(sorted(fields.keys() - used - ({"id"} if "history" in entry else set())))
    return NewFact(
        record.text,
        record.updated_at or record.created_at or now.timestamp(),
        record.kind,
        record.cues,
        record.source,
        record.pinned,
        _moment(record.day, now).date().isoformat() if record.day else None,
        record.created_at,
        [Version(tidy_text(old.text), old.replaced_at) for old in record.history],
        record.uses,
    )


def _timestamp(value: object, now: datetime) -> object:
    if isinstance(value, str):
        if not re.fullmatch(r"\d{9,13}(\.\d+)?", value.strip()):
            return _moment(value, now).timestamp()
        value = float(value)
    in_milliseconds = isinstance(value, int | float) and 10**11 < value < 10**14
    return value / 1000 if in_milliseconds else value  # type: ignore[operator]


def _moment(written: str, now: datetime) -> datetime:
    """Read in two ways, which differ if the date is incomplete or its order is unclear."""
    text = half_width(written[:100])
    text = re.sub(r"(\d+)年 ?(\d+)月 ?(\d+)日(?: ?\(.\))?", r"\1-\2-\3 ", text)
    text = re.sub(r"(\d+)時(\d+)分", r"\1:\2", text)
    zones = {"JST": 9 * 3600}
    year_first = bool(re.match(r"\d{4}", text))
    try:
        one, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=zones)
            for default, day_first in (
                (datetime(2000, 1, 1, tzinfo=now.tzinfo), False),
                (datetime(2004, 3, 3, tzinfo=now.tzinfo), not year_first),
            )
        )
    except (ValueError, OverflowError) as error:
        raise phrased(InputError, "import.not_date", text=written[:40]) from error
    if one != other:
        raise phrased(InputError, "import.unclear_date", text=written[:40])
    return one
