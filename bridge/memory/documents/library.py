"""The knowledge base: the owner's documents, indexed as they change.

A scan compares the folders with the table `documents`. A file event starts one. So do a timer and
each search, since network mounts send no events and an absent folder cannot be watched.
"""

import asyncio
import json
import logging
import os
import sqlite3
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from bridge.common.background import WorkerThread
from bridge.common.errors import ConfigError
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Job, Scheduler
from bridge.memory.documents.discovery import (
    AWAY,
    MAX_FILES,
    SECRET,
    UNSUPPORTED,
    DocumentFile,
    find_documents,
    folders_away,
    watch_folders,
)
from bridge.memory.documents.problems import UnreadableError, explain, problem_of
from bridge.memory.documents.reader import (
    Chunk,
    is_quick_to_read,
    read_in_subprocess,
    read_passages,
)
from bridge.memory.index.hybrid import HybridIndex
from bridge.memory.index.ranking import PASSAGES
from bridge.memory.index.words import terms_in
from bridge.settings import Settings
from bridge.settings.home import load_settings
from bridge.storage.database import Database

log = logging.getLogger(__name__)

MAX_RESULTS = 5
SCAN_SECONDS = 60
_SCAN_WAIT_SECONDS = 2
_FEW_FILES = 50
_BATCH_SIZE = 50
_CONFIG_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Passage:
    source: str
    """The file and the heading."""
    text: str

    def __str__(self) -> str:
        return f"[{self.source}]\n{self.text}"


def skipped_documents(db: Database, say: Phrases) -> list[tuple[str, str]]:
    """The name of each file or folder that is not read, and why. Failures come first."""
    sql = "SELECT name, problem FROM documents WHERE problem IS NOT NULL"
    rows = db.read(f"{sql} ORDER BY stamp = ?, stamp = ?, name", UNSUPPORTED, SECRET)
    return [(name, explain(problem, say)) for name, problem in rows]


