"""HTML 3.2 out and forms in, both in Shift_JIS as Windows has it."""

import html
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from starlette.responses import Response

from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.speech import FencedBlock

if TYPE_CHECKING:
    from jinja2 import Environment

ENCODING = "cp932"

_HEADERS = {
    "content-type": "text/html; charset=Shift_JIS",
    "cache-control": "no-store",
    "pragma": "no-cache",
    "content-security-policy": (
        "default-src 'none'; img-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
}
# How a browser sends a character that Shift_JIS lacks.
_REFERENCE = re.compile(r"&#[0-9]{3,7};")


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader

    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, auto_reload=False)
    templates.tests["block"] = lambda part: isinstance(part, FencedBlock)
    return templates


def page(phrases: Phrases, template: str, status: int = 200, **fields: Any) -> Response:
    def say(key: str, **values: object) -> str:
        return phrases(f"clients.retro.{key}", **values)

    text = _templates().get_template(template).render(say=say, **fields)
    return Response(text.encode(ENCODING, "xmlcharrefreplace"), status, _HEADERS)


def read_form(body: bytes, phrases: Phrases) -> dict[str, str]:
    try:
        fields = parse_qsl(body.decode("ascii"), True, encoding=ENCODING, errors="strict")
    except UnicodeDecodeError as error:
        raise InputError(phrases("clients.retro.not_shift_jis")) from error
    return {name: _REFERENCE.sub(lambda it: html.unescape(it[0]), value) for name, value in fields}
