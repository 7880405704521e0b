"""What every group of settings shares. A key's docstring is its entry in docs/settings.md."""

from pathlib import Path
from typing import Annotated

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SecretStr,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from bridge.common.errors import InvalidValueError
from bridge.common.files import expand_home
from bridge.common.phrases import phrased


def _user_path(given: object) -> object:
    if not isinstance(given, str | Path):
        return given
    if not (text := str(given).strip()):  # It would mean whichever folder the bridge started in.
        raise phrased(InvalidValueError, "value.empty")
    try:
        return expand_home(text)
    except RuntimeError as error:
        raise phrased(InvalidValueError, "value.user") from error


UserPath = Annotated[Path, BeforeValidator(_user_path)]


def header_safe(secret: SecretStr) -> SecretStr:
    if not all("!" <= letter <= "~" for letter in secret.get_secret_value()):
        raise phrased(InvalidValueError, "value.secret")
    return secret


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _reject_bool_as_number(cls, given: object, read: ValidatorFunctionWrapHandler) -> object:
        value = read(given)
        pairs = [(given, value)]
        if isinstance(given, dict) and isinstance(value, dict):
            pairs = [(each, value.get(key)) for key, each in given.items()]
        if any(isinstance(before, bool) and not isinstance(after, bool) for before, after in pairs):
            raise phrased(InvalidValueError, "value.not_bool")
        return value
