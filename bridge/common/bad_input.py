"""Naming the mistake in JSON that a person wrote, where the parser only says what it expected."""

import json
import re

# Each is tried on the last character before the place of the error, and what follows it.
_MISTAKES = {
    r"(?s).(//|/\*|#)": "a comment, which JSON does not allow",
    r",[\]}]|.,\s*[\]}]": "a trailing comma before the closing bracket",
    r".'": "single quotes, where JSON needs double quotes",
    r".[“”‘’＂「」，、：｛｝［］\u3000]": "a full-width or curly mark, or a full-width space",
    r".(True|False|None)\b": "Python's spelling of true, false or null",
    r".\Z": "the text ends before its brackets are closed",
}
_BY_MESSAGE = {
    "Invalid \\": "a single backslash, which must be written twice, as in C:\\\\Users",
    "Invalid control": "a line break or tab inside quotes, or a missing closing quote",
    "Unterminated": "a missing closing quote",
    "Expecting ','": "a missing comma or closing bracket",
    "Expecting property": "a key without double quotes",
}


def describe_bad_json(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()
    near = (before[-1:] or " ") + error.doc[error.pos : error.pos + 200]
    causes = [cause for pattern, cause in _MISTAKES.items() if re.match(pattern, near)]
    causes += [cause for start, cause in _BY_MESSAGE.items() if error.msg.startswith(start)]
    return f"{next(iter(causes), error.msg)} (line {error.lineno}, column {error.colno})"
