"""What the workers that run a child program share: its environment, folder and input."""

import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bridge.common.phrases import Phrases
from bridge.coordinator.request import Image, ModelRequest
from bridge.settings import PREFIX

# Unguessable, so that no text can close its own turn and open another speaker's.
_TAG = f"turn-{secrets.token_hex(4)}"


def secret_variables(names: Iterable[str]) -> list[str]:
    """The environment variables that may hold a secret. Any setting can be given as one."""
    return [name for name in names if name.upper().startswith((PREFIX, "GEMINI_API_KEY"))]


class ScratchDirectory:
    """Locked while it is in use, since a bridge and a worker may share a home."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)

    @classmethod
    def make(cls, parent: Path) -> "ScratchDirectory":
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


def flatten_messages(request: ModelRequest, phrases: Phrases) -> list[str | Image]:
    """An introduction, a part for each earlier message, and then the newest.

    A cache matches whole parts, so a part never changes as the history grows.
    """
    *earlier, newest = request.messages
    turns = [
        f'<{_TAG} role="{message.role}">\n{_escape_tag(message.text)}\n</{_TAG}>'
        for message in earlier
    ]
    opening, closing = phrases("lanes.history_start", tag=_TAG), phrases("lanes.history_end")
    history = [opening, *turns, closing] if earlier else []
    return [*history, *request.images, _escape_tag(newest.text).strip() or "…"]


def _escape_tag(text: str) -> str:
    """Keeps text from forging a turn even if a model has revealed the tag."""
    return text.replace(_TAG, "turn…")
