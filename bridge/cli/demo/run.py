"""The real bridge and Claude Code in a throwaway home, on a scripted model."""

import asyncio
import json
import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from bridge.cli.demo.album import create_album
from bridge.cli.demo.api import ScriptedApi
from bridge.cli.demo.script import Script
from bridge.cli.demo.tour import Tour
from bridge.cli.terminal.conversation import converse
from bridge.cli.terminal.screen import Screen
from bridge.client import console_link
from bridge.common.files import read_config, shipped
from bridge.common.invocation import program
from bridge.common.phrases import command_text
from bridge.server import serving
from bridge.settings import Settings
from bridge.settings.home import load_settings

MODEL = "scripted-demo"
# Programs, the language, the terminal, and what Windows needs to start a process.
_KEPT = ("PATH", "BRIDGE_LANGUAGE", "LANG", "LC_", "TZ", "TERM", "COLORTERM", "NO_COLOR")
_KEPT_ON_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PROGRAMFILES", "WT_SESSION")


def isolate(folder: Path, api_url: str) -> None:
    """Claude Code inherits this process's environment, so that is the one to clean."""
    for name in [name for name in os.environ if not name.startswith(_KEPT + _KEPT_ON_WINDOWS)]:
        del os.environ[name]
    (user := folder / "user").mkdir()
    places = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP")
    os.environ.update(
        dict.fromkeys([*places, "CLAUDE_CONFIG_DIR"], str(user)),
        ANTHROPIC_BASE_URL=api_url,
        ANTHROPIC_API_KEY=MODEL,
    )


def create_home(folder: Path, api_url: str, script: Script) -> Settings:
    config = {
        "port": 0,
        "lanes": ["claude", "local"],
        "cooldown_seconds": 10,
        "claude": {"models": [MODEL]},
        "local": {"base_url": f"{api_url}/v1", "model": MODEL},
        "memory": {"model": "none", "diary": False},
        "proactive": {"quiet_hours": "", "greeting": False, "nudges": False, "monitors": False},
        "avatar": {"aivis_speech_url": "", "voicevox_url": ""},
    }
    if script.can_probe:
        config |= create_album(folder / "album")
    first = json.loads(read_config(shipped("characters.json")))[0]
    character = {"id": first["id"], "name": script.text("name", name=first["name"])}
    (home := folder / "home").mkdir()
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    (home / "characters.json").write_text(json.dumps([character]), encoding="utf-8")
    return load_settings(home)


def run(language: str) -> None:
    logging.basicConfig(level=logging.ERROR)
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    screen, script = Screen(), Script(language)
    os.environ["BRIDGE_LANGUAGE"] = language
    screen.console.print(command_text("demo.banner"), style="bold")
    with (
        # Windows cannot delete a folder that a Claude Code, still ending, has as its own.
        TemporaryDirectory(prefix="avatar-bridge-demo-", ignore_cleanup_errors=True) as folder,
        ScriptedApi(script, paced=interactive) as api,
    ):
        isolate(Path(folder), api.url)
        settings = create_home(Path(folder), api.url, script)
        try:
            asyncio.run(_show(settings, screen, script, interactive))
        except asyncio.CancelledError:
            sys.exit(command_text("demo.stopped"))


async def _show(settings: Settings, screen: Screen, script: Script, interactive: bool) -> None:
    _stop_cleanly_on_signals()
    async with (
        serving(settings) as services,
        converse(services.settings, "console", screen) as conversation,
    ):
        await Tour(conversation, script, paced=interactive).walk()
        if interactive:
            from bridge.cli.terminal.typed import interact

            link = console_link(services.settings, services.settings.url)
            screen.console.print(command_text("demo.console", link=link) + "\n")
            await interact(conversation)
    screen.note(command_text("demo.next", program=program()))


def _stop_cleanly_on_signals() -> None:
    """So that a closed terminal leaves no folder and no Claude Code behind."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    for name in ("SIGTERM", "SIGHUP"):
        with suppress(AttributeError):  # Windows has no SIGHUP.
            signal.signal(getattr(signal, name), lambda *_: loop.call_soon_threadsafe(task.cancel))
