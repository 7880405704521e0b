"""The home folder: making it on first start, and reading the settings from it."""

import difflib
import os
import secrets
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from pydantic_settings import SettingsError

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import ConfigError
from bridge.common.files import read_config, shipped, write_private
from bridge.common.invocation import home_folder as home_folder
from bridge.common.phrases import phrased
from bridge.settings.schema import PREFIX, Settings

_FOLLOWED = {"hosts", "probes", "actions", "ops", "kb"}
"""The keys that a running bridge reads again when config.toml changes."""


def load_settings(home: Path | None = None) -> Settings:
    home = home or home_folder()
    _create_defaults(home)
    settings = _validate(home, read_config(home / "config.toml"))
    _write_default_characters(home / "characters.json", settings.language)
    return settings


@contextmanager
def editing_config(home: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Changes `config.toml`, comments kept. A change that would stop start-up is not saved."""
    load_settings(home)
    document = tomlkit.parse(read_config(home / "config.toml"))
    yield document
    _validate(home, document.as_string())
    write_private(home / "config.toml", document.as_string())


def needing_restart(running: Settings, saved: Settings) -> list[str]:
    """The keys whose saved value a bridge with the `running` settings does not use."""
    ignored = _FOLLOWED if saved.port else {*_FOLLOWED, "port"}  # With 0, any port is right.
    return [key for key, value in saved if key not in ignored and value != getattr(running, key)]


def _create_defaults(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (home / "config.toml").exists():
        write_private(home / "config.toml", read_config(Path(__file__).with_name("config.toml")))
    if not (home / "token").exists():
        write_private(home / "token", secrets.token_urlsafe(32))


def _write_default_characters(path: Path, language: str) -> None:
    """Until the owner edits the file, it follows the language."""
    files = {
        "ja": shipped("characters.json"),
        "en": Path(__file__).with_name("characters.en.json"),
    }
    wanted = files.pop(language)
    if not path.exists() or path.read_bytes() in (
        read_config(each).encode() for each in files.values()
    ):
        write_private(path, read_config(wanted))


def _validate(home: Path, config: str) -> Settings:
    path = home / "config.toml"
    try:
        stated = tomllib.loads(config)
        # Checked here because pydantic-settings would take `_env_prefix` or `Port` as its own.
        if unknown := sorted(stated.keys() - (Settings.model_fields.keys() - {"home"})):
            raise phrased(ConfigError, "config.unknown_key", path=path, key=unknown[0])
        _refuse_misspelt_variables()
        given: dict[str, Any] = {"home": home, "token": read_config(home / "token").strip()}
        return Settings(**given | stated).model_copy(update={"home": home})
    except tomllib.TOMLDecodeError as error:
        raise phrased(ConfigError, "config.not_toml", path=path, cause=str(error)) from error
    except SettingsError as error:
        raise phrased(ConfigError, "config.bad_variable", cause=str(error)) from error
    except ValidationError as error:
        extra = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
        # TOML puts a line that is added at the end of the file into the last table.
        for *tables, key in extra:
            if key in Settings.model_fields:
                table = ".".join(map(str, tables))
                raise phrased(
                    ConfigError, "config.misplaced", path=path, table=table, key=key
                ) from error
        problems = describe_invalid(error)
        raise phrased(ConfigError, "config.invalid", path=path, problems=problems) from error


def _refuse_misspelt_variables() -> None:
    # Other programs may use the prefix too, so only a near miss counts as an unknown key.
    for variable in filter(lambda name: name.startswith(PREFIX), os.environ):
        key = variable.removeprefix(PREFIX).partition("__")[0].lower()
        if key not in Settings.model_fields:
            for meant in difflib.get_close_matches(key, Settings.model_fields, 1, 0.75):
                raise phrased(ConfigError, "config.misspelt", variable=variable, meant=meant)
            if key.partition("_")[0] in Settings.model_fields:
                raise phrased(ConfigError, "config.one_underscore", variable=variable)
