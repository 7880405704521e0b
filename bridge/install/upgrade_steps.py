"""The steps that `upgrade` runs as children: two on the old code, and the last on the new."""

from datetime import datetime
from typing import cast

from bridge.avatar import desktop
from bridge.avatar.link import link
from bridge.avatar.service import UNITS, installed_unit, systemctl
from bridge.backup import backup
from bridge.settings import Settings


def back_up(settings: Settings) -> None:
    folder = settings.home / "backups"
    folder.mkdir(exist_ok=True)
    path = folder / f"before-upgrade-{datetime.now(settings.timezone):%Y%m%d-%H%M%S}.zip"
    backup(settings.home, path)
    print(f"Backed up to {path}")


def pause(settings: Settings) -> None:
    (settings.home / "paused").write_text(desktop.what_runs(settings.home), encoding="ascii")
    desktop.stop(settings.home, window=False)


def resume(settings: Settings) -> None:
    note = settings.home / "paused"
    running = cast(desktop.Running, note.read_text(encoding="ascii"))
    note.unlink()
    try:
        if folder := settings.avatar.folder:
            link(settings, folder)
    finally:
        desktop.start_again(settings, running)
    if installed_unit("worker", settings.home):
        systemctl("try-restart", UNITS["worker"])
