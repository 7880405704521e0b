"""Files that ship with the package, and files that the bridge keeps in its home."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bridge.common.errors import ConfigError
from bridge.common.phrases import phrased

PACKAGE = Path(__file__).parents[1]


def shipped(name: str) -> Path:
    """A top-level file or folder of the project, which a wheel carries inside the package."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def expand_home(path: str | Path) -> Path:
    """A Japanese IME types the tilde as ～ or 〜."""
    return Path(re.sub(r"\A[～〜](?=[/\\]|\Z)", "~", str(path))).expanduser()


def read_config(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise phrased(ConfigError, "config.not_utf8", path=path) from error


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, readable by its owner alone."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        # Windows refuses for as long as any reader, such as a virus scanner, has the file open.
        for _ in range(20 if sys.platform == "win32" else 0):
            with suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(0.05)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


async def watch_paths(
    paths: Iterable[Path | str], on_change: Callable[[], object], **options: Any
) -> None:
    """Runs until it is cancelled. `options` are those of watchfiles' `awatch`."""
    import asyncio

    from watchfiles import awatch

    stop = asyncio.Event()

    async def watch() -> None:
        async for _ in awatch(*paths, stop_event=stop, **options):
            on_change()

    # Cancelling `awatch` waits for its thread's timeout, which is seconds. The event does not.
    watching = asyncio.create_task(watch())
    try:
        await asyncio.shield(watching)
    finally:
        stop.set()
        await asyncio.wait([watching])
