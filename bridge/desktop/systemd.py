"""The bridge as a service of the user's systemd."""

import logging
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from bridge.common.errors import UnavailableError
from bridge.common.phrases import phrased

log = logging.getLogger(__name__)

UNITS = {"bridge": "avatar-bridge.service", "worker": "avatar-bridge-worker.service"}


def unit_path(kind: str) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "systemd" / "user" / UNITS[kind]


def quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def home_line(home: Path) -> str:
    return "Environment=" + quoted(f"BRIDGE_HOME={home}")


def installed_unit(kind: str, home: Path) -> list[str]:
    """The lines of the unit, if there is one for this home."""
    path = unit_path(kind)
    lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
    return lines if home_line(home) in lines else []


def systemctl(*arguments: str) -> None:
    argv = ["systemctl", "--user", *arguments]
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        command, cause = " ".join(argv), done.stderr.strip()
        raise phrased(UnavailableError, "systemd.failed", command=command, cause=cause)


class SystemdNotifier:
    """Tells systemd how the bridge is (sd_notify). Outside systemd it does nothing."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child process notifies in its name.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        self._interval = int(os.environ.pop("WATCHDOG_USEC", "0")) / 1e6 / 3
        self._due = 0.0

    def send(self, state: str) -> None:
        if sys.platform == "win32" or not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.setblocking(False)
                channel.sendto(state.encode(), address)
        except OSError as error:
            log.warning("systemd was not told %s: %s", state, error)

    def still_alive(self) -> None:
        if self._interval and time.monotonic() >= self._due:
            self._due = time.monotonic() + self._interval
            self.send("WATCHDOG=1")
