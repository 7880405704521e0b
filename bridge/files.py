"""Files that ship with the package, and files that the bridge keeps in its home."""

import os
import tempfile
from pathlib import Path

from bridge.errors import ConfigError

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """A top-level file or folder of the project, which a wheel carries inside the package."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def read_config(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8.", "Save it again as UTF-8.") from error


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, readable by its owner alone."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(draft).replace(path)
