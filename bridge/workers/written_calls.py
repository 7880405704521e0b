"""Tool calls that a model wrote as text, because it or its server has no native ones."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

MAX_CALLS = 16
_MARKER = r"TOOL_CALL\s*[:：]|\[assistant/tool_call\]|<tool_call>"
_ANNOUNCED = re.compile(_MARKER, re.I)
_OPENING = re.compile(
    rf"(?:{_MARKER}|```\w{{0,20}}|\A)[\s:：*]{{0,40}}(?:`{{1,3}}\w{{0,20}}\s{{0,40}})?(?=[{{\[])",
    re.I,
)
_decoder = json.JSONDecoder(strict=False)  # Small models put raw line breaks inside strings.


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Any
    """An object, or the JSON text of one, if the model got it right."""
    id: str = ""


def read_calls(text: str, tools: Collection[str]) -> list[Call]:
    """Only JSON that names one of `tools` is a call, since a report may quote other JSON."""
    calls: list[Call] = []
    position = 0
    for _ in range(4 * MAX_CALLS):
        if not (opening := _OPENING.search(text, position)):
            break
        try:
            value, position = _decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            position = opening.end() + 1
            continue
        found = map(_as_call, value if isinstance(value, list) else [value])
        calls += [call for call in found if call and call.name in tools]
    return calls[:MAX_CALLS]


def announces_call(text: str) -> bool:
    return bool(_ANNOUNCED.search(text))


def _as_call(value: object) -> Call | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict):
        return None
    # `tool` comes first: beside it, `name` is an argument of the tool `probe`.
    naming = next((key for key in ("tool", "tool_name", "name") if key in value), "")
    if not isinstance(name := value.pop(naming, None), str):
        return None
    wrappers = value.keys() & {"arguments", "parameters", "input"} or (
        value.keys() == {"args"} and {"args"}
    )
    return Call(name.rpartition("__")[2].lower(), value[min(wrappers)] if wrappers else value)
