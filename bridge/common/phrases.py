"""Prompts and fixed phrases: `settings/prompts/<language>/<area>.toml`, looked up as `area.key`.

`<language>/manners/<manner>.toml` rewords some of them for a character who speaks differently.
In any phrase, `{at:clock}` gives a time of day as a person would say it.

This module imports nothing that is compiled, which `upgrade` and a quick `--help` rely on.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, TypeVar, get_args

from bridge.common.errors import BridgeError
from bridge.common.invocation import NAME, home_folder, localize, localize_advice

Manner = Literal["lively", "calm"]
Error = TypeVar("Error", bound=BridgeError)

_FOLDER = Path(__file__).parents[1] / "settings" / "prompts"
_SET_TO_ENGLISH = re.compile(rb"""^(?:\xef\xbb\xbf)?[ \t]*language[ \t]*=[ \t]*["']en["']""", re.M)
_override: ContextVar[list[Manner] | None] = ContextVar("manner", default=None)


def _flatten(prefix: str, table: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(f"{prefix}{key}.", value)
        else:
            yield f"{prefix}{key}", value.strip()


def _read(path: Path, prefix: str = "") -> Iterator[tuple[str, str]]:
    return _flatten(prefix, tomllib.loads(path.read_text(encoding="utf-8")))


@cache
def templates(language: str, manner: Manner = "lively") -> dict[str, str]:
    if manner != "lively":
        return templates(language) | dict(_read(_FOLDER / language / "manners" / f"{manner}.toml"))
    return {
        key: template
        for path in sorted((_FOLDER / language).glob("*.toml"))
        for key, template in _read(path, f"{path.stem}.")
    }


@contextmanager
def speaking_in(manner: Manner | None) -> Iterator[None]:
    """Sets this task's manner, whoever is active. A task that it starts keeps it only as long."""
    manners = [manner] if manner else []
    _override.set(manners)
    try:
        yield
    finally:
        manners.clear()


def phrased(kind: type[Error], key: str, /, **fields: object) -> Error:
    """An error from `errors.toml`. It is English in logs, and `Phrases.error` rewords it.

    A field that depends on the language is another such error, or a function of a `Phrases`.
    """
    error = Phrases("en").build_error(kind, key, fields)
    error.phrase = key, fields
    return error


class Phrases(Formatter):
    def __init__(self, language: str, manner: Callable[[], Manner] = lambda: "lively") -> None:
        self.language = language
        self._manner = manner
        # Read now, so that no turn waits for a file, and a broken one stops the start.
        self._templates = {each: templates(language, each) for each in get_args(Manner)}

    def __call__(self, key: str, /, **fields: object) -> str:
        manner = override[0] if (override := _override.get()) else self._manner()
        template = self._templates[manner][key]
        if NAME in template or ":clock}" in template:
            return self.vformat(template, (), fields)
        return template.format_map(fields)  # The same result, eight times as fast.

    def parse(self, format_string: str) -> Iterator[Any]:
        """Fields are not localized, since one may hold the owner's or a server's text."""
        return ((localize(text), *field) for text, *field in super().parse(format_string))

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "clock":
            return self("time.clock" if value.minute else "time.hour", at=value)
        return format(value, format_spec)

    def known(self, table: str, name: str) -> str:
        """The phrase for a kind or a state, or the name itself if the owner made it up."""
        return localize(templates(self.language).get(f"{table}.{name}", "")) or name

    def advice(self, key: str, /, **fields: object) -> str:
        """A phrase that is shown and never spoken, or nothing if there is no such phrase."""
        return localize_advice(self(key, **fields)) if key in templates(self.language) else ""

    def moment(self, local: datetime) -> str:
        """A full local date and time, with the weekday, for a card or a prompt."""
        weekday = self("chat.weekdays").split()[local.weekday()]
        return self("chat.moment", at=local, weekday=weekday)

    def spoken_moment(self, local: datetime, now: datetime) -> str:
        """For speech. It never says "today", since a report may be spoken on a later day."""
        weekday = self("time.weekdays").split()[local.weekday()]
        key = "time.this_year" if local.year == now.year else "time.other_year"
        return self(key, at=local, weekday=weekday)

    def error(self, error: BridgeError) -> BridgeError:
        """In the owner's language, if it was made by `phrased`."""
        return self.build_error(type(error), *error.phrase) if error.phrase else error

    def build_error(self, kind: type[Error], key: str, fields: dict[str, object]) -> Error:
        fields = {name: self._worded(value) for name, value in fields.items()}
        return kind(self(f"errors.{key}", **fields), self.advice(f"errors.advice.{key}", **fields))

    def explain(self, error: Exception) -> str:
        """The cause, with any advice on the lines below it."""
        if not isinstance(error, BridgeError):
            return str(error)
        error = self.error(error)
        return f"{error}\n{error.advice}".strip()

    def _worded(self, field: object) -> object:
        if isinstance(field, BridgeError):
            return self.error(field)
        return field(self) if callable(field) else field


def owner_phrases() -> Phrases:
    """For a command. It finds `language` by itself, so that a broken config is explained in it."""
    language = "ja"
    with suppress(OSError):  # Before the first start there is no file.
        if _SET_TO_ENGLISH.search((home_folder() / "config.toml").read_bytes()):
            language = "en"
    variable = os.environ.get("BRIDGE_LANGUAGE", "")
    return Phrases(variable if variable in ("ja", "en") else language)


def command_text(key: str, /, **fields: object) -> str:
    """A phrase from `commands.toml`, in the owner's language."""
    return owner_phrases()(f"commands.{key}", **fields)


def tell(key: str, /, **fields: object) -> None:
    print(command_text(key, **fields), flush=True)
