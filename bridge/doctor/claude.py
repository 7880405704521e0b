"""The login of the Claude Code that the SDK bundles. The bridge never sees the credentials."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from bridge.doctor.finding import Finding
from bridge.errors import UnavailableError
from bridge.workers.environment import secret_variables

SUBJECT = "Claude login"
STATUS_SECONDS = 60


def log_in(*options: str) -> int:
    return subprocess.run(_auth("login", *options), env=_environment()).returncode


def check_login() -> Finding:
    try:
        argv = _auth("status", "--json")
        done = subprocess.run(argv, env=_environment(), capture_output=True, timeout=STATUS_SECONDS)
        status = json.loads(done.stdout)
    except UnavailableError as error:
        return Finding.of(SUBJECT, error)
    except subprocess.TimeoutExpired:
        return Finding("FAIL", SUBJECT, f"Claude Code gave no answer in {STATUS_SECONDS} s")
    except ValueError:
        words = (done.stderr or done.stdout).decode(errors="replace")
        return Finding("FAIL", SUBJECT, f"Claude Code ended with status {done.returncode}", words)
    if not status.get("loggedIn"):
        return Finding("FAIL", SUBJECT, "not logged in", "Run `avatar-bridge login`.")
    if source := status.get("apiKeySource"):
        return Finding("ok", SUBJECT, f"an API key from {source}, which wins over a subscription")
    return Finding("ok", SUBJECT, f"logged in ({status.get('authMethod')})")


def _auth(*arguments: str) -> list[str]:
    sdk = find_spec("claude_agent_sdk")  # Importing it would take a second.
    assert sdk and sdk.origin
    name = "claude.exe" if sys.platform == "win32" else "claude"
    if not (program := Path(sdk.origin).parent / "_bundled" / name).is_file():
        advice = "The SDK has no Claude Code for this platform. Take `claude` out of `lanes`."
        raise UnavailableError(f"There is no {program}.", advice)
    return [str(program), "auth", *arguments]


def _environment() -> dict[str, str]:
    secrets = secret_variables(os.environ)
    return {name: value for name, value in os.environ.items() if name not in secrets}
