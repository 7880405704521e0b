"""The `avatar-bridge` command. A command imports what it needs itself, so that help is quick."""

import io
import sys

import typer

from bridge.cli import avatar, chat, memory, serve, servers, setup, tools
from bridge.common.errors import BridgeError
from bridge.common.phrases import command_text, owner_phrases
from bridge.common.text import half_width

app = typer.Typer(
    help="A desktop avatar that looks after your home servers.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"token_normalize_func": half_width},
    pretty_exceptions_enable=False,
)
for module in (serve, chat, setup, avatar, servers, tools, memory):
    app.add_typer(module.app)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows pipe is otherwise cp932 or cp1252.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="avatar-bridge")
    except (BridgeError, OSError) as error:
        sys.exit(command_text("error", explained=owner_phrases().explain(error)))
