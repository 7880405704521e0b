"""What starts the avatar: shortcuts on the desktop and at log-in, and systemd units."""

import html
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.files import shipped, write_private
from bridge.common.invocation import own_command
from bridge.common.phrases import command_text, owner_phrases, phrased
from bridge.desktop import lifecycle
from bridge.desktop.lifecycle import open_avatar
from bridge.desktop.systemd import UNITS, home_line, installed_unit, quoted, systemctl, unit_path
from bridge.desktop.window import show_page
from bridge.settings.home import load_settings

NAME = "avatar-bridge"


def launch(home: Path) -> None:
    """What a shortcut runs. It has no terminal, so a failure is shown as a page."""
    os.environ["BRIDGE_HOME"] = str(home)  # Advice and its language follow this.
    try:
        open_avatar(load_settings())
    except (BridgeError, OSError) as error:
        words = command_text("start.problem", explained=owner_phrases().explain(error))
        show_page(
            home / "problem.html",
            f"<h1>{command_text('start.not_open')}</h1>"
            f'<pre style="white-space: pre-wrap">{html.escape(words)}</pre>',
        )
        raise


def shortcut_paths() -> list[Path]:
    if sys.platform == "win32":
        from win32com.shell import shell, shellcon

        # Asked for, since OneDrive moves the desktop.
        kinds = (shellcon.CSIDL_DESKTOPDIRECTORY, shellcon.CSIDL_STARTUP, shellcon.CSIDL_PROGRAMS)
        return [Path(shell.SHGetFolderPath(0, kind, None, 0), f"{NAME}.lnk") for kind in kinds]
    user = Path.home()
    if sys.platform == "darwin":
        return [user / f"Desktop/{NAME}.command", user / f"Library/LaunchAgents/{NAME}.plist"]
    folders = [
        Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config", "autostart"),
        Path(os.environ.get("XDG_DATA_HOME") or user / ".local/share", "applications"),
    ]
    desktop = user / "Desktop"
    if shutil.which("xdg-user-dir"):  # In Japanese it is デスクトップ.
        desktop = Path(os.fsdecode(subprocess.check_output(["xdg-user-dir", "DESKTOP"]).strip()))
    if desktop.is_dir() and desktop != user:
        folders.append(desktop)
    return [folder / f"{NAME}.desktop" for folder in folders]


def write_shortcut(path: Path, home: Path) -> None:
    argv = own_command("launch", str(home))
    path.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        import pythoncom
        from win32com.shell import shell

        link = pythoncom.CoCreateInstance(
            shell.CLSID_ShellLink, None, pythoncom.CLSCTX_INPROC_SERVER, shell.IID_IShellLink
        )
        link.SetPath(str(Path(argv[0]).with_name("pythonw.exe")))
        link.SetArguments(subprocess.list2cmdline(argv[1:]))
        link.SetWorkingDirectory(str(home))
        link.QueryInterface(pythoncom.IID_IPersistFile).Save(str(path), 0)
        return
    # A session's PATH lacks what a shell profile adds, such as the Node.js of a version manager.
    argv = ["/usr/bin/env", f"PATH={os.pathsep.join(os.get_exec_path())}", *argv]
    if path.suffix == ".plist":
        agent = {"Label": NAME, "ProgramArguments": argv, "RunAtLoad": True}
        path.write_bytes(plistlib.dumps(agent | {"AbandonProcessGroup": True}))
    elif path.suffix == ".command":
        path.write_text(f"#!/bin/sh\nexec {shlex.join(argv)}\n", encoding="utf-8")
        path.chmod(0o755)
    else:
        command = " ".join(map(_exec_word, argv))
        entry = f"[Desktop Entry]\nType=Application\nName={NAME}\nIcon=face-smile\nExec={command}\n"
        path.write_text(entry, encoding="utf-8")
        if path.parent.name != "autostart":  # systemd warns of an executable one there.
            path.chmod(0o755)


def _exec_word(word: str) -> str:
    """Quoted for a desktop entry, which unescapes twice: as a string, then as a command line."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", word)
    return '"' + escaped.replace("\\", "\\\\").replace("%", "%%") + '"'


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
        raise phrased(UnavailableError, "systemd.absent")
    systemctl("daemon-reload")  # Fails, with nothing changed yet, if there is no user manager.
    path = unit_path(kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, render_unit(kind, home, sandbox=sandbox))
    systemctl("daemon-reload")
    systemctl("enable", UNITS[kind])
    if kind == "bridge":
        lifecycle.stop_bridge(home)
    systemctl("restart", UNITS[kind])
    return path


def remove_unit(kind: str, home: Path) -> bool:
    if not installed_unit(kind, home):
        return False
    systemctl("disable", "--now", UNITS[kind])
    unit_path(kind).unlink()
    systemctl("daemon-reload")
    return True
