"""`avatar-bridge setup`: each step is skipped once it is done, so it can be run again and again."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bridge.common.errors import BridgeError
from bridge.common.files import expand_home
from bridge.common.phrases import command_text, owner_phrases, tell
from bridge.desktop import lifecycle, overlay
from bridge.desktop.programs import ENGINE_VERSION, engine_executable
from bridge.desktop.systemd import UNITS, installed_unit, unit_path
from bridge.install import questions
from bridge.install.autostart import remove_unit, shortcut_paths, write_shortcut
from bridge.install.doctor.home import check_model
from bridge.install.engine import install_engine, pinned_release
from bridge.memory.index.embedding import FOLDER as MODELS
from bridge.memory.index.embedding import prepare_model
from bridge.settings import Settings
from bridge.settings.address import is_listening
from bridge.settings.home import load_settings


@dataclass(frozen=True)
class Choices:
    aituberkit: Path | None = None
    server: bool = False
    """No avatar on this machine: no voice engine, overlay or shortcuts."""
    ask: bool | None = None
    """By default the questions are asked once, and only in a terminal."""
    engine_release: tuple[str, str] | None = None


@dataclass(frozen=True)
class SetupStep:
    title: str
    do: Callable[[], object]
    done: bool = False


def run_steps(steps: Iterator[SetupStep], *, dry_run: bool) -> bool:
    """A step that fails does not stop the others. Returns whether all succeeded."""
    succeeded = True
    for step in steps:
        if step.done or dry_run:
            tell("setup.done" if step.done else "setup.would", step=step.title)
            continue
        tell("setup.doing", step=step.title)
        try:
            step.do()
        except (BridgeError, OSError) as error:
            explained = owner_phrases().explain(error)
            print(command_text("setup.failed", explained=explained), file=sys.stderr)
            succeeded = False
    return succeeded


def setup_steps(home: Path, choices: Choices) -> Iterator[SetupStep]:
    """Lazy, since a step depends on what the ones before it did."""
    yield SetupStep(
        _title("home", path=home), partial(load_settings, home), (home / "token").exists()
    )
    settings = _settings(home)
    asking = sys.stdin.isatty() if choices.ask is None else choices.ask
    if not (settings.memory.words_only or settings.avatar.bridge_url):
        done = (home / MODELS).exists() and check_model(settings).level == "ok"
        yield SetupStep(_title("model"), partial(prepare_model, settings), done)
    if not choices.server:
        yield from _voice_engine(settings, choices)
        yield from _overlay(settings, choices, asking)
    if asking and not settings.avatar.bridge_url:  # Those are the other machine's to answer.
        asked = not choices.ask and (home / "asked").exists()
        yield SetupStep(_title("questions"), partial(_ask, home, choices), asked)


def uninstall_steps(home: Path) -> Iterator[SetupStep]:
    """All that was installed. Settings, characters, memories and history stay."""
    yield SetupStep(_title("stop"), partial(lifecycle.stop, home))
    for kind in filter(lambda kind: installed_unit(kind, home), UNITS):
        yield SetupStep(_title("remove", path=unit_path(kind)), partial(remove_unit, kind, home))
    for path in filter(Path.exists, shortcut_paths()):
        yield SetupStep(_title("remove", path=path), path.unlink)
    for folder in filter(Path.exists, [home / "engine", home / MODELS]):
        yield SetupStep(_title("remove", path=folder), partial(shutil.rmtree, folder))
    if (settings := _settings(home)).avatar.folder:
        yield SetupStep(
            _title("unlink", path=settings.avatar.folder), partial(overlay.unlink, settings)
        )


def _title(key: str, **fields: object) -> str:
    return command_text(f"setup.step.{key}", **fields)


def _settings(home: Path) -> Settings:
    """A dry run must not make the home, which loading its settings would."""
    if (home / "config.toml").exists():
        return load_settings(home)
    return Settings(home=home, token="none")


def _voice_engine(settings: Settings, choices: Choices) -> Iterator[SetupStep]:
    avatar, home = settings.avatar, settings.home
    installed = engine_executable(home).exists()
    if not installed and (
        avatar.engine_command
        or not avatar.aivis_speech_url
        or is_listening(avatar.aivis_speech_url)
    ):
        tell("setup.own_engine")
        return
    yield SetupStep(
        _title("engine", version=ENGINE_VERSION),
        lambda: install_engine(home, *choices.engine_release or pinned_release()),
        installed,
    )


def _overlay(settings: Settings, choices: Choices, asking: bool) -> Iterator[SetupStep]:
    home, linked = settings.home, settings.avatar.folder
    folder = expand_home(choices.aituberkit).resolve() if choices.aituberkit else linked
    if folder:
        done = folder == linked and overlay.overlay_is_current(folder)
        yield SetupStep(_title("link", path=folder), partial(overlay.link, settings, folder), done)
    elif asking:
        yield SetupStep(_title("folder"), partial(_ask_for_folder, settings))
    if not (folder or _settings(home).avatar.folder):
        tell("setup.no_aituberkit")
        return
    for path in shortcut_paths():
        yield SetupStep(
            _title("shortcut", path=path), partial(write_shortcut, path, home), path.exists()
        )


def _ask_for_folder(settings: Settings) -> None:
    question = command_text("ask.folder")
    questions.ask(question, lambda answer: overlay.link(settings, questions.typed_path(answer)))


def _ask(home: Path, choices: Choices) -> None:
    questions.ask_all(home, avatar=not choices.server)
    (home / "asked").touch()
