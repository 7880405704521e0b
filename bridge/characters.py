"""Who the avatar can be, and who it is now."""

import json
import logging
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from bridge.db import Database
from bridge.errors import ConfigError, NotFoundError
from bridge.files import read_config
from bridge.settings.home import describe_invalid
from bridge.settings.section import Section

log = logging.getLogger(__name__)


class Voice(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    engine: Literal["aivis_speech", "voicevox"] = "aivis_speech"
    speaker: str = Field(min_length=1)
    """A style id, or a name to look up in the engine."""
    model: str | None = None
    """An AivisSpeech model to install."""


class Character(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")
    name: str = Field(min_length=1, max_length=80)
    aliases: list[str] = Field(default=[])
    vrm: str | None = None
    voice: Voice | None = None
    personality: str = Field(default="", max_length=20_000)

    def answers_to(self, name: str) -> bool:
        return _fold(name) in map(_fold, [self.id, self.name, *self.aliases])


_CAST = TypeAdapter[list[Character]](Annotated[list[Character], Field(min_length=1)])


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_characters(path: Path) -> list[Character]:
    try:
        cast = _CAST.validate_python(json.loads(read_config(path)))
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path} is not valid JSON: {error}") from error
    except ValidationError as error:
        raise ConfigError(f"Bad character in {path}: {describe_invalid(error)}") from error
    ids = [_fold(character.id) for character in cast]
    if repeated := {each for each in ids if ids.count(each) > 1}:
        raise ConfigError(f"{path} has more than one character with the id {repeated.pop()}")
    return cast


class Characters:
    """Follows `characters.json` as it is edited."""

    def __init__(self, path: Path, db: Database) -> None:
        self._path = path
        self._db = db
        self._read_at = path.stat().st_mtime_ns
        self._active_id = db.recall_state("character")
        self.all = read_characters(path)
        self.on_change: list[Callable[[], None]] = []

    @property
    def active(self) -> Character:
        return next((each for each in self.all if each.id == self._active_id), self.all[0])

    def find(self, name: str) -> Character:
        by_id = [each for each in self.all if each.id == name]
        for character in by_id or filter(lambda each: each.answers_to(name), self.all):
            return character
        known = ", ".join(character.id for character in self.all)
        raise NotFoundError(f"There is no character {name[:40]!r}. There are: {known}.")

    async def activate(self, character: Character) -> None:
        if character.id != self.active.id:
            await self._db.keep_state("character", character.id)
            self._active_id = character.id
            self._announce()

    def refresh(self) -> None:
        """Takes up an edit. A broken one raises once, and the characters stay as they were."""
        if self._path.exists() and (edited_at := self._path.stat().st_mtime_ns) != self._read_at:
            self._read_at = edited_at
            self.all = read_characters(self._path)
            log.info("Reloaded %s", self._path)
            self._announce()

    def _announce(self) -> None:
        for notify in self.on_change:
            notify()
