"""Writes docs/settings.md from the settings classes: `python -m tests.support.settings_page`."""

import ast
import inspect
import itertools
import json
import typing
from pathlib import Path

from pydantic_core import to_jsonable_python

from bridge.settings import Settings
from bridge.settings.section import Section

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by `python -m tests.support.settings_page`. -->"


def _docstrings(model):
    found = {}
    for base in filter(lambda each: issubclass(each, Section), reversed(model.__mro__)):
        body = ast.parse(inspect.getsource(base)).body[0].body
        for field, after in itertools.pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[field.target.id] = " ".join(after.value.value.split())
    return found


def _section_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


def _default(name, field):
    if field.is_required():
        return "" if name == "token" else "required"
    if field.default_factory or field.default in (None, "", [], {}):
        return ""
    return f"`{json.dumps(to_jsonable_python(field.default), ensure_ascii=False)}`"


def _tables(model, path="", heading="Top level", about=""):
    docs = _docstrings(model)
    rows, inner = [], []
    fields = dict(model.model_fields)
    own_first = [*(name for name in model.__annotations__ if name in fields), *fields]
    for name in dict.fromkeys(own_first):
        field = fields[name]
        if section := _section_in(field.annotation):
            origin = typing.get_origin(field.annotation)
            table = f"{path}{name}{'.NAME' if origin is dict else ''}"
            title = f"`[[{table}]]`" if origin is list else f"`[{table}]`"
            inner += _tables(section, f"{table}.", title, docs.get(name, ""))
        elif path or name != "home":
            meaning = docs[name].replace("|", "\\|")
            rows.append(f"| `{name}` | {_default(name, field)} | {meaning} |")
    table = "\n".join(["| Key | Default | Meaning |", "| --- | --- | --- |", *rows])
    return [f"## {heading}", *filter(None, [about, rows and table]), *inner]


def page():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return "\n\n".join([introduction + MARK, *_tables(Settings)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
