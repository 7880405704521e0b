"""The steps that `upgrade` runs as child processes: `back_up`, `pause` and `resume`.

In an editable clone, `pause` runs after `git pull` and before pip: new code on the old
dependencies. So this module, and all that it imports, may use only libraries that 0.1.0 installed.
"""

import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import cast

import psutil

from bridge.common.errors import UnavailableError
from bridge.common.phrases import phrased, tell
from bridge.desktop import lifecycle
from bridge.desktop.overlay import link
from bridge.desktop.processes import PidFile
from bridge.desktop.programs import PARTS
from bridge.desktop.systemd import UNITS, installed_unit, systemctl
from bridge.settings import Settings
from bridge.storage.backup import backup


def back_up(settings: Settings) -> None:
    if sys.platform == "win32":
        _refuse_if_in_use(settings.home)
    folder = settings.home / "backups"
    folder.mkdir(exist_ok=True)
    path = folder / f"before-upgrade-{datetime.now(settings.timezone):%Y%m%d-%H%M%S}.zip"
    backup(settings.home, path)
    tell("upgrade.backed_up", path=path)


def pause(settings: Settings) -> None:
    (settings.home / "paused").write_text(lifecycle.running_mode(settings.home), encoding="ascii")
    lifecycle.stop(settings.home, keep=["window"])


def resume(settings: Settings) -> None:
    marker = settings.home / "paused"
    running = cast(lifecycle.RunningMode, marker.read_text(encoding="ascii"))
    marker.unlink()
    try:
        if folder := settings.avatar.folder:
            link(settings, folder)
    finally:
        lifecycle.start_again(settings, running)
    if installed_unit("worker", settings.home):
        systemctl("try-restart", UNITS["worker"])


def _refuse_if_in_use(home: Path) -> None:
    """An installer that meets a loaded library stops, with that package half removed."""
    parts = [leader for name in ("serve", *PARTS) if (leader := PidFile(home, name).leader)]
    expected = set()
    for process in (psutil.Process(), *parts):
        with suppress(psutil.NoSuchProcess):
            expected |= {process, *process.parents(), *process.children(recursive=True)}
    others = [
        f"  {process.pid}: {' '.join(process.info['cmdline'] or [program])}"
        for process in psutil.process_iter(["exe", "cmdline"])
        if (program := process.info["exe"])
        and Path(program).is_relative_to(sys.prefix)
        and process not in expected
    ]
    if others:
        raise phrased(UnavailableError, "upgrade.in_use", processes="\n".join(others))
