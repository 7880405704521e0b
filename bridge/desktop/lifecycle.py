"""Opening the avatar, and stopping or restarting all that runs for it."""

import time
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import httpx
from filelock import FileLock

from bridge.common.errors import ConfigError, UnavailableError
from bridge.common.http import blocking_http_client
from bridge.common.invocation import own_command
from bridge.common.phrases import command_text, owner_phrases, phrased, tell
from bridge.desktop.overlay import link, overlay_is_current, page_url, window_url
from bridge.desktop.processes import PidFile, wait_until
from bridge.desktop.programs import PARTS, Program, answers, bridge_program, wanted_programs
from bridge.desktop.systemd import UNITS, installed_unit, systemctl
from bridge.desktop.window import find_browser, open_window
from bridge.settings import Settings
from bridge.settings.address import is_listening, listen, running_url

RunningMode = Literal["avatar", "bridge", "nothing"]

START_SECONDS = 180
"""AITuberKit compiles its page on the first request."""
ENGINE_SECONDS = 60
BUSY_SECONDS = 30
"""Next's development server answers nothing for a while around each compile."""


def open_avatar(settings: Settings) -> None:
    if not (folder := settings.avatar.folder):
        raise phrased(ConfigError, "overlay.unlinked")
    find_browser(settings)
    # A second double-click waits for the first.
    with FileLock(settings.home / "open.lock"):
        if not overlay_is_current(folder):
            link(settings, folder)
        start_avatar(settings)
        open_window(settings, window_url(settings, time.time()))
    tell("start.open")


def start_avatar(settings: Settings) -> None:
    """Returns once the window would find all that it needs."""
    home, remote = settings.home, settings.avatar.bridge_url
    if not remote and installed_unit("bridge", home):
        systemctl("start", UNITS["bridge"])
    programs = {program.name: program for program in wanted_programs(settings)}
    for program in programs.values():
        program.failure_file.unlink(missing_ok=True)
    supervisor = Program("supervisor", home, own_command("supervise"), home, ours=True)
    if not supervisor.pid_file.leader:
        launch(supervisor, lambda: supervisor.pid_file.leader)

    if bridge := programs.get("bridge"):
        _wait_for(bridge, supervisor, START_SECONDS)
        _expect_bridge(settings)
    elif remote and not is_listening(remote):
        tell("start.remote_away", url=remote)
    if aituberkit := programs.get("aituberkit"):
        _wait_for(aituberkit, supervisor, START_SECONDS)
        expect_overlay(settings)
    if engine := programs.get("engine"):
        try:
            _wait_for(engine, supervisor, ENGINE_SECONDS)
        except UnavailableError as error:
            tell("start.silent", explained=owner_phrases().explain(error))


def start_bridge(settings: Settings) -> None:
    """The bridge alone, in the background."""
    if installed_unit("bridge", settings.home):
        systemctl("start", UNITS["bridge"])
    else:
        launch(bridge_program(settings), lambda: PidFile(settings.home, "serve").leader)


def launch(program: Program, is_up: Callable[[], object], seconds: float = START_SECONDS) -> None:
    """Starts a program without a supervisor."""
    with program.open_log() as log:
        process = program.start(log)
    wait_until(lambda: is_up() or process.poll() is not None, seconds)
    if not is_up():
        raise phrased(UnavailableError, "start.failed", part=program.title, log=program.log_tail())


def running_mode(home: Path) -> RunningMode:
    # What the supervisor started outlives it.
    if any(PidFile(home, name).leader for name in ("supervisor", "aituberkit")):
        return "avatar"
    return "bridge" if PidFile(home, "serve").leader else "nothing"


def start_again(settings: Settings, running: RunningMode) -> None:
    if running == "avatar":
        start_avatar(settings)
    elif running == "bridge":
        start_bridge(settings)


def restart(settings: Settings, *, every_part: bool = False) -> RunningMode:
    """Returns what was running. AITuberKit stays if it can, since its page would reload."""
    running = running_mode(settings.home)
    _require_free_port(settings)
    keep = ["window"] + [
        program.name
        for program in wanted_programs(settings)
        if not (every_part or program.ours) and program.is_current and _is_working(program)
    ]
    stop(settings.home, keep=keep)
    start_again(settings, "bridge" if running == "nothing" else running)
    return running


def stop(home: Path, *, keep: Container[str] = ()) -> list[str]:
    """Returns the titles of what was running. It reads no settings, since they may be invalid."""
    PidFile(home, "supervisor").ask_to_stop()  # Or it would start the others again.
    stopped = {"bridge"} if stop_bridge(home) else set()
    for name in PARTS:
        if name not in keep and PidFile(home, name).terminate():
            stopped.add(name)
    return [command_text(f"part.{name}") for name in PARTS if name in stopped]


def stop_bridge(home: Path) -> bool:
    """Stops the bridge however it was started, and returns whether it was running."""
    ran = PidFile(home, "serve").ask_to_stop()
    if installed_unit("bridge", home):
        systemctl("stop", UNITS["bridge"])  # It may be between two attempts to start.
    return ran


def expect_overlay(settings: Settings) -> None:
    """Checks what serves the port, since the window's URL holds a sign-in ticket."""
    url = page_url(settings.avatar)
    try:
        with blocking_http_client(url) as http:
            page = http.get(url, timeout=START_SECONDS)
    except httpx.RequestError as error:
        raise phrased(UnavailableError, "overlay.away", url=url, cause=repr(error)) from error
    if '"page":"/bridge"' not in page.text:
        raise phrased(UnavailableError, "overlay.other", url=url, status=page.status_code)


def _require_free_port(settings: Settings) -> None:
    """Before a working bridge is stopped. A systemd unit may have variables of its own."""
    if (url := running_url(settings.home)) and not installed_unit("bridge", settings.home):
        holds_it = urlsplit(url).port == settings.port
        listen(settings.host, 0 if holds_it else settings.port).close()


def _is_working(program: Program) -> bool:
    return program.is_up and wait_until(lambda: answers(program.health_url), BUSY_SECONDS)


def _expect_bridge(settings: Settings) -> None:
    # It listens at once, and answers when it has started.
    with suppress(httpx.RequestError), blocking_http_client(settings.url) as http:
        http.get(f"{settings.url}/health", timeout=START_SECONDS)
    if not wait_until(lambda: PidFile(settings.home, "serve").leader, 1):
        raise phrased(UnavailableError, "bridge.other", url=settings.url, home=settings.home)


def _wait_for(program: Program, supervisor: Program, seconds: float) -> None:
    if program.is_up:
        return
    tell("start.starting", part=program.title)

    def started() -> bool:
        if not supervisor.pid_file.leader:
            raise phrased(UnavailableError, "start.no_supervisor", log=supervisor.log_tail())
        with suppress(FileNotFoundError):
            cause = program.failure_file.read_text(encoding="utf-8")
            raise phrased(UnavailableError, "start.failed", part=program.title, log=cause)
        return program.is_up

    if not wait_until(started, seconds):
        part, path = program.title, program.log_path
        raise phrased(UnavailableError, "start.slow", part=part, seconds=seconds, path=path)
