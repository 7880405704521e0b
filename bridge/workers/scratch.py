"""A private folder for one child program. It holds prompts, so none may be left behind."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Scratch:
    """Locked while it is in use, since a bridge and a worker may share a home."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)

    @classmethod
    def make(cls, parent: Path) -> "Scratch":
        parent.mkdir(mode=0o700, exist_ok=True)
        scratch = cls(parent / secrets.token_hex(4))
        scratch._lock.acquire()
        scratch.path.mkdir(mode=0o700)
        return scratch

    @classmethod
    def sweep(cls, parent: Path) -> None:
        """Removes what a process that was killed has left."""
        for lock in parent.glob("*.lock"):
            scratch = cls(lock.with_suffix(""))
            with suppress(Timeout):
                scratch._lock.acquire(blocking=False)
                scratch.remove()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()
        if not self.path.exists():  # Otherwise the lock stays, for the next sweep to find.
            Path(self._lock.lock_file).unlink(missing_ok=True)
