"""Antigravity's `agy acp`, as a custom agent that has no tools."""

import subprocess
from pathlib import Path

from bridge.files import write_private
from bridge.workers.agent.program import Launch, Program, environment_without
from bridge.workers.worker import WorkerError

AGENT = "avatar-bridge-no-tools"
LIST_SECONDS = 15
_DEFINITION = f"""\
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


class Antigravity(Program):
    name = "antigravity"
    usual_command = "agy"
    model = "antigravity"

    def prepare(self, scratch: Path) -> Launch:
        command, environment = self.command(), environment_without("GEMINI_HOME")
        # Not in the working folder, since `agy agents` lists only those kept here.
        folder = Path.home() / ".gemini/config/agents" / AGENT
        folder.mkdir(parents=True, exist_ok=True)
        write_private(folder / "agent.md", _DEFINITION)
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
        return Launch([*command, "acp", "--agent", AGENT], environment)

    def before_turn(self, scratch: Path, system: str) -> str:
        return system
