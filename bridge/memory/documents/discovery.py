"""Which files under `kb.paths` are documents, and when they change."""

import logging
import os
import stat
import sys
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bridge.common.files import watch_paths
from bridge.common.secret_patterns import names_a_secret_file
from bridge.common.text import replace_surrogates
from bridge.memory.documents.problems import problem_of
from bridge.memory.documents.reader import is_readable

log = logging.getLogger(__name__)
logging.getLogger("watchfiles").setLevel(logging.WARNING)  # It logs every change at INFO.

MAX_FILES = 20_000

_MAX_NAMED_OF_A_TYPE = 5

# Problems that are also stamps, since they do not depend on what a file holds.
AWAY = "away"
SECRET = "secret"
UNSUPPORTED = "unsupported"


@dataclass(frozen=True, slots=True)
class DocumentFile:
    path: str
    name: str
    stamp: str
    """Changes whenever the file does. An empty one makes the next scan read it again."""
    problem: str | None = None


def find_documents(root: Path, identities: dict[str, str]) -> Iterator[list[DocumentFile]]:
    """Yields small batches, so that walking a large folder can be interrupted.

    Each folder's device and inode are put in `identities`, or "" if it cannot be listed.
    """
    root = Path(os.path.realpath(root))
    if root.is_file():
        yield _documents(root.parent, [root])
        return
    folders, seen = deque([root]), set[Path]()
    while folders:
        folder = folders.pop()
        if (target := Path(os.path.realpath(folder))) in seen:
            continue
        seen.add(target)
        if target != folder and (problem := _link_problem(root, target)):
            yield [_skipped(folder, _name(root, folder), problem)]
            continue
        try:
            entries, identity = _list(folder)
        except OSError as error:
            identities[replace_surrogates(str(folder))] = ""
            yield [_skipped(folder, str(folder), problem_of(error))]
            continue
        identities[replace_surrogates(str(folder))] = identity
        files, others = list[Path](), list[Path]()
        for entry in entries:
            path = Path(entry)
            if entry.is_dir(follow_symlinks=False):
                folders.append(path)
            elif entry.is_symlink() and not os.path.isfile(path):  # noqa: PTH113
                folders.appendleft(path)  # Last, so that a folder is known by its own name.
            else:
                (files if is_readable(entry.name) else others).append(path)
        for start in range(0, len(files), 100):
            yield _documents(root, files[start : start + 100])
        if others:
            yield _unsupported(root, others)


def _list(folder: Path) -> tuple[list[os.DirEntry[str]], str]:
    """A folder's entries and its identity. A mount that changes meanwhile would mix two folders."""
    before = folder.stat()
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _is_hidden(entry.name)]
    if not os.path.samestat(before, folder.stat()):
        raise FileNotFoundError(folder)
    return entries, f"{before.st_dev} {before.st_ino}"


def _link_problem(root: Path, target: Path) -> str | None:
    """A link must not lead round the rules for names, nor up to everything beside the root."""
    if root.is_relative_to(target):
        return "link_above"
    shared = len(os.path.commonprefix([root.parts, target.parts]))  # noqa: RUF071
    private = any(_is_hidden(it) or names_a_secret_file(it) for it in target.parts[shared:])
    return "link_private" if private else None


def _unsupported(root: Path, paths: Sequence[Path]) -> list[DocumentFile]:
    """A folder of photos is named once, as `photos/*.jpg`."""
    counts = Counter(path.suffix for path in paths)
    named = {
        path if counts[path.suffix] <= _MAX_NAMED_OF_A_TYPE else path.with_name(f"*{path.suffix}")
        for path in paths
    }
    return [_skipped(path, _name(root, path), UNSUPPORTED, UNSUPPORTED) for path in named]


async def watch_folders(folders: Collection[str], on_change: Callable[[], None]) -> None:
    """Calls `on_change` when a document may have changed. `folders` includes the subfolders."""
    from watchfiles import Change

    def matters(change: Change, path: str) -> bool:
        name = Path(path).name
        return not _is_hidden(name) and (is_readable(name) or change != Change.modified)

    # On Linux a recursive watch walks the tree on the event loop, `node_modules` and all.
    # On Windows a watch on a subfolder would stop its parent from being renamed.
    recursive = sys.platform != "linux"
    if recursive:
        folders = [it for it in folders if str(Path(it).parent) not in folders]
    try:
        await watch_paths(
            folders,
            on_change,
            watch_filter=matters,
            recursive=recursive,
            step=200,
            force_polling=False,
        )
    except (OSError, RuntimeError) as error:
        log.warning("The documents cannot be watched, so only scans find changes: %s", error)


def folders_away(
    missing: Collection[str],
    found: Collection[DocumentFile],
    before: Mapping[str, str],
    now: Mapping[str, str],
) -> set[str]:
    """The folders whose documents are out of reach, as opposed to deleted.

    Deleting files does not change their folder's device and inode. Unmounting removes the folder,
    or exposes the empty mount point, which has a different identity.
    """
    if not missing:
        return set()
    occupied = _folders_above([file.path for file in found if not file.problem])
    return {
        folder
        for folder in _folders_above(missing) - occupied
        if folder in now and now[folder] != before.get(folder)
    }


def _folders_above(paths: Collection[str]) -> set[str]:
    parents = {Path(path).parent for path in paths}
    return {str(folder) for parent in parents for folder in (parent, *parent.parents)}


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("node_modules", "Thumbs.db", "desktop.ini")


def _name(root: Path, path: Path) -> str:
    return "/".join(path.parts[len(root.parts) :])


def _documents(root: Path, paths: Sequence[Path]) -> list[DocumentFile]:
    return [_document(path, _name(root, path)) for path in paths]


def _document(path: Path, name: str) -> DocumentFile:
    try:
        status = path.lstat()
    except FileNotFoundError:  # It went after it was listed, which reading it finds out as well.
        return DocumentFile(replace_surrogates(str(path)), replace_surrogates(name), "")
    except OSError as error:
        return _skipped(path, name, problem_of(error))
    if replace_surrogates(str(path)) != str(path):
        return _skipped(path, name, "name")
    if _is_hidden(path.name) or any(
        map(names_a_secret_file, [*Path(name).parent.parts, path.stem])
    ):
        return _skipped(path, name, SECRET, SECRET)
    if stat.S_ISLNK(status.st_mode):  # It could lead to anything, such as a key.
        return _skipped(path, name, "link")
    if not (stat.S_ISREG(status.st_mode) and is_readable(path.name)):
        return _skipped(path, name, UNSUPPORTED, UNSUPPORTED)
    stamp = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return DocumentFile(str(path), name, stamp)


def _skipped(path: Path, name: str, problem: str, stamp: str = "") -> DocumentFile:
    return DocumentFile(replace_surrogates(str(path)), replace_surrogates(name), stamp, problem)
