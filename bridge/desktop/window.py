"""The avatar's window: Edge or Chrome with no browser around the page."""

import json
import os
import shutil
import subprocess
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

from bridge.common.errors import UnavailableError
from bridge.common.files import write_private
from bridge.common.phrases import phrased
from bridge.desktop.programs import Program
from bridge.settings import Settings

CRASH_SECONDS = 1.5

_ON_PATH = ("microsoft-edge", "google-chrome", "chromium", "chromium-browser")
_ON_WINDOWS = ("Microsoft/Edge/Application/msedge.exe", "Google/Chrome/Application/chrome.exe")
_ON_MACOS = ("Microsoft Edge", "Google Chrome", "Chromium")
_FLAGS = (
    "--autoplay-policy=no-user-gesture-required",
    # A window behind others must go on speaking reports.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-background-mode",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-crash-restore-bubble",
    "--no-default-browser-check",
    "--no-first-run",
)


def find_browser(settings: Settings) -> str:
    roots = filter(None, map(os.environ.get, ("PROGRAMFILES(X86)", "PROGRAMFILES", "LOCALAPPDATA")))
    usual = [
        *(str(Path(root, program)) for root in roots for program in _ON_WINDOWS),
        *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _ON_MACOS),
        *_ON_PATH,
    ]
    chosen = settings.avatar.browser
    for program in filter(None, map(shutil.which, [chosen] if chosen else usual)):
        return program
    raise phrased(UnavailableError, "no_such_browser" if chosen else "no_browser", name=chosen)


def open_window(settings: Settings, url: str) -> None:
    """Replaces any open window, so that there is only one, and it is in front."""
    # A browser that is already running would ignore the flags, hence a profile of its own.
    profile = settings.home / "browser"
    argv = [find_browser(settings), f"--app={url}", f"--user-data-dir={profile}", *_FLAGS]
    if sys.platform == "linux" and os.geteuid() == 0:
        argv.append("--no-sandbox")  # Chromium does not start as root without it.
    window = Program("window", settings.home, argv, settings.home)
    window.pid_file.terminate()
    _set_preferences(profile / "Default" / "Preferences", settings.avatar.url)
    with window.open_log() as log:
        browser = window.start(log)
    with suppress(subprocess.TimeoutExpired):
        if browser.wait(CRASH_SECONDS):
            raise phrased(UnavailableError, "start.browser", log=window.log_tail())


def show_page(path: Path, body: str) -> bool:
    """Opens a page in the default browser. Returns False if there is none."""
    write_private(path, f'<!doctype html><meta charset="utf-8"><title>avatar-bridge</title>{body}')
    return webbrowser.open(path.as_uri())


def _set_preferences(path: Path, origin: str) -> None:
    table = preferences = json.loads(path.read_bytes()) if path.exists() else {}
    preferences["translate"] = {"enabled": False}  # Or the browser offers it at every start.
    # Idle detection is how the page sees that the screen is locked.
    for key in ("profile", "content_settings", "exceptions", "idle_detection"):
        table = table.setdefault(key, {})
    table.setdefault(f"{origin},*", {"setting": 1})
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, json.dumps(preferences))
