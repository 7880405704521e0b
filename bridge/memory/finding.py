"""Which files under `kb.paths` are documents."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge.memory.reading import SUFFIXES

MAX_FILES = 20_000

_KEY_FILE = re.compile(
    r"(id_(rsa|dsa|ecdsa|ed25519).*|(.*[._ -])?((api)?key|secret|token|password|credential)s?)\.txt"
    r"|.*\.(pem|key|env)\.\w+"
)


@dataclass(frozen=True, slots=True)
class Found:
    path: str
    name: str
    stamp: str
    problem: str | None = None


def find_documents(root: Path) -> Iterator[list[Found]]:
    """A few at a time, so that a large folder can be walked between turns."""
    root = Path(os.path.realpath(root))
    if root.is_file():
        yield _documents(root.parent, [root])
        return
    folders = [root]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not _is_hidden(entry.name)]
        except OSError as error:
            yield [_unreadable(folder, str(folder), error)]
            continue
        folders += [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
        for start in range(0, len(entries), 100):
            yield _documents(root, [Path(entry) for entry in entries[start : start + 100]])


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "node_modules"


def _is_document(name: str) -> bool:
    name = name.lower()
    return name.endswith(SUFFIXES) and not _is_hidden(name) and not _KEY_FILE.fullmatch(name)


def _documents(root: Path, paths: Sequence[Path]) -> list[Found]:
    found = []
    for path in filter(lambda path: _is_document(path.name), paths):
        name = "/".join(path.parts[len(root.parts) :])
        try:
            status = path.lstat()
        except OSError as error:
            found.append(_unreadable(path, name, error))
            continue
        if (printable := _printable(str(path))) != str(path):
            found.append(Found(printable, _printable(name), "", "its name is not UTF-8"))
        elif stat.S_ISLNK(status.st_mode):  # It could lead to anything, such as a key.
            found.append(Found(str(path), name, "", "it is a link; list its target in kb.paths"))
        elif stat.S_ISREG(status.st_mode):
            stamp = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            found.append(Found(str(path), name, stamp))
    return found


def _unreadable(path: Path, name: str, error: OSError) -> Found:
    return Found(_printable(str(path)), _printable(name), "", error.strerror or str(error))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