class DocumentLibrary:
    def __init__(self, settings: Settings, db: Database, scheduler: Scheduler) -> None:
        self._settings = settings
        self._db = db
        self._say = Phrases(settings.language)
        self.paths = settings.kb.paths
        """Follows `kb.paths` as config.toml is edited."""
        self._config = settings.home / "config.toml"
        self._config_read_at = self._config_edited_at()
        self._config_is_broken = False
        scheduler.every(_CONFIG_SECONDS, self._follow_config)
        self._background = scheduler.background
        self._thread = WorkerThread("documents")
        self._scan_job: Job = scheduler.every(SCAN_SECONDS, self._scan)
        self._watcher: asyncio.Task[None] | None = None
        self._watched: dict[str, str] = {}
        self._waiters: list[asyncio.Event] = []
        """One for each search that waits for the next scan."""
        self._scanned = False
        self._unread = 0
        self.index = HybridIndex(settings, db, "passages")

    @property
    def all_read(self) -> bool:
        return self._scanned and not self._unread

    def count(self) -> int:
        return int(self._db.read("SELECT count(*) FROM documents WHERE problem IS NULL")[0][0])

    def skipped(self) -> list[tuple[str, str]]:
        return skipped_documents(self._db, self._say)

    def away(self) -> list[str]:
        """The folders that are out of reach. What was read from them can still be found."""
        sql = "SELECT name FROM documents WHERE problem IS NOT NULL AND stamp = ? ORDER BY name"
        return [name for (name,) in self._db.read(sql, AWAY)]

    async def search(self, query: str, limit: int = MAX_RESULTS) -> list[Passage]:
        if not self.paths:
            return []
        await self._catch_up()
        rows = self._db.read(
            "SELECT name, heading, text FROM json_each(?) AS ranked"
            " JOIN passages ON passages.id = ranked.value"
            " JOIN documents ON documents.path = passages.path"
            " ORDER BY ranked.key LIMIT ?",
            json.dumps(await self.index.search(query, PASSAGES)),
            limit,
        )
        return [Passage(" > ".join(filter(None, row[:2])), row["text"]) for row in rows]

    async def aclose(self) -> None:
        await self._thread.aclose()
        await self.index.aclose()

    def _config_edited_at(self) -> int | None:
        return self._config.stat().st_mtime_ns if self._config.exists() else None

    async def _follow_config(self) -> None:
        if (edited_at := self._config_edited_at()) in (None, self._config_read_at):
            return
        try:
            self.paths = (await asyncio.to_thread(load_settings, self._settings.home)).kb.paths
            self._config_is_broken = False
        except ConfigError as error:
            log.warning("kb.paths stays as it was: %s", error)
            self._config_is_broken = True
        self._config_read_at = edited_at
        self._scan_job.wake()

    async def _catch_up(self) -> None:
        """Waits briefly for a scan, unless many files are still to be read."""
        if self._unread <= _FEW_FILES:
            self._waiters.append(done := asyncio.Event())
            self._scan_job.wake()
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), _SCAN_WAIT_SECONDS)
            await self.index.catch_up()

    async def _scan(self) -> None:
        waiters, self._waiters = self._waiters, []
        try:
            await self._index_changed_files(waiters)
        finally:
            self._scanned, self._unread = True, 0
            _release(waiters)

    async def _index_changed_files(self, waiters: list[asyncio.Event]) -> None:
        identities: dict[str, str] = {}
        found = await self._find(identities)
        self._watch(identities)
        known = await self._thread.run(self._stamps)
        away = await self._update_folders(known, found, identities)
        outermost = [it for it in away if away.isdisjoint(map(str, Path(it).parents))]
        found |= {folder: DocumentFile(folder, folder, AWAY, AWAY) for folder in outermost}
        kept = tuple(folder + os.sep for folder in away)
        for path in known.keys() - found.keys():
            if known[path] == AWAY or not path.startswith(kept):
                await self._delete_in_batches(path)
                await self._db.write("DELETE FROM documents WHERE path = ?", path)
        due = [it for it in found.values() if not it.stamp or known.get(it.path) != it.stamp]
        self._unread = sum(not file.problem for file in due)
        if self._unread > _FEW_FILES:
            _release([*waiters, *self._waiters])
        for file in due:
            await self._index_file(file)
            self._unread -= not file.problem
            self.index.apply_changes()
        self.index.apply_changes()

    def _watch(self, identities: dict[str, str]) -> None:
        """Starts the watcher afresh whenever a folder has been added, removed or remounted."""
        folders = {folder: identity for folder, identity in identities.items() if identity}
        if folders == self._watched:
            return
        if self._watcher:
            self._watcher.cancel()
        self._watched = folders
        if folders:
            self._watcher = self._background.spawn(watch_folders(folders, self._scan_job.wake))

    async def _update_folders(
        self, known: dict[str, str], found: dict[str, DocumentFile], now: dict[str, str]
    ) -> set[str]:
        """Returns the folders that are away, and records the identity of the others."""
        rows = await self._thread.run(self._db.read, "SELECT path, identity FROM document_folders")
        before = {row["path"]: row["identity"] for row in rows}
        missing = known.keys() - found.keys()
        away = await self._thread.run(folders_away, missing, found.values(), before, now)
        # The subfolders of one that is away are kept, to be recognised when it returns.
        identities = (before if away else {}) | {it: now[it] for it in now.keys() - away}

        def store(connection: sqlite3.Connection) -> None:
            connection.execute("DELETE FROM document_folders")
            connection.executemany("INSERT INTO document_folders VALUES (?, ?)", identities.items())

        if identities != before:
            await self._db.transact(store)
        return away

    def _stamps(self) -> dict[str, str]:
        sql = "SELECT json_group_object(path, stamp) FROM documents"
        return dict(json.loads(self._db.read(sql)[0][0]))

    async def _find(self, identities: dict[str, str]) -> dict[str, DocumentFile]:
        found: dict[str, DocumentFile] = {}
        if self._config_is_broken:
            found[str(self._config)] = DocumentFile(str(self._config), "config.toml", "", "config")
        for root in self.paths:
            batches = find_documents(self._settings.home / root, identities)
            while (batch := await self._thread.run(next, batches, None)) is not None:
                found |= {file.path: file for file in batch}
                if len(found) > MAX_FILES:
                    problem = f"files {MAX_FILES:,}"
                    return found | {str(root): DocumentFile(str(root), str(root), "", problem)}
        return found

    async def _index_file(self, file: DocumentFile) -> None:
        if file.problem:
            return await self._skip(file, file.problem, file.stamp)
        title = Path(file.name).with_suffix("")
        batch: list[tuple[Chunk, str]] = []
        first = True
        try:
            async with aclosing(self._read_chunks(Path(file.path))) as chunks:
                async for chunk in chunks:
                    searchable = f"{title} {chunk.heading} {chunk.text}"
                    batch.append((chunk, await self._thread.run(terms_in, searchable)))
                    if len(batch) == _BATCH_SIZE:
                        await self._store(file, batch, first=first, stamp="")
                        batch, first = [], False
        except UnreadableError as error:
            await self._skip(file, str(error), file.stamp)
        except FileNotFoundError:  # The next scan tells whether it was deleted or unmounted.
            log.info("%s went away during a scan.", file.path)
        except OSError as error:  # It may only be open in an editor, so it is tried again.
            await self._skip(file, problem_of(error), "")
        else:
            await self._store(file, batch, first=first, stamp=file.stamp)

    async def _read_chunks(self, path: Path) -> AsyncGenerator[Chunk, None]:
        if (short := await self._thread.run(_read_if_short, path)) is not None:
            for chunk in short:
                yield chunk
            return
        async with aclosing(read_in_subprocess(path)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _delete_in_batches(self, path: str) -> None:
        """Deletes all but one batch of passages, in batches, so that a turn's write never waits."""
        db = self._db
        surplus = "SELECT id FROM passages WHERE path = ?1 LIMIT ?2 OFFSET ?2"
        while db.one(surplus, path, _BATCH_SIZE):
            await asyncio.gather(
                db.write("UPDATE documents SET stamp = '' WHERE path = ?", path),
                db.write(f"DELETE FROM passages WHERE id IN ({surplus})", path, _BATCH_SIZE),
            )

    async def _skip(self, file: DocumentFile, problem: str, stamp: str) -> None:
        row = self._db.one("SELECT problem, stamp FROM documents WHERE path = ?", file.path)
        if row is None or tuple(row) != (problem, stamp):
            log.warning("Skipped %s: %s", file.path, explain(problem, Phrases("en")))
            await self._store(file, [], first=True, stamp=stamp, problem=problem)

    async def _store(
        self,
        file: DocumentFile,
        batch: list[tuple[Chunk, str]],
        *,
        first: bool,
        stamp: str,
        problem: str | None = None,
    ) -> None:
        """The stamp is written with the last batch, so a file that was cut short is read again."""

        def store(connection: sqlite3.Connection) -> None:
            if first:
                connection.execute("DELETE FROM documents WHERE path = ?", (file.path,))
            connection.execute(
                "INSERT INTO documents VALUES (?, ?, ?, ?)"
                " ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp",
                (file.path, file.name, stamp, problem),
            )
            for chunk, terms in batch:
                sql = "INSERT INTO passages (path, heading, text) VALUES (?, ?, ?)"
                row = connection.execute(sql, (file.path, chunk.heading, chunk.text)).lastrowid
                connection.execute(
                    "INSERT INTO passages_terms (rowid, terms) VALUES (?, ?)", (row, terms)
                )

        if first:
            await self._delete_in_batches(file.path)
        await self._db.transact(store)


def _read_if_short(path: Path) -> list[Chunk] | None:
    return list(read_passages(path)) if is_quick_to_read(path) else None


def _release(waiters: list[asyncio.Event]) -> None:
    for waiter in waiters:
        waiter.set()
