"""Files that characters.json names."""

# Unlike pathlib, os.path does not raise for a name that is odd, too long or out of reach.
# ruff: noqa: PTH111, PTH113

import os.path
import re
from pathlib import Path

from bridge.characters import Character

_LOADED_BY_AITUBERKIT = re.compile(r"/vrm/|https?://")


def named_file(name: str, base: Path) -> Path:
    """Windows' "Copy as path" puts quotes round a path."""
    return base / os.path.expanduser(name.strip().strip('"'))


def vrm_file(character: Character, home: Path) -> Path | None:
    """The file that the bridge serves. None where AITuberKit has the model itself."""
    if not character.vrm or _LOADED_BY_AITUBERKIT.match(character.vrm):
        return None
    return named_file(character.vrm, home)


def is_vrm(path: Path) -> bool:
    return path.suffix.lower() == ".vrm" and os.path.isfile(path)
