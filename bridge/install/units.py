"""Installing the shipped units into the user's systemd."""

import shutil
from pathlib import Path

from bridge.avatar import desktop
from bridge.avatar.command import own_command
from bridge.avatar.service import UNITS, home_line, installed_unit, quoted, systemctl, unit_path
from bridge.errors import UnavailableError
from bridge.files import shipped, write_private


def render_unit(kind: str, home: Path, *, sandbox: bool = True) -> str:
    text = (shipped("systemd") / UNITS[kind]).read_text(encoding="utf-8")
    text = text.partition("\n\n")[2]  # The first paragraph is for whoever copies it by hand.
    if not sandbox:
        text = text.partition("\n# Sandbox.")[0]
    program = " ".join(map(quoted, own_command())).replace("$", "$$")
    for usual, real in {
        "Environment=BRIDGE_HOME=%h/.avatar-bridge": home_line(home),
        "-%h/.avatar-bridge/": f"-{home}/".replace("%", "%%"),
        # Through `env`, since systemd refuses a program whose own path holds a quote.
        "/usr/bin/env avatar-bridge": f"/usr/bin/env {program}",
    }.items():
        text = text.replace(usual, real)
    return text


def install_unit(kind: str, home: Path, *, sandbox: bool) -> Path:
    if not shutil.which("systemctl"):
        raise UnavailableError("This machine has no systemd.", "Use `avatar-bridge restart`.")
    systemctl("daemon-reload")  # Fails, with nothing changed yet, if there is no user manager.
    path = unit_path(kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, render_unit(kind, home, sandbox=sandbox))
    systemctl("daemon-reload")
    systemctl("enable", UNITS[kind])
    if kind == "bridge":
        desktop.stop_bridge(home)
    systemctl("restart", UNITS[kind])
    return path


def remove_unit(kind: str, home: Path) -> bool:
    if not installed_unit(kind, home):
        return False
    systemctl("disable", "--now", UNITS[kind])
    unit_path(kind).unlink()
    systemctl("daemon-reload")
    return True
