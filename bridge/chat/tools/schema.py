"""A tool's description and argument schema: shortened for the prompt, and checked against."""

import json
import re
from dataclasses import dataclass
from typing import Any

from bridge.common.errors import InputError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.common.text import INVISIBLE, half_width, replace_surrogates
from bridge.speech import defang

MAX_DESCRIPTION_CHARS = 300
MAX_NOTE_CHARS = 120
MAX_SIGNATURE_CHARS = 1_200
MAX_ITEMS = 30
MAX_DEPTH = 3

_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_NO_MARKUP = str.maketrans("<>[]`", "()()'")
# With one of these, `properties` is not the whole list of arguments.
_OPEN_ENDED = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"}


@dataclass(frozen=True, slots=True)
class Tool:
    """As its server describes it."""

    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool


def inert_line(text: object, limit: int) -> str:
    """A server's text, unable to pass for a tag, a card or another line of the prompt."""
    words = half_width(str(text)[: 4 * limit]).split()
    line = defang(_INVISIBLE.sub("", " ".join(words))).translate(_NO_MARKUP)
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def describe(tool: Tool) -> str:
    """Its arguments as in TypeScript, which takes a fraction of JSON Schema's tokens."""
    signature = _type(tool.schema | {"type": "object"}, tool.schema, MAX_DEPTH)
    if len(signature) > MAX_SIGNATURE_CHARS:
        signature = _type(tool.schema, tool.schema, MAX_DEPTH, notes=False)[:MAX_SIGNATURE_CHARS]
    return f"{signature} {inert_line(tool.description, MAX_DESCRIPTION_CHARS)}".strip()


def _type(schema: Any, root: dict[str, Any], depth: int, *, notes: bool = True) -> str:
    def inner(part: Any) -> str:
        return _type(part, root, depth - 1, notes=notes)[:MAX_SIGNATURE_CHARS]

    match schema:
        case {"enum": [*values]}:
            shown = [json.dumps(value, ensure_ascii=False) for value in values[:MAX_ITEMS]]
            more = ["…"] * (len(values) > MAX_ITEMS)
            return "|".join([*(inert_line(value, MAX_NOTE_CHARS) for value in shown), *more])
        case {"$ref": str(path)} if depth > 0:
            target: Any = root
            for key in path.split("/")[1:]:
                target = target.get(key) if isinstance(target, dict) else None
            return inner(target)
        case {"anyOf": [*options]} | {"oneOf": [*options]} if depth > 0:
            return "|".join(dict.fromkeys(map(inner, options[:MAX_ITEMS])))
        case {"items": items} if depth > 0:
            return f"({inner(items)})[]"
        case {"properties": dict(properties)} if depth > 0:
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            fields = []
            for name, field in list(properties.items())[:MAX_ITEMS]:
                optional = "" if name in required else "?"
                note = notes and isinstance(field, dict) and field.get("description")
                comment = f" /* {inert_line(note, MAX_NOTE_CHARS)} */" if note else ""
                fields.append(f'"{inert_line(name, 64)}"{optional}: {inner(field)}{comment}')
            return f"{{{', '.join(fields)}}}"
        case {"type": str(kind), "format": str(form)}:
            return inert_line(f"{kind}({form})", 40)
        case {"type": [*kinds]}:
            return inert_line("|".join(map(str, kinds)), 40)
        case {"type": kind}:
            return inert_line(kind, 40)
    return "any"


def read_arguments(text: str, name: str, say: Phrases) -> dict[str, Any]:
    try:
        arguments = json.loads(text or "{}", strict=False)
        json.dumps(arguments, allow_nan=False)  # Python reads NaN and 1e999, and JSON has neither.
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError(say("tools.bad_arguments", tool=name), say("tools.not_json"))
    return replace_surrogates(arguments)


def write_arguments(arguments: dict[str, Any]) -> str:
    """With invisible characters escaped, so that a card shows all that would be sent."""
    text = json.dumps(arguments, ensure_ascii=False)
    return _INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1], text)


def check_arguments(tool: Tool, arguments: dict[str, Any], name: str, say: Phrases) -> None:
    """It blocks. The error's advice may quote the schema."""
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import best_match
    from referencing import Registry

    schema = tool.schema
    if not _OPEN_ENDED & schema.keys():
        # A server would ignore a misspelt filter, and act on more than was meant.
        schema = schema | {"additionalProperties": False}
    try:
        validator = validators.validator_for(schema, default=Draft202012Validator)
        # With an empty registry, a `$ref` to an address is not fetched.
        error = best_match(validator(schema, registry=Registry()).iter_errors(arguments))
    except Exception as cause:  # jsonschema raises all kinds of error for a malformed schema.
        raise UnavailableError(say("tools.bad_schema", tool=name)) from cause
    if error:
        why = inert_line(f"{error.json_path}: {error.message}", MAX_DESCRIPTION_CHARS)
        raise InputError(say("tools.bad_arguments", tool=name), why)
