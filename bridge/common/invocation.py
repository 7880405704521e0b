"""How this copy is run: by itself, and by an owner whose advice must name a command that works.

It imports nothing that is compiled, which `upgrade` relies on.
"""

import filecmp
import os
import re
import shlex
import shutil
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

NAME = "avatar-bridge"
DEFAULT_HOME = "~/.avatar-bridge"
# A shortcut starts pythonw.exe, whose children would each open a console of their own.
_PYTHON = re.sub(r"pythonw(?=[^/\\]*\Z)", "python", sys.executable)

# `worker` is always run on another machine. A name that ends a path has been localized already.
_COMMAND_OR_HOME = re.compile(
    rf"(?<![\w/\\.-]){NAME}(?= (?!worker)[a-z])|{re.escape(DEFAULT_HOME)}(?![\w-])", re.ASCII
)
_EXTRA = re.compile(rf"pip install {NAME}\[(\w+)\]")
_CONFIG = re.compile(r"(?<![\w/\\.-])config\.toml\b", re.ASCII)


def home_folder() -> Path:
    return Path(os.environ.get("BRIDGE_HOME") or DEFAULT_HOME).expanduser().absolute()


def own_command(*arguments: str) -> list[str]:
    # -P keeps a folder named `bridge` in the working directory from being taken for the package.
    return [_PYTHON, "-P", "-m", "bridge", *arguments]


def localize(text: str) -> str:
    """Rewrites `avatar-bridge COMMAND`, installing an extra, and the default home for this copy."""
    if NAME not in text:
        return text
    text = _EXTRA.sub(lambda match: _install_command(match[1]), text)
    return _COMMAND_OR_HOME.sub(
        lambda match: _command() if match[0] == NAME else str(home_folder()), text
    )


def localize_advice(text: str) -> str:
    """Advice is never spoken, so it can also give the whole path of the config file."""
    return _CONFIG.sub(lambda _: str(home_folder() / "config.toml"), localize(text))


def program() -> str:
    """What to type in a POSIX shell, or in PowerShell on Windows, to run this copy."""
    return _program(os.environ.get("PATH", ""))


@cache
def _program(search_path: str) -> str:
    script = Path(sysconfig.get_path("scripts"), NAME + ".exe" * (sys.platform == "win32"))
    if not script.is_file():
        return f"{_executable(_PYTHON)} -P -m bridge"
    # By content, since on Windows uv puts a copy of the launcher on PATH and not a link.
    found = shutil.which(NAME, path=search_path)
    return NAME if found and filecmp.cmp(found, script) else _executable(str(script))


def _command() -> str:
    home = home_folder()
    if home == Path(DEFAULT_HOME).expanduser():
        return program()
    # The full path, even if it is on PATH, so that localizing twice adds the variable only once.
    named = program() if program() != NAME else _executable(shutil.which(NAME) or NAME)
    if sys.platform == "win32":
        return f"$env:BRIDGE_HOME={_powershell_string(str(home))}; {named}"
    return f"BRIDGE_HOME={shlex.quote(str(home))} {named}"


@cache
def _install_command(extra: str) -> str:
    """It names the extra's libraries, so that nothing is fetched under the project's name."""
    from importlib.metadata import requires

    parts = (each.partition(";") for each in requires(NAME) or ())
    libraries = " ".join(_quote(it.strip()) for it, _, marker in parts if extra in marker)
    if find_spec("pip"):
        return f"{_executable(_PYTHON)} -m pip install {libraries}"
    return f"uv pip install --python {_quote(_PYTHON)} {libraries}"


def _quote(word: str) -> str:
    return _powershell_string(word) if sys.platform == "win32" else shlex.quote(word)


def _executable(path: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(path)
    return path if re.fullmatch(r"[\w:\\.-]+", path) else f"& {_powershell_string(path)}"


def _powershell_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
