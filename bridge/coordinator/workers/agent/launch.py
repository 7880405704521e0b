"""How each agent program is started with no tools. The protocol has no way to switch them off."""

import json
import os
import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.common.files import write_private
from bridge.coordinator.workers.base import WorkerError
from bridge.settings import PREFIX
from bridge.settings.lanes import AgentSettings

_LOGIN_FILES = "oauth_creds.json", "google_accounts.json", "gemini-credentials.json"
# Its settings.json may hold comments, so it is not read as JSON.
_LOGIN_KIND = re.compile(r'^(?!\s*//).*?"selectedType"\s*:\s*"([\w-]+)"', re.M)
_HARMLESS_TOOL = "list_background_processes"
"""It lists what the absent shell tool has started. A call to it fails the turn like any other."""
_LOW_THINKING = {"thinkingConfig": {"thinkingLevel": "LOW"}}
_SETTINGS: dict[str, Any] = {
    "skills": {"enabled": False},
    "hooksConfig": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": []},
    # One request a turn. A call to an absent tool is reported in no other way.
    "model": {"maxSessionTurns": 1, "disableLoopDetection": True},
    "general": {
        "maxAttempts": 1,
        "enableAutoUpdate": False,
        "enableAutoUpdateNotification": False,
    },
    "modelConfigs": {
        "customOverrides": [
            {
                "match": {"model": "chat-base-3"},
                "modelConfig": {"generateContentConfig": _LOW_THINKING},
            }
        ]
    },
    "advanced": {"ignoreLocalEnv": True},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}

AGENT = "avatar-bridge-no-tools"
LIST_SECONDS = 15
_AGENT_DEFINITION = f"""\
---
name: {AGENT}
description: Conversation for avatar-bridge, with no tools. It is written again at each start.
mainAgent: true
subagent: false
tools: []
inheritMcp: false
inheritCustomizations: false
excludeDefaultComponents: true
commandExecutionPolicy: "off"
---
The first part of the message holds your instructions. Follow them, and answer in text alone.
"""


@dataclass(frozen=True, slots=True)
class LaunchCommand:
    argv: list[str]
    environment: dict[str, str]


class AgentProgram(ABC):
    name: str
    """Must be in the name that it reports, since another program would ignore these options."""
    default_command: str
    model: str

    def __init__(self, settings: AgentSettings) -> None:
        self._command = settings.command or [self.default_command]

    @abstractmethod
    def prepare(self, scratch: Path) -> LaunchCommand:
        """Switches off the tools and the owner's own set-up. It runs in a thread."""

    @abstractmethod
    def before_turn(self, scratch: Path, system: str) -> str:
        """Returns what is left of the system prompt to send with the message."""

    def after_turn(self, scratch: Path) -> None:
        return

    def adapts_to(self, error: WorkerError) -> bool:
        """Whether the next process will be started in a way that avoids this error."""
        return False

    def command(self) -> list[str]:
        first, *rest = self._command
        # On Windows, Python 3.11's `which` fails on a Path.
        if not (path := shutil.which(str(Path(first).expanduser()))):
            raise WorkerError("crashed", f"{first} is not installed, or not on PATH")
        return [str(Path(path).absolute()), *rest]


def environment_without(*prefixes: str) -> dict[str, str]:
    hidden = PREFIX, "ANTHROPIC_", "CLAUDE_", *prefixes
    return {key: value for key, value in os.environ.items() if not key.upper().startswith(hidden)}


class GeminiCli(AgentProgram):
    name = "gemini-cli"
    default_command = "gemini"

    def __init__(self, settings: AgentSettings) -> None:
        super().__init__(settings)
        self.model = settings.model
        self._tools: list[str] = []

    def adapts_to(self, error: WorkerError) -> bool:
        """With no tools it still sends an empty list of them, which Google may refuse."""
        if refused := "tools[0].tool_type" in error.detail:
            self._tools = [_HARMLESS_TOOL]
        return refused

    def prepare(self, scratch: Path) -> LaunchCommand:
        argv = [*self.command(), "--acp", "--model", self.model, "--extensions", "none"]
        (scratch / ".gemini").mkdir()
        security = _copy_login(Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()), scratch)
        settings = json.dumps(_SETTINGS | {"security": security, "tools": {"core": self._tools}})
        (scratch / ".gemini/settings.json").write_text(settings, encoding="utf-8")
        self.before_turn(scratch, "")
        environment = environment_without("GEMINI_") | {
            "GEMINI_CLI_HOME": str(scratch),
            "GEMINI_SYSTEM_MD": str(scratch / "system.md"),
            # Machine-wide settings could add tools, and would win over the ones above.
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(scratch / "none.json"),
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(scratch / "none.json"),
            # In a folder that it does not trust, it starts no MCP server and reads no GEMINI.md.
            "GEMINI_CLI_TRUST_WORKSPACE": "false",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "NO_BROWSER": "1",
        }
        if key := os.environ.get("GEMINI_API_KEY"):
            environment["GEMINI_API_KEY"] = key
        return LaunchCommand(argv, environment)

    def before_turn(self, scratch: Path, system: str) -> str:
        (scratch / "system.md").write_bytes((system or "…").encode())
        return ""

    def after_turn(self, scratch: Path) -> None:
        self.before_turn(scratch, "")
        for transcript in scratch.glob(".gemini/tmp/*/chats/*.json*"):
            transcript.unlink(missing_ok=True)


def _copy_login(home: Path, scratch: Path) -> dict[str, Any]:
    """Returns the settings that go with it. A login in the system's keychain needs no file."""
    config = home / ".gemini"
    copies = {config / name: scratch / ".gemini" / name for name in _LOGIN_FILES}
    # Of this file it reads only the variables that concern a login. The later one wins.
    copies |= dict.fromkeys([home / ".env", config / ".env"], scratch / ".env")
    for source, copy in copies.items():
        if source.is_file():
            shutil.copyfile(source, copy)
    settings = config / "settings.json"
    kind = settings.is_file() and _LOGIN_KIND.search(settings.read_text("utf-8-sig", "replace"))
    return {"auth": {"selectedType": kind[1]}} if kind else {}


class Antigravity(AgentProgram):
    name = "antigravity"
    default_command = "agy"
    model = "antigravity"

    def prepare(self, scratch: Path) -> LaunchCommand:
        command, environment = self.command(), environment_without("GEMINI_HOME")
        # Not in the working folder, since `agy agents` lists only those kept here.
        folder = Path.home() / ".gemini/config/agents" / AGENT
        folder.mkdir(parents=True, exist_ok=True)
        write_private(folder / "agent.md", _AGENT_DEFINITION)
        # Given an agent that it does not know, it would run its default one, with every tool.
        try:
            listed = subprocess.run(
                [*command, "agents"],
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=LIST_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise WorkerError("silent", "`agy agents` did not finish") from error
        if AGENT.encode() not in listed.stdout.split():
            raise WorkerError("tools", f"`agy agents` does not list {AGENT}")
        return LaunchCommand([*command, "acp", "--agent", AGENT], environment)

    def before_turn(self, scratch: Path, system: str) -> str:
        return system
