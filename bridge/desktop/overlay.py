"""Adding the overlay to the owner's AITuberKit folder, and the address of its page."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from bridge.common.errors import InputError
from bridge.common.files import expand_home, shipped
from bridge.common.invocation import localize
from bridge.common.keys import Keys
from bridge.common.phrases import phrased
from bridge.settings import Settings
from bridge.settings.address import running_url
from bridge.settings.clients import AvatarSettings
from bridge.settings.home import editing_config

TESTED_COMMIT = "6be82fe707ca21c496fc201b10aa9ed43af4eb15"
TICKET_SECONDS = 300

PAGE = Path("src/pages/bridge.tsx")
MODULES = Path("src/avatar-bridge")
_MARK = b"Added by avatar-bridge"
_REQUIRED_FILES = ("src/pages/index.tsx", "src/features/stores/settings.ts")
_ENV_FILES = (".env", ".env.local", ".env.development*", ".env.production*")
_OVERRIDES = ("CUSTOM_API_URL", "CUSTOM_API_HEADERS", "CUSTOM_API_BODY")
_ASSIGNED = re.compile(r"""^[ \t]*(?:export )?[ \t]*(\w+)[ \t]*=[ \t]*(?!""|'')[^\s#]""", re.M)


def link(settings: Settings, folder: Path, command: Sequence[str] = ()) -> Path:
    """Adds or refreshes the overlay, remembers the folder, and returns its full path."""
    folder = expand_home(folder).resolve()
    if absent := [name for name in _REQUIRED_FILES if not (folder / name).is_file()]:
        raise phrased(InputError, "overlay.not_aituberkit", folder=folder, name=absent[0])
    wanted, ours = _shipped_files(), _our_files(folder)
    if foreign := [name for name in wanted if name not in ours and (folder / name).exists()]:
        raise phrased(InputError, "overlay.foreign", path=folder / foreign[0])
    for name in ours.keys() - wanted.keys():
        (folder / name).unlink()
    for name, content in wanted.items():
        if ours.get(name) != content:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
    with editing_config(settings.home) as config:
        section = config.setdefault("avatar", {})
        section["folder"] = str(folder)
        if command:
            section["command"] = list(command)
    if (previous := settings.avatar.folder) and previous.resolve() != folder:
        _remove_overlay(previous)
    return folder


def unlink(settings: Settings) -> Path | None:
    """Removes the overlay, and returns the folder that it was in."""
    if folder := settings.avatar.folder:
        _remove_overlay(folder)
        with editing_config(settings.home) as config:
            config.get("avatar", {}).pop("folder", None)
    return folder


def overlay_is_current(folder: Path) -> bool:
    return _our_files(folder) == _shipped_files()


def conflicting_variables(folder: Path) -> list[str]:
    """Each `NAME (WHERE)` that AITuberKit would let override the overlay's settings."""
    found = [f"{name} (env)" for name in _OVERRIDES if os.environ.get(name)]
    for path in sorted(path for pattern in _ENV_FILES for path in folder.glob(pattern)):
        assigned = _ASSIGNED.findall(path.read_text(encoding="utf-8-sig", errors="replace"))
        found += [f"{name} ({path})" for name in _OVERRIDES if name in assigned]
    return found


def split_command(line: str) -> list[str]:
    """As a shell would, except that a backslash is kept, since Windows paths are full of them."""
    words = shlex.shlex(line.replace("\u3000", " "), posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        command = list(words)
    except ValueError as error:
        raise phrased(InputError, "overlay.bad_command", cause=error) from error
    if {"&&", "||", ";", "|", "&"} & set(command):
        raise phrased(InputError, "overlay.shell_command")
    return command


def start_command(avatar: AvatarSettings) -> list[str]:
    """The owner's command, bound to loopback, which AITuberKit's own scripts are not."""
    through_npm = Path(avatar.command[0]).stem.lower() == "npm" and "--" not in avatar.command
    separator = ["--"] if through_npm else []
    return [*avatar.command, *separator, "-H", "127.0.0.1", "-p", str(avatar.port)]


def page_url(avatar: AvatarSettings) -> str:
    return f"{avatar.url}/bridge/"


def window_url(settings: Settings, now: float) -> str:
    """It holds a ticket and not the token, since it ends up in the browser's argv."""
    ticket = Keys(settings.token.get_secret_value()).issue("window", now + TICKET_SECONDS)
    # The page keeps this for its notices, since it cannot ask a bridge that is down.
    program = localize("avatar-bridge avatar").removesuffix(" avatar")
    bridge = settings.avatar.bridge_url or running_url(settings.home) or settings.url
    fragment = urlencode({"bridge": bridge, "program": program, "ticket": ticket})
    return f"{page_url(settings.avatar)}#{fragment}"


def _shipped_files() -> dict[Path, bytes]:
    return _our_files(shipped("patches"))


def _our_files(folder: Path) -> dict[Path, bytes]:
    paths = filter(Path.is_file, [folder / PAGE, *(folder / MODULES).glob("*")])
    contents = {path.relative_to(folder): path.read_bytes() for path in paths}
    return {name: content for name, content in contents.items() if _MARK in content[:200]}


def _remove_overlay(folder: Path) -> None:
    for name in _our_files(folder):
        (folder / name).unlink()
    with suppress(OSError):  # It is gone, or the owner keeps something in it.
        (folder / MODULES).rmdir()
