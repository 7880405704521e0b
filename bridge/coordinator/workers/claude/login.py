"""How to run the bundled Claude Code's `auth` commands. It alone handles the credentials."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from bridge.common.errors import UnavailableError
from bridge.common.phrases import phrased
from bridge.coordinator.workers.programs import secret_variables


def auth_command(*arguments: str) -> list[str]:
    sdk = find_spec("claude_agent_sdk")  # Importing it would take a second.
    assert sdk and sdk.origin
    name = "claude.exe" if sys.platform == "win32" else "claude"
    if not (program := Path(sdk.origin).parent / "_bundled" / name).is_file():
        raise phrased(UnavailableError, "no_claude_code", program=program)
    return [str(program), "auth", *arguments]


def can_open_browser() -> bool:
    """Without a desktop, the login would wait in silence for a browser that never opens."""
    desktop = ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME", "BROWSER")
    return sys.platform != "linux" or any(map(os.environ.get, desktop))


def auth_environment() -> dict[str, str]:
    secrets = secret_variables(os.environ)
    return {name: value for name, value in os.environ.items() if name not in secrets}
