"""What the first run asks. Enter skips a question, and a wrong answer is asked for again."""

import asyncio
import getpass
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bridge.common.errors import BridgeError, InputError, UnavailableError
from bridge.common.phrases import command_text, owner_phrases, phrased, tell
from bridge.common.text import fold
from bridge.desktop import lifecycle
from bridge.desktop.character_files import change_character, is_vrm, named_file
from bridge.desktop.engine import ask_engine
from bridge.desktop.programs import engine_program
from bridge.install.doctor.lanes import check_login, log_in, try_lanes
from bridge.settings.characters import Character, read_characters
from bridge.settings.home import editing_config, load_settings

ENGINE_SECONDS = 1800
"""On its first start the engine downloads about 900 MB."""

_MODEL_SOURCE = re.compile(r'https?://.*|.*\.aivmx"?|[0-9a-f-]{36}', re.IGNORECASE)


def ask(question: str, handle: Callable[[str], object], *, secret: bool = False) -> None:
    read = getpass.getpass if secret and sys.stdin.isatty() else input
    while answer := read(f"{question}: ").strip():
        try:
            handle(answer)
            return
        except BridgeError as error:
            print(owner_phrases().explain(error))


def ask_all(home: Path, *, avatar: bool) -> None:
    settings = load_settings(home)
    if "claude" in settings.lanes and check_login(settings).level != "ok":
        ask(command_text("ask.login"), _log_in)
    if not settings.location:
        ask(command_text("ask.location"), partial(_set_location, home))
    if not (settings.gemini.api_key or settings.local.model):
        ask(command_text("ask.fallback"), partial(_fallback, home))
    for character in read_characters(home / "characters.json") if avatar else []:
        ask(command_text("ask.vrm", name=character.name), partial(_set_vrm, home, character))
        voice = command_text("ask.voice", name=character.name)
        ask(voice, partial(_set_voice, home, character))


def _log_in(answer: str) -> None:
    if fold(answer) in ("y", "yes", "はい") and log_in():
        raise phrased(UnavailableError, "answer.login")


def _set_location(home: Path, location: str) -> None:
    with editing_config(home) as config:
        config["location"] = location


def _fallback(home: Path, answer: str) -> None:
    if (lane := fold(answer)) == "gemini":
        save = partial(_save_lane, home, lane, "api_key")
        ask(command_text("ask.api_key"), save, secret=True)
    elif lane == "local":
        usual = load_settings(home).local.base_url
        url = input(command_text("ask.address", usual=usual) + ": ").strip() or usual
        ask(command_text("ask.model"), partial(_save_lane, home, lane, "model", base_url=url))
    else:
        raise phrased(InputError, "answer.fallback")


def _save_lane(home: Path, lane: str, key: str, answer: str, **more: str) -> None:
    """It is kept even if it fails, since the cause may be a server that is not started yet."""
    with editing_config(home) as config:
        config.setdefault(lane, {}).update({key: answer, **more})
        if lane not in (lanes := load_settings(home).lanes):
            config["lanes"] = [*lanes, lane]
    for finding in asyncio.run(try_lanes(load_settings(home), [lane]))[lane]:
        if finding.level != "ok":
            raise phrased(UnavailableError, "answer.lane", finding=finding)
        print(finding)


def _set_vrm(home: Path, character: Character, answer: str) -> None:
    if not is_vrm(path := typed_path(answer)):
        raise phrased(InputError, "file.not_vrm", path=path)
    change_character(home, character, vrm=str(path))


def _set_voice(home: Path, character: Character, answer: str) -> None:
    settings, kind = load_settings(home), "aivis_speech"
    if (engine := engine_program(settings)) and not engine.is_up:
        tell("ask.starting_engine")
        engine.pid_file.terminate()
        lifecycle.launch(engine, lambda: engine.is_up, ENGINE_SECONDS)
    if _MODEL_SOURCE.fullmatch(answer):
        if not (added := ask_engine(settings, kind, lambda it: it.install(answer))):
            raise phrased(InputError, "answer.installed")
        style = added[0]
    else:
        style = ask_engine(settings, kind, lambda it: it.resolve(answer))
    change_character(home, character, voice={"engine": kind, "speaker": str(style.id)})
    tell("avatar.voice", name=character.name, style=style)


def typed_path(answer: str) -> Path:
    """A terminal puts single quotes round a file that is dropped on it."""
    return named_file(answer.strip("'"), Path.cwd()).resolve()
