"""Naming the mistake in what a person wrote, where pydantic and json say only what they expected.

Each function returns an error to raise, or to put in a field of another. See `phrased`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bridge.common.errors import InputError, InvalidValueError
from bridge.common.phrases import Phrases, phrased, templates

MAX_PROBLEMS = 10
# Each is tried on the last character before the place of the error, and what follows it.
_JSON_MISTAKES = {
    r"(?s).(//|/\*|#)": "comment",
    r",[\]}]|.,\s*[\]}]": "trailing_comma",
    r".'": "single_quotes",
    r".[“”‘’＂「」，、：｛｝［］\u3000]": "full_width",
    r".(True|False|None)\b": "python",
    r".\Z": "unfinished",
}
_JSON_MESSAGES = {
    "Invalid \\": "backslash",
    "Invalid control": "control",
    "Unterminated": "quote",
    "Expecting ','": "comma",
    "Expecting property": "key",
}


def describe_bad_json(error: json.JSONDecodeError) -> InputError:
    before = error.doc[: error.pos].rstrip()
    near = (before[-1:] or " ") + error.doc[error.pos : error.pos + 200]
    keys = [key for pattern, key in _JSON_MISTAKES.items() if re.match(pattern, near)]
    keys += [key for start, key in _JSON_MESSAGES.items() if error.msg.startswith(start)]
    cause = phrased(InputError, f"json.{keys[0]}") if keys else error.msg
    return phrased(InputError, "json.at", cause=cause, line=error.lineno, column=error.colno)


def describe_invalid(error: ValidationError) -> InputError:
    """Each problem with the name of its key. Values are left out, since they may be secrets."""
    problems = error.errors(include_url=False, include_input=False)[:MAX_PROBLEMS]

    def listed(say: Phrases) -> str:
        return "; ".join(
            ": ".join(filter(None, [".".join(map(str, each["loc"])), _cause(say, each)]))
            for each in problems
        )

    return phrased(InputError, "pydantic.problems", listed=listed)


def _cause(say: Phrases, problem: Mapping[str, Any]) -> str:
    context = problem.get("ctx", {})
    if isinstance(own := context.get("error"), InvalidValueError):
        return str(say.error(own))
    if "expected" in context:  # pydantic joins the last of the choices with "or".
        context = context | {"expected": context["expected"].replace("' or '", "', '")}
    # `int` stands for `int_type`, `int_parsing` and so on.
    for name in problem["type"], problem["type"].partition("_")[0]:
        if (key := f"errors.pydantic.{name}") in templates(say.language):
            return say(key, **context)
    return str(problem["msg"]).removeprefix("Value error, ")
