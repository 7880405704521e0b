"""What differs between agent programs. The protocol has no way to switch tools off."""

import os
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from bridge.settings import PREFIX
from bridge.settings.lanes import AgentSettings
from bridge.workers.worker import WorkerError


@dataclass(frozen=True, slots=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]


class Program(ABC):
    name: str
    """Part of the name by which it introduces itself. The switches mean nothing to another."""
    usual_command: str
    model: str

    def __init__(self, settings: AgentSettings) -> None:
        self._command = settings.command or [self.usual_command]

    @abstractmethod
    def prepare(self, scratch: Path) -> Launch:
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
        if not (path := shutil.which(Path(first).expanduser())):
            raise WorkerError("crashed", f"{first} is not installed, or not on PATH")
        return [str(Path(path).absolute()), *rest]


def environment_without(*prefixes: str) -> dict[str, str]:
    hidden = PREFIX, "ANTHROPIC_", "CLAUDE_", *prefixes
    return {key: value for key, value in os.environ.items() if not key.upper().startswith(hidden)}
