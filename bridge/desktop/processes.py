"""Background processes that a later command can find again, and stop."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

import psutil

from bridge.common.files import write_private

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
FINISH_SECONDS = 30
TERMINATE_SECONDS = 10
# Their children are left running, since an approved action must not be interrupted.
_STOPPED_WITHOUT_CHILDREN = ("supervisor", "bridge", "serve")


class PidFile:
    """A process and its descendants, in `run/NAME.json`.

    Each pid is kept with its start time, so a reused pid is never mistaken for ours.
    """

    def __init__(self, home: Path, name: str) -> None:
        self.name = name
        self._folder = home / "run"
        self._path = self._folder / f"{name}.json"
        self._stop_request = self._folder / f"{name}.stop"

    @property
    def leader(self) -> psutil.Process | None:
        """The process that was started, while it runs."""
        return next(_live_processes(self._entries()[:1]), None)

    @property
    def asked_to_stop(self) -> bool:
        return self._stop_request.exists()

    def write(self, pid: int) -> None:
        self._folder.mkdir(exist_ok=True)
        self._stop_request.unlink(missing_ok=True)
        with suppress(psutil.NoSuchProcess):
            write_private(self._path, json.dumps([[pid, _start_time(psutil.Process(pid))]]))

    def record_descendants(self) -> None:
        """So that they are found even if the leader dies and leaves them behind."""
        with suppress(psutil.NoSuchProcess):
            if self.leader:
                entries = [[process.pid, _start_time(process)] for process in self.process_tree()]
                if entries != self._entries():
                    write_private(self._path, json.dumps(entries))

    def process_tree(self) -> list[psutil.Process]:
        """The leader first, if it runs."""
        known = list(_live_processes(self._entries()))
        for process in [] if self.name in _STOPPED_WITHOUT_CHILDREN else known[:1]:
            with suppress(psutil.NoSuchProcess):
                known += process.children(recursive=True)
        return list({process.pid: process for process in known}.values())

    @contextmanager
    def of_this_process(self) -> Iterator[None]:
        try:
            self.write(os.getpid())
        except OSError as error:  # On a full disk the bridge must still start, to say so.
            log.error("The stop command will not find this process: %s", error)
        try:
            yield
        finally:
            self._stop_request.unlink(missing_ok=True)

    def ask_to_stop(self) -> bool:
        """Writes a stop file, which our own programs poll for, since Windows has no SIGTERM."""
        if not self.leader:
            return False
        self._stop_request.touch()
        if not wait_until(lambda: not self.leader, FINISH_SECONDS):
            self.terminate()
        return True

    def terminate(self) -> bool:
        """Ends the whole process tree, and returns whether any of it was running."""
        process_tree = self.process_tree()
        if self.name == "window" and (browser := self.leader):
            _ask_to_close(browser)
            wait_until(lambda: not any(map(_is_alive, process_tree)), TERMINATE_SECONDS)
        for end in (psutil.Process.terminate, psutil.Process.kill):
            for process in filter(_is_alive, process_tree):
                with suppress(psutil.NoSuchProcess):
                    end(process)
            wait_until(lambda: not any(map(_is_alive, process_tree)), TERMINATE_SECONDS)
        self._path.unlink(missing_ok=True)
        return bool(process_tree)

    def _entries(self) -> list[list[Any]]:
        try:
            entries: list[list[Any]] = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            return []
        return entries


def spawn(
    argv: Sequence[str], folder: Path, log: IO[bytes], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """A process with no console window, which outlives this one and its terminal."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        argv,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=flags,
    )


def open_appending(path: Path) -> BinaryIO:
    """A file at whose end a child always writes, so that any process can empty it."""
    if sys.platform == "win32":
        # Mode "a" is only the C runtime's habit there, which a child does not inherit.
        import msvcrt

        import ntsecuritycon as rights
        import win32file

        access = rights.FILE_GENERIC_WRITE & ~rights.FILE_WRITE_DATA | rights.FILE_READ_ATTRIBUTES
        sharing = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE
        handle = win32file.CreateFile(str(path), access, sharing, None, win32file.OPEN_ALWAYS, 0, 0)
        return os.fdopen(msvcrt.open_osfhandle(handle.Detach(), os.O_APPEND), "ab")
    return path.open("ab")


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _ask_to_close(browser: psutil.Process) -> None:
    """Closes it gracefully, since a browser saves a page's storage late, in a child process."""
    if sys.platform == "win32":
        # Without /F, this sends WM_CLOSE to the process's windows.
        argv = ["taskkill", "/PID", str(browser.pid)]
        subprocess.run(
            argv, capture_output=True, check=False, creationflags=subprocess.CREATE_NO_WINDOW
        )
    else:
        # Chromium takes SIGTERM for the end of the desktop session, and skips part of its exit.
        with suppress(psutil.NoSuchProcess):
            browser.send_signal(signal.SIGINT)


def _start_time(process: psutil.Process) -> str:
    if sys.platform == "linux":
        # Relative to the boot, since the absolute time shifts whenever the clock is set.
        boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
        return f"{boot} {psutil.Process(process.pid).create_time() - psutil.boot_time():.2f}"
    return f"{process.create_time():.2f}"


def _live_processes(entries: list[list[Any]]) -> Iterator[psutil.Process]:
    for pid, start_time in entries:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if _start_time(process := psutil.Process(pid)) == start_time and _is_alive(process):
                yield process


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
