"""`memory …`, `backup` and `restore`. They use the database, so the bridge need not be running."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bridge.common.errors import InputError, NotFoundError, TooLargeError
from bridge.common.phrases import command_text, owner_phrases, phrased, tell
from bridge.common.text import replace_surrogates

if TYPE_CHECKING:
    from bridge.memory.facts.fact import Fact
    from bridge.memory.facts.store import FactStore

app = typer.Typer()
memory = typer.Typer(help="See and change what the avatar remembers.", no_args_is_help=True)
app.add_typer(memory, name="memory")

Words = Annotated[list[str], typer.Argument(metavar="TEXT")]


@contextmanager
def _facts() -> Iterator["FactStore"]:
    from bridge.common.clock import Clock
    from bridge.memory.facts.store import FactStore
    from bridge.settings.home import load_settings
    from bridge.storage.database import FILE_NAME, Database

    settings = load_settings()
    with closing(Database(settings.home / FILE_NAME)) as db:
        yield FactStore(db, Clock(settings.timezone))


def _joined(words: Sequence[str]) -> str:
    return replace_surrogates(" ".join(words))


def _lines(facts: Sequence["Fact"]) -> str:
    return "\n".join(
        f"{fact.id:>5}{'*' if fact.pinned else ' '} {fact.day or fact.kind:<10}  "
        + " ".join(fact.text.split())
        for fact in facts
    )


@memory.command("list")
def list_(
    diary: Annotated[bool, typer.Option("--diary", help="The diary instead.")] = False,
) -> None:
    """List every fact: the pinned (*) first, then the newest."""
    with _facts() as facts:
        print(_lines(facts.diary() if diary else facts.page()) or command_text("memory.empty"))


@memory.command()
def search(words: Words) -> None:
    """Search facts and the diary. By meaning too, if the bridge is running."""
    import asyncio

    from bridge.memory.offline import search_anywhere
    from bridge.settings.home import load_settings

    found, reason = asyncio.run(search_anywhere(load_settings(), _joined(words)))
    if reason:
        typer.echo(command_text(f"memory.words_only.{reason}"), err=True)
    print(_lines(found) or command_text("memory.not_found"))


@memory.command()
def add(
    words: Words,
    kind: Annotated[str, typer.Option(help="Such as health, person or homelab.")] = "",
    pin: Annotated[bool, typer.Option("--pin", help="Keep it in every prompt.")] = False,
) -> None:
    """Remember a fact."""
    import asyncio

    from bridge.memory.facts.fact import KINDS, tidy_kind

    if kind and tidy_kind(kind) not in KINDS:
        raise phrased(InputError, "memory.kind", kind=kind, kinds=", ".join(KINDS))
    with _facts() as facts:
        print(_lines([asyncio.run(facts.add(_joined(words), kind, pinned=pin))]))


@memory.command()
def forget(words: Annotated[list[str], typer.Argument(metavar="ID_OR_TEXT")]) -> None:
    """Erase a memory for good."""
    import asyncio

    named = _joined(words).strip()
    with _facts() as facts:
        meant = facts.get(int(named)) if named.isdecimal() else facts.named_by(named)
        if not meant and (candidates := facts.candidates(named)):
            raise phrased(InputError, "memory.inexact", candidates=_lines(candidates))
        if not meant:
            raise phrased(NotFoundError, "memory.no_match")
        fact = asyncio.run(facts.forget(meant.id))
    tell("memory.forgotten")
    print(_lines([fact]), *fact.touched.lines(owner_phrases()), sep="\n")


@memory.command()
def export(file: Annotated[Path | None, typer.Argument()] = None) -> None:
    """Write facts, their history and the diary as JSON Lines, to FILE or standard output."""
    from bridge.common.files import write_private
    from bridge.memory.facts.import_export import export_lines, is_export

    if file and (file.is_dir() or not file.parent.is_dir()):
        raise phrased(InputError, "file.no_place", path=file)
    if file and file.is_file() and not is_export(file):
        raise phrased(InputError, "file.not_export", path=file)
    with _facts() as facts:
        lines = [f"{line}\n" for line in export_lines(facts)]
    if file is None or str(file) == "-":
        print(*lines, sep="", end="")
    else:
        write_private(file, "".join(lines))
        tell("memory.exported", count=len(lines), path=file)


@memory.command("import")
def import_(file: Annotated[typer.FileBinaryRead, typer.Argument(help="Or - for a pipe.")]) -> None:
    """Add memories from JSON, mem0's export or a list. What is already known is stored once."""
    import asyncio

    from bridge.common.clock import Clock
    from bridge.memory.facts.import_export import MAX_IMPORT_BYTES, read_memories
    from bridge.settings.home import load_settings

    if len(data := file.read(MAX_IMPORT_BYTES + 1)) > MAX_IMPORT_BYTES:
        raise phrased(TooLargeError, "import.large", most=MAX_IMPORT_BYTES // 1024**2)
    imported = read_memories(data, Clock(load_settings().timezone).now())
    with _facts() as facts:
        added = asyncio.run(facts.add_all(imported.facts))
    tell("memory.imported", count=added)
    if known := len(imported.facts) - added:
        tell("memory.known", count=known)
    if imported.left_out:
        fields = ", ".join(f"{it} ({n:,})" for it, n in imported.left_out.items())
        tell("memory.left_out", fields=fields)


@app.command()
def backup(file: Path) -> None:
    """Save all of your data in one file."""
    from bridge.settings.home import home_folder
    from bridge.storage import backup

    backup.backup(home_folder(), file)
    tell("backup.written", path=file)


@app.command()
def restore(file: Path) -> None:
    """Bring back a backup. What it replaces is kept."""
    from bridge.settings.home import home_folder
    from bridge.storage import backup

    kept = backup.restore(home_folder(), file)
    tell("backup.replaced" if kept else "backup.restored", path=file, kept=kept)
