"""The programs that the avatar needs in the background, and how each is started."""

import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from bridge.avatar.command import own_command
from bridge.avatar.link import start_command
from bridge.avatar.processes import Record, spawn
from bridge.avatar.service import installed_unit
from bridge.errors import UnavailableError
from bridge.settings import Settings
from bridge.workers.environment import secret_variables

ENGINE_VERSION = "1.2.0"
TITLES = {
    "supervisor": "the supervisor",
    "window": "the window",
    "aituberkit": "AITuberKit",
    "engine": "the voice engine",
    "bridge": "the bridge",
}


@dataclass(frozen=True)
class Part:
    name: str
    home: Path
    argv: Sequence[str]
    folder: Path
    url: str = ""
    """Where it answers once it is up."""
    ours: bool = False
    """Only our own programs are given the bridge's secrets."""

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def record(self) -> Record:
        return Record(self.home, self.name)

    @property
    def log_path(self) -> Path:
        return self.home / "logs" / f"{self.name}.out.log"

    @property
    def failure_note(self) -> Path:
        """Where the supervisor says why the part last ended."""
        return self.home / "run" / f"{self.name}.failed"

    @property
    def answers(self) -> bool:
        return is_listening(self.url)

    def open_log(self) -> BinaryIO:
        """An empty log. The one before it is kept beside it."""
        self.log_path.parent.mkdir(exist_ok=True)
        if self.log_path.exists():
            self.keep_log()
        return self.log_path.open("wb", buffering=0)

    def keep_log(self) -> None:
        shutil.copyfile(self.log_path, self.log_path.with_suffix(".log.1"))

    def start(self, log: BinaryIO) -> subprocess.Popen[bytes]:
        # `which` is what finds npm.cmd for "npm" on Windows.
        name = os.path.expanduser(self.argv[0])  # noqa: PTH111 - Path would drop a leading "./"
        program = shutil.which(name if Path(name).name == name else str(self.folder / name))
        if not program:
            raise UnavailableError(
                f"Cannot start {self.title}: there is no program {self.argv[0]}.",
                "Install it, or give its full path under [avatar] in config.toml.",
            )
        process = spawn([program, *self.argv[1:]], self.folder, log, self._environment())
        self.record.keep(process.pid)
        return process

    def last_words(self) -> str:
        lines = self.log_path.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return "\n".join([*lines[-12:], f"The whole log is {self.log_path}"])

    def _environment(self) -> Mapping[str, str]:
        if self.ours:
            # Libraries would otherwise read text files in Windows' code page.
            return os.environ | {"BRIDGE_HOME": str(self.home), "PYTHONUTF8": "1"}
        secrets = secret_variables(os.environ)
        secrets += [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_"))]
        harmless = {name: value for name, value in os.environ.items() if name not in secrets}
        return harmless | {"NEXT_TELEMETRY_DISABLED": "1"}


def wanted_parts(settings: Settings) -> list[Part]:
    """A bridge on another machine, or under systemd, is looked after there."""
    avatar, home = settings.avatar, settings.home
    parts = [] if avatar.bridge_url or installed_unit("bridge", home) else [bridge_part(settings)]
    if engine := engine_part(settings):
        parts.append(engine)
    if avatar.folder:
        parts.append(Part("aituberkit", home, start_command(avatar), avatar.folder, avatar.url))
    return parts


def bridge_part(settings: Settings) -> Part:
    home = settings.home
    return Part("bridge", home, own_command("serve"), home, settings.url, ours=True)


def engine_part(settings: Settings) -> Part | None:
    avatar, home = settings.avatar, settings.home
    if avatar.engine_command:
        url = avatar.aivis_speech_url or avatar.voicevox_url
        return Part("engine", home, avatar.engine_command, home, url)
    address, program = urlsplit(avatar.aivis_speech_url), engine_program(home)
    if address.hostname not in ("127.0.0.1", "localhost") or not program.exists():
        return None
    flags = f"--host 127.0.0.1 --port {address.port or 80} --output_log_utf8 --disable_sentry"
    return Part("engine", home, [str(program), *flags.split()], program.parent, address.geturl())


def engine_program(home: Path) -> Path:
    """The portable AivisSpeech Engine, where `setup` puts it."""
    return home / "engine" / ENGINE_VERSION / ("run.exe" if sys.platform == "win32" else "run")


def is_listening(url: str) -> bool:
    address = urlsplit(url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), timeout=0.5).close()
    except OSError:
        return False
    return True
