"""The background programs that the avatar needs: how each is started, and whether it is up."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

import httpx

from bridge.common.errors import UnavailableError
from bridge.common.files import write_private
from bridge.common.http import blocking_http_client
from bridge.common.invocation import own_command
from bridge.common.phrases import command_text, phrased
from bridge.coordinator.workers.programs import secret_variables
from bridge.desktop.overlay import start_command
from bridge.desktop.processes import PidFile, open_appending, spawn
from bridge.desktop.systemd import installed_unit
from bridge.settings import Settings
from bridge.settings.address import is_listening

ENGINE_VERSION = "1.2.0"
PARTS = ("supervisor", "window", "aituberkit", "engine", "bridge")
ANSWER_SECONDS = 5
_HEALTH_PATHS = {"bridge": "/health", "engine": "/version", "aituberkit": "/favicon.ico"}


@dataclass(frozen=True)
class Program:
    """One of the background programs in `PARTS`, and how to start it."""

    name: str
    home: Path
    argv: Sequence[str]
    folder: Path
    url: str = ""
    """Where it listens once it is up."""
    ours: bool = False
    """Only our own programs are given the bridge's secrets."""

    @property
    def title(self) -> str:
        return command_text(f"part.{self.name}")

    @property
    def pid_file(self) -> PidFile:
        return PidFile(self.home, self.name)

    @property
    def log_path(self) -> Path:
        return self.home / "logs" / f"{self.name}.out.log"

    @property
    def failure_file(self) -> Path:
        """Holds the cause of the program's last exit."""
        return self.home / "run" / f"{self.name}.failed"

    @property
    def is_up(self) -> bool:
        return is_listening(self.url)

    @property
    def health_url(self) -> str:
        return self.url.rstrip("/") + _HEALTH_PATHS[self.name]

    @property
    def is_current(self) -> bool:
        """Whether it was last started with the command, folder and address that it has now."""
        record = self._command_file
        return record.exists() and record.read_text(encoding="utf-8") == self._command

    @property
    def _command_file(self) -> Path:
        return self.home / "run" / f"{self.name}.command"

    @property
    def _command(self) -> str:
        return json.dumps([list(self.argv), str(self.folder), self.url])

    def rotate_log(self) -> None:
        """Empties the log, and keeps a copy beside it."""
        self.log_path.parent.mkdir(exist_ok=True)
        if self.log_path.exists():
            shutil.copyfile(self.log_path, self.log_path.with_suffix(".log.1"))
        self.log_path.write_bytes(b"")

    def open_log(self) -> BinaryIO:
        self.rotate_log()
        return open_appending(self.log_path)

    def start(self, log: BinaryIO) -> subprocess.Popen[bytes]:
        # `which` is what finds npm.cmd for "npm" on Windows.
        name = os.path.expanduser(self.argv[0])  # noqa: PTH111 - Path would drop a leading "./"
        executable = shutil.which(name if Path(name).name == name else str(self.folder / name))
        if not executable:
            raise phrased(UnavailableError, "start.no_program", part=self.title, name=self.argv[0])
        process = spawn([executable, *self.argv[1:]], self.folder, log, self._environment())
        self.pid_file.write(process.pid)
        write_private(self._command_file, self._command)
        return process

    def log_tail(self) -> str:
        lines = self.log_path.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return "\n".join([*lines[-12:], command_text("start.log", path=self.log_path)])

    def _environment(self) -> Mapping[str, str]:
        if self.ours:
            # Libraries would otherwise read text files in Windows' code page.
            return os.environ | {"BRIDGE_HOME": str(self.home), "PYTHONUTF8": "1"}
        secrets = secret_variables(os.environ)
        secrets += [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_"))]
        public = {name: value for name, value in os.environ.items() if name not in secrets}
        return public | {"NEXT_TELEMETRY_DISABLED": "1"}


def wanted_programs(settings: Settings) -> list[Program]:
    """A bridge on another machine, or under systemd, is supervised there."""
    avatar, home = settings.avatar, settings.home
    programs = (
        [] if avatar.bridge_url or installed_unit("bridge", home) else [bridge_program(settings)]
    )
    if engine := engine_program(settings):
        programs.append(engine)
    if avatar.folder:
        programs.append(
            Program("aituberkit", home, start_command(avatar), avatar.folder, avatar.url)
        )
    return programs


def bridge_program(settings: Settings) -> Program:
    home = settings.home
    return Program("bridge", home, own_command("serve"), home, settings.url, ours=True)


def engine_program(settings: Settings) -> Program | None:
    avatar, home = settings.avatar, settings.home
    if avatar.engine_command:
        url = avatar.aivis_speech_url or avatar.voicevox_url
        return Program("engine", home, avatar.engine_command, home, url)
    address, executable = urlsplit(avatar.aivis_speech_url), engine_executable(home)
    if address.hostname not in ("127.0.0.1", "localhost") or not executable.exists():
        return None
    flags = f"--host 127.0.0.1 --port {address.port or 80} --output_log_utf8 --disable_sentry"
    return Program(
        "engine", home, [str(executable), *flags.split()], executable.parent, address.geturl()
    )


def engine_executable(home: Path) -> Path:
    """The portable AivisSpeech Engine, where `setup` puts it."""
    return home / "engine" / ENGINE_VERSION / ("run.exe" if sys.platform == "win32" else "run")


def answers(url: str) -> bool:
    """Any status will do. An open port is not enough, since a frozen program keeps its port."""
    try:
        with blocking_http_client(url) as http:
            http.get(url, timeout=ANSWER_SECONDS)
    except httpx.RequestError:
        return False
    return True
