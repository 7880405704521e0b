"""Who the avatar can be, and who it is now."""

import asyncio
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from bridge.common.bad_input import describe_bad_json, describe_invalid
from bridge.common.errors import ConfigError, InvalidValueError, NotFoundError
from bridge.common.files import read_config
from bridge.common.phrases import Manner, phrased
from bridge.common.text import CONTROL, fold, half_width
from bridge.settings.section import Section

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


def _plain_digits(speaker: str) -> str:
    return half_width(speaker) if speaker.isdecimal() else speaker


def _one_line(name: str) -> str:
    if re.search(f"[\t\n{CONTROL}]", name):
        raise phrased(InvalidValueError, "value.one_line")
    return name


Name = Annotated[str, Field(min_length=1, max_length=80), AfterValidator(_one_line)]


class Voice(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    engine: Literal["aivis_speech", "voicevox"] = "aivis_speech"
    speaker: Annotated[str, AfterValidator(_plain_digits)] = Field(min_length=1)
    """A style id, or a name to look up in the engine."""
    model: str | None = None
    """An AivisSpeech model to install."""


class Character(Section):
    model_config = ConfigDict(str_strip_whitespace=True)

    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,40}$")
    name: Name
    aliases: list[Name] = Field(default=[])
    vrm: str | None = None
    voice: Voice | None = None
    personality: str = Field(default="", max_length=20_000)
    manner: Manner | None = None
    """How the fixed phrases are worded. Without it, Haruto is calm and any other is lively."""

    @property
    def speaks(self) -> Manner:
        return self.manner or ("calm" if self.id.lower() == "haruto" else "lively")

    def answers_to(self, name: str) -> bool:
        return fold(name) in map(fold, [self.id, self.name, *self.aliases])


_CHARACTER_LIST = TypeAdapter[list[Character]](Annotated[list[Character], Field(min_length=1)])


def read_characters(path: Path) -> list[Character]:
    try:
        characters = _CHARACTER_LIST.validate_python(
            json.loads(read_config(path), object_pairs_hook=_reject_duplicate_keys)
        )
    except ValidationError as error:
        raise phrased(
            ConfigError, "config.character", path=path, problems=describe_invalid(error)
        ) from error
    except (ValueError, RecursionError) as error:
        cause = describe_bad_json(error) if isinstance(error, json.JSONDecodeError) else error
        raise phrased(ConfigError, "config.not_json", path=path, cause=cause) from error
    # Two may share a name, as one person in two outfits does. Their ids tell them apart.
    handles = [name for each in characters for name in {*map(fold, [each.id, *each.aliases])}]
    if shared := _first_duplicate(handles):
        raise phrased(ConfigError, "config.shared_id", path=path, name=shared)
    return characters


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if key := _first_duplicate(key for key, _ in pairs):
        raise phrased(InvalidValueError, "value.key_twice", key=key)
    return dict(pairs)


def _first_duplicate(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def find_character(characters: list[Character], name: str) -> Character:
    """An id wins over a name, and a name that several share is refused."""
    by_id = [each for each in characters if fold(each.id) == fold(name)]
    found = by_id or [each for each in characters if each.answers_to(name)]
    if len(found) == 1:
        return found[0]
    if found:
        ids = ", ".join(character.id for character in found)
        raise phrased(NotFoundError, "shared_name", ids=ids)
    known = ", ".join(character.id for character in characters)
    raise phrased(NotFoundError, "no_character", name=name[:40], known=known)


class StateStore(Protocol):
    """Keeps the active character's id over a restart."""

    def get_state(self, key: str) -> str | None: ...

    async def set_state(self, key: str, value: str) -> None: ...


class Characters:
    """Follows `characters.json` as it is edited."""

    def __init__(self, path: Path, db: StateStore) -> None:
        self._path = path
        self._db = db
        self._read_at = path.stat().st_mtime_ns
        self._active_id = db.get_state("character")
        self.all = read_characters(path)
        self.on_change: list[Callable[[], None]] = []

    @property
    def active(self) -> Character:
        return next((each for each in self.all if each.id == self._active_id), self.all[0])

    def find(self, name: str) -> Character:
        return find_character(self.all, name)

    async def activate(self, character: Character) -> None:
        if character.id != self.active.id:
            await self._db.set_state("character", character.id)
            self._active_id = character.id
            self._notify()

    async def watch(self, on_error: Callable[[Exception], None]) -> None:
        """Reloads after each edit. A broken one is reported once, and changes nothing."""
        # Polled, since a watch on the home would be woken by every write to the database.
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                self._reload()
            except (ConfigError, OSError) as error:
                log.error("%s", error)
                on_error(error)

    def _reload(self) -> None:
        if self._path.exists() and (edited_at := self._path.stat().st_mtime_ns) != self._read_at:
            self._read_at = edited_at
            self.all = read_characters(self._path)
            log.info("Reloaded %s", self._path)
            self._notify()

    def _notify(self) -> None:
        for notify in self.on_change:
            notify()
