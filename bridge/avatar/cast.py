"""Changing a character in characters.json, which a running bridge takes up by itself."""

import json
from pathlib import Path
from typing import Any

from bridge.characters import Character, read_characters
from bridge.errors import NotFoundError
from bridge.files import read_config, write_private


def find_character(home: Path, name: str) -> Character:
    cast = read_characters(home / "characters.json")
    for character in filter(lambda each: each.answers_to(name), cast):
        return character
    known = ", ".join(character.id for character in cast)
    raise NotFoundError(f"There is no character {name!r}. There are: {known}.")


def change_character(home: Path, character: Character, **changes: Any) -> None:
    """For example `vrm="…"` or `voice={…}`. Every other key stays as the owner wrote it."""
    path = home / "characters.json"
    entries = json.loads(read_config(path))
    entries[[each.id for each in read_characters(path)].index(character.id)] |= changes
    write_private(path, json.dumps(entries, ensure_ascii=False, indent=2) + "\n")
