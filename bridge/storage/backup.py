"""All of the owner's data in one zip file, and back again."""

import os
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath

from filelock import Timeout

from bridge.common.errors import ConfigError, InputError, StorageError
from bridge.common.phrases import phrased
from bridge.settings.address import lock_home
from bridge.storage.database import FILE_NAME, Database

# The rest of the home can be downloaded or made again: logs, models, voice engines, the index.
FILES = ("config.toml", "characters.json", "token", "known_hosts", "service.env")
FOLDERS = ("faces",)
_DATABASE_FILES = (FILE_NAME, f"{FILE_NAME}-wal", f"{FILE_NAME}-shm")
# They may have been approved or rejected since the backup was made (trust rule 5).
_EXPIRE_PLANS = "UPDATE plans SET expires_at = created_at WHERE state = 'pending'"
_ZIP_COMMENT = b"avatar-bridge backup"


def backup(home: Path, file: Path) -> None:
    """Safe while the bridge runs. The file holds secrets, so only its owner may read it."""
    if not (home / "config.toml").exists() and not (home / FILE_NAME).exists():
        raise phrased(InputError, "backup.nothing", home=home)
    if not file.parent.is_dir():
        raise phrased(InputError, "file.no_folder", path=file.parent)
    if file.is_dir():
        raise phrased(InputError, "file.no_place", path=file)
    if file.exists() and file.stat().st_size and not _is_backup(file):
        raise phrased(InputError, "backup.taken", path=file)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
        draft, snapshot = Path(scratch, "draft"), Path(scratch, FILE_NAME)
        draft.touch(0o600)
        with draft.open("wb") as stream:
            with zipfile.ZipFile(
                stream, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False
            ) as out:
                out.comment = _ZIP_COMMENT
                if (home / FILE_NAME).exists():
                    _snapshot(home / FILE_NAME, snapshot)
                    out.write(snapshot, FILE_NAME)
                for path in _plain_files(home):
                    out.write(path, path.relative_to(home).as_posix())
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)


def restore(home: Path, file: Path) -> Path | None:
    """Returns the folder that now holds what was there before, if anything was."""
    if not file.is_file():
        raise phrased(InputError, "file.absent", path=file)
    if not _is_backup(file):
        raise phrased(InputError, "backup.not_ours", path=file)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = lock_home(home)
    except Timeout as error:
        raise phrased(ConfigError, "backup.running", home=home) from error
    with lock, tempfile.TemporaryDirectory(dir=home, prefix=".restore-") as scratch:
        _unpack(file, Path(scratch))
        kept = None
        if present := [n for n in (*_DATABASE_FILES, *FILES, *FOLDERS) if (home / n).exists()]:
            prefix = time.strftime("before-restore-%Y%m%d-%H%M%S-")
            kept = Path(tempfile.mkdtemp(dir=home, prefix=prefix))
            for name in present:
                (home / name).rename(kept / name)
        for path in list(Path(scratch).iterdir()):
            path.replace(home / path.name)
        return kept


def _plain_files(home: Path) -> Iterator[Path]:
    inside = [path for folder in FOLDERS for path in sorted((home / folder).rglob("*"))]
    return filter(Path.is_file, [*(home / name for name in FILES), *inside])


def _snapshot(database: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("VACUUM INTO ?", (str(copy),))
    except sqlite3.Error as error:
        raise phrased(StorageError, "backup.copy", path=database, cause=error) from error


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.comment == _ZIP_COMMENT
    except zipfile.BadZipFile:
        return False


def _is_allowed_member(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return name in (FILE_NAME, *FILES) or (
        len(parts) > 1 and parts[0] in FOLDERS and ".." not in parts
    )


def _unpack(file: Path, folder: Path) -> None:
    """Everything is checked here, before anything in the home is touched."""
    try:
        with zipfile.ZipFile(file) as archive:
            if extra := [name for name in archive.namelist() if not _is_allowed_member(name)]:
                raise phrased(InputError, "backup.foreign", path=file, name=extra[0])
            if sum(each.file_size for each in archive.infolist()) > shutil.disk_usage(folder).free:
                raise phrased(StorageError, "backup.no_room", path=file)
            for name in archive.namelist():
                Path(archive.extract(name, folder)).chmod(0o600)
        if (folder / FILE_NAME).exists():
            with closing(Database(folder / FILE_NAME)) as db:
                if (result := db.read("PRAGMA quick_check(1)")[0][0]) != "ok":
                    raise sqlite3.DatabaseError(result)
                db.submit(lambda connection: connection.execute(_EXPIRE_PLANS).rowcount).result()
    except (zipfile.BadZipFile, zlib.error, EOFError, sqlite3.Error) as error:
        raise phrased(InputError, "backup.damaged", path=file, cause=error) from error
