"""Keeps the parts running: one process for each home, which `avatar open` starts."""

import logging
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from bridge.avatar.parts import TITLES, Part, wanted_parts
from bridge.avatar.processes import GLANCE_SECONDS, Record, wait_until
from bridge.errors import BridgeError
from bridge.files import write_private
from bridge.settings.home import load_settings

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 60
STEADY_SECONDS = 60
"""A part that ran for this long is restarted at once."""
LOG_BYTES = 5 * 1024**2
SLOW_ROUND_SECONDS = 1
"""How often the costlier things are looked at: descendants, logs, and ports that others hold."""


@dataclass
class _Run:
    process: subprocess.Popen[bytes]
    output: BinaryIO
    started_at: float


class Keeper:
    """Starts one part unless something already does its work, and again when it dies."""

    def __init__(self) -> None:
        self._run: _Run | None = None
        self._pause = 0.0
        self._retry_at = 0.0
        self._look_at = 0.0

    def tend(self, part: Part) -> None:
        now = time.monotonic()
        if self._run and (status := self._run.process.poll()) is not None:
            ended, self._run = self._run, None
            ended.output.close()
            if now - ended.started_at > STEADY_SECONDS:
                self._pause = 0
            self._failed(part, f"It ended with status {status}.\n{part.last_words()}")
        if part.failure_note.exists() and now < self._retry_at:
            return  # `avatar open` removes the note, so that the owner need not wait.
        if now < self._look_at:
            return
        self._look_at = now + SLOW_ROUND_SECONDS
        if part.record.leader:
            part.record.note_descendants()
            self._trim_log(part)
        elif not self._run:
            part.record.terminate()  # What it left behind would hold its port.
            if not part.answers:
                self._start(part)

    def _start(self, part: Part) -> None:
        output = part.open_log()
        try:
            self._run = _Run(part.start(output), output, time.monotonic())
            log.info("Started %s", part.title)
        except BridgeError as error:
            output.close()
            self._failed(part, f"{error}\n{error.advice}")
        except OSError as error:
            output.close()
            self._failed(part, str(error))

    def _failed(self, part: Part, cause: str) -> None:
        log.warning("%s is down. %s", part.title, cause.partition("\n")[0])
        self._look_at, self._retry_at = 0, time.monotonic() + self._pause
        self._pause = min(self._pause * 2 or 1, LONGEST_PAUSE_SECONDS)
        write_private(part.failure_note, cause)

    def _trim_log(self, part: Part) -> None:
        # The part shares this handle's position, so it too goes on from the start.
        if self._run and self._run.output.tell() > LOG_BYTES:
            part.keep_log()
            self._run.output.seek(0)
            self._run.output.truncate()


def supervise(home: Path) -> None:
    """The parts outlive it: `stop` ends them, and the next supervisor takes them over."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    record = Record(home, "supervisor")
    with FileLock(home / "supervisor.lock").acquire(timeout=5), record.of_this_process():
        keepers = {name: Keeper() for name in TITLES}
        settings, read_at = load_settings(home), 0
        while not record.asked_to_stop:
            try:
                if (edited_at := (home / "config.toml").stat().st_mtime_ns) != read_at:
                    read_at = edited_at
                    settings = load_settings(home)
                for part in wanted_parts(settings):
                    keepers[part.name].tend(part)
            except (BridgeError, OSError) as error:
                log.error("%s", error)
                wait_until(lambda: record.asked_to_stop, SLOW_ROUND_SECONDS)
            time.sleep(GLANCE_SECONDS)
