"""What every group of settings shares. A key's docstring is its entry in docs/settings.md."""

import unicodedata
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    ValidatorFunctionWrapHandler,
    field_validator,
)

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


def half_width(text: str) -> str:
    """Without an IME's full-width forms, or the spaces that come along with pasted text."""
    return unicodedata.normalize("NFKC", text).strip()


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _a_switch_is_no_number(cls, given: object, read: ValidatorFunctionWrapHandler) -> object:
        value = read(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("cannot be true or false")
        return value
