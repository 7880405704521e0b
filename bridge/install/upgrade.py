"""Installing newer code from where this copy came from.

Windows cannot replace a library that is loaded. So this process imports nothing that is compiled,
and leaves each step that needs the bridge's own code to a child (`upgrade_steps`).
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bridge.common.errors import InputError, UnavailableError
from bridge.common.files import expand_home
from bridge.common.invocation import own_command
from bridge.common.phrases import Phrases, owner_phrases, phrased, tell
from bridge.desktop.transcription import extra

NAME = "avatar-bridge"


@dataclass(frozen=True)
class InstallSource:
    """A checkout, or else a git URL."""

    folder: Path | None = None
    url: str = ""
    editable: bool = False


def upgrade(given: str | None) -> None:
    # On Windows, Python runs avatar-bridge.exe as a zip file on its path. A search for package
    # metadata would leave that file open, and an open file cannot be renamed.
    sys.path[:] = [entry for entry in sys.path if not entry.lower().endswith(".exe")]
    source = _parse(given) if given else _origin()
    if source.folder and not (source.folder / "bridge" / "cli").is_dir():
        raise phrased(InputError, "upgrade.not_checkout", folder=source.folder)
    for language in {"en", owner_phrases().language}:
        Phrases(language)  # Read before the upgrade replaces the files with another version's.
    _step("back-up")
    if source.folder and _has_upstream(source.folder):
        _run(["git", "pull", "--ff-only"], source.folder)
    _step("pause")
    try:
        _move_own_executable()
        _run(_install_command(source), source.folder)
    finally:
        _step("resume")
    tell("upgrade.done")


def _origin() -> InstallSource:
    """From the record that every installer leaves (PEP 610)."""
    record = json.loads(distribution(NAME).read_text("direct_url.json") or "{}")
    if vcs := record.get("vcs_info"):
        revision = f"@{vcs['requested_revision']}" if "requested_revision" in vcs else ""
        return InstallSource(url=f"{vcs['vcs']}+{record['url']}{revision}")
    if "dir_info" not in record:
        raise phrased(InputError, "upgrade.no_source")
    address = urlsplit(record["url"])
    folder = Path(url2pathname(f"//{address.netloc}" * bool(address.netloc) + address.path))
    return InstallSource(folder, editable=record["dir_info"].get("editable", False))


def _parse(given: str) -> InstallSource:
    if "://" in given:
        return InstallSource(url="git+" + given.removeprefix("git+"))
    return InstallSource(expand_home(given).resolve())


def _has_upstream(folder: Path) -> bool:
    if not (folder / ".git").exists():
        return False
    asked = ["git", "rev-parse", "@{upstream}"]
    return subprocess.run(asked, cwd=folder, capture_output=True).returncode == 0


def _install_command(source: InstallSource) -> list[str]:
    """Must run in the checkout, since uv splits a constraints file's path at spaces."""
    search = os.pathsep.join([*os.get_exec_path(), str(Path.home() / ".local" / "bin")])
    if uv := shutil.which("uv", path=search):
        argv = [uv, "pip", "install", "--python", sys.executable, "--reinstall-package", NAME]
    else:
        argv = [sys.executable, "-m", "pip", "install", "--upgrade"]
    extras = "[nats,notify,voice]" if extra.installed() else "[nats,notify]"
    if not source.folder:
        # Older pips take a requirement's URL only if it names a host.
        url = source.url if uv else source.url.replace("+file:///", "+file://localhost/", 1)
        return [*argv, f"{NAME}{extras} @ {url}"]
    pinned = ["-c", "constraints.txt"] if (source.folder / "constraints.txt").exists() else []
    return [*argv, *pinned, *(["-e"] if source.editable else []), f".{extras}"]


def _move_own_executable() -> None:
    """Windows lets a running program be renamed, but not replaced. So a copy takes its place."""
    if sys.platform == "win32":
        program = Path(sys.executable).with_name(f"{NAME}.exe")
        if program.exists():
            shutil.copy(program.replace(program.with_suffix(".old")), program)


def _step(name: str) -> None:
    if subprocess.run(own_command("upgrade-step", name)).returncode:
        raise phrased(UnavailableError, "upgrade.step", name=name)


def _run(argv: list[str], folder: Path | None) -> None:
    if subprocess.run(argv, cwd=folder).returncode:
        raise phrased(UnavailableError, "upgrade.command", command=" ".join(argv))
