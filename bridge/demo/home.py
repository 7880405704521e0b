"""The throwaway home, and an environment in which nothing of the owner's can be found."""

import json
import os
from pathlib import Path

import tomlkit

from bridge.demo.script import ACTION, Script
from bridge.files import read_config, shipped
from bridge.settings import Settings
from bridge.settings.home import load_settings

MODEL = "scripted-demo"
# Programs, the locale, the terminal, and what Windows needs to start a process.
_KEPT = ("PATH", "LANG", "LC_", "TZ", "TERM", "COLORTERM", "NO_COLOR", "WT_SESSION")
_KEPT_ON_WINDOWS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PROGRAMFILES")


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


def furnish(folder: Path, api_url: str, script: Script) -> Settings:
    config = {
        "port": 0,
        "language": script.language,
        "lanes": ["claude", "local"],
        "cooldown_seconds": 10,
        "claude": {"models": [MODEL]},
        "local": {"base_url": f"{api_url}/v1", "model": MODEL},
        "memory": {"model": "none", "diary": False},
        "proactive": {"quiet_hours": "", "greeting": False, "nudges": False, "monitors": False},
        "avatar": {"aivis_speech_url": "", "voicevox_url": ""},
    }
    if script.can_probe:
        config["hosts"] = {"local": {"actions": []}}
        config["actions"] = {ACTION: {"argv": ["touch", str(folder / "approved")]}}
    first = json.loads(read_config(shipped("characters.json")))[0]
    character = {"id": first["id"], "name": script.text("name", name=first["name"])}
    (home := folder / "home").mkdir()
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    (home / "characters.json").write_text(json.dumps([character]), encoding="utf-8")
    return load_settings(home)
