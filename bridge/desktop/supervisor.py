"""Starts the programs that the avatar needs and keeps them running: one process for each home."""

import logging
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bridge.common.errors import BridgeError
from bridge.common.files import write_private
from bridge.common.phrases import command_text, owner_phrases
from bridge.desktop.processes import POLL_SECONDS, PidFile, wait_until
from bridge.desktop.programs import PARTS, Program, answers, wanted_programs
from bridge.settings.home import load_settings

log = logging.getLogger(__name__)

MAX_BACKOFF_SECONDS = 60
STABLE_SECONDS = 60
"""A program that ran for this long is restarted at once."""
LOG_BYTES = 5 * 1024**2
CHECK_SECONDS = 1
"""The interval of the slower checks: child processes, log size, and who holds the port."""
HEALTH_SECONDS = 5
"""The pause between two health checks."""
HEALTH_FAILURES = 6
"""Failures are counted, and not timed, so that a machine's sleep is not taken for silence."""


class _Health:
    """Checks one process. Until its first answer it is starting, which may take a long download."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._answered_url = ""  # It keeps this address even if config.toml is edited.
        self._failures = 0
        self._check_at = 0.0

    def has_failed(self, program: Program) -> bool:
        if time.monotonic() >= self._check_at:
            if answers(url := self._answered_url or program.health_url):
                self._answered_url, self._failures = url, 0
            elif self._answered_url:
                self._failures += 1
            self._check_at = time.monotonic() + HEALTH_SECONDS if self._answered_url else 0
        return self._failures >= HEALTH_FAILURES


@dataclass
class _Child:
    process: subprocess.Popen[bytes]
    started_at: float


class Supervisor:
    """Starts one program unless its port is served, and again when it ends or stops answering."""

    def __init__(self) -> None:
        self._child: _Child | None = None
        self._health: _Health | None = None
        self._backoff = 0.0
        self._retry_at = 0.0
        self._check_at = 0.0

    def poll(self, program: Program) -> None:
        now = time.monotonic()
        if self._child and (status := self._child.process.poll()) is not None:
            ended, self._child = self._child, None
            if now - ended.started_at > STABLE_SECONDS:
                self._backoff = 0
            self._failed(
                program, command_text("start.ended", status=status, log=program.log_tail())
            )
        if program.failure_file.exists() and now < self._retry_at:
            return  # `avatar open` removes the file, so that the owner need not wait.
        if now < self._check_at:
            return
        self._check_at = now + CHECK_SECONDS
        if leader := program.pid_file.leader:
            program.pid_file.record_descendants()
            self._check_health(program, leader.pid)
            if program.log_path.exists() and program.log_path.stat().st_size > LOG_BYTES:
                program.rotate_log()
        elif not self._child:
            program.pid_file.terminate()  # Its orphaned children would hold its port.
            if not program.is_up:
                self._start(program)

    def _check_health(self, program: Program, pid: int) -> None:
        if not self._health or self._health.pid != pid:
            self._health = _Health(pid)
        if self._health.has_failed(program):
            log.warning("Restarting %s, which has stopped answering.", program.name)
            self._health = None
            program.pid_file.terminate()

    def _start(self, program: Program) -> None:
        try:
            with program.open_log() as output:
                self._child = _Child(program.start(output), time.monotonic())
            log.info("Started %s", program.name)
        except (BridgeError, OSError) as error:
            self._failed(program, owner_phrases().explain(error))

    def _failed(self, program: Program, cause: str) -> None:
        log.warning("%s is down. %s", program.name, cause.partition("\n")[0])
        self._check_at, self._retry_at = 0, time.monotonic() + self._backoff
        self._backoff = min(self._backoff * 2 or 1, MAX_BACKOFF_SECONDS)
        write_private(program.failure_file, cause)


def supervise(home: Path) -> None:
    """The programs outlive it: `stop` ends them, and the next supervisor takes them over."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log every health check.
    pid_file = PidFile(home, "supervisor")
    with FileLock(home / "supervisor.lock").acquire(timeout=5), pid_file.of_this_process():
        supervisors = {name: Supervisor() for name in PARTS}
        settings, read_at = load_settings(home), 0
        while not pid_file.asked_to_stop:
            try:
                if (edited_at := (home / "config.toml").stat().st_mtime_ns) != read_at:
                    read_at = edited_at
                    settings = load_settings(home)
                for program in wanted_programs(settings):
                    supervisors[program.name].poll(program)
            except (BridgeError, OSError) as error:
                log.error("%s", error)
                wait_until(lambda: pid_file.asked_to_stop, CHECK_SECONDS)
            time.sleep(POLL_SECONDS)
