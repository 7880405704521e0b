"""The record of what is remembered. It needs nothing but SQLite, so commands use it directly."""

import asyncio
import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from typing import TypeVar

from bridge.clock import Clock
from bridge.db import Database
from bridge.errors import InputError, NotFoundError
from bridge.memory import forgetting, rows
from bridge.memory.fact import MAX_CHARS, Fact, Source, Version, key_of
from bridge.memory.rows import Draft
from bridge.memory.words import share_of, words_in
from bridge.transcript import Thread

T = TypeVar("T")

_BATCH = 200
_LARGEST_ID = 2**63 - 1
_WHOLE_SENTENCE = re.compile(r"\s*(ユーザー?は|the user )", re.IGNORECASE)
_NEGATION = re.compile(r"ない|なかった|ません|\b(not|no|never)\b|n't", re.IGNORECASE)


class Facts:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self.on_change: list[Callable[[], None]] = []

    def count(self) -> int:
        return int(self._db.read("SELECT count(*) FROM memories WHERE day IS NULL")[0][0])

    def page(self, offset: int = 0, limit: int = -1) -> list[Fact]:
        """Pinned facts first, then the newest. The diary is not among them."""
        order = "ORDER BY pinned DESC, updated_at DESC, id DESC"
        return self._select(f"day IS NULL {order} LIMIT ? OFFSET ?", limit, offset)

    def get(self, fact_id: int) -> Fact:
        for fact in self._select("id = ?", fact_id) if 0 < fact_id <= _LARGEST_ID else ():
            return fact
        raise NotFoundError(f"There is no memory {fact_id}.")

    def among(self, ids: Iterable[int]) -> list[Fact]:
        """Those that still exist, in the order given."""
        ids = list(ids)
        found = self._select("id IN (SELECT value FROM json_each(?))", json.dumps(ids))
        return sorted(found, key=lambda fact: ids.index(fact.id))

    def meant_by(self, description: str) -> list[Fact]:
        """The fact with that text, or else a few of those that have every one of its words."""
        key = key_of(description.encode(errors="ignore").decode())
        if exact := self._select("key = ?", key):
            return exact
        words = words_in(description[:MAX_CHARS])
        if not words:
            return []
        query = " AND ".join("(" + " OR ".join(f'"{t}"' for t in w.terms) + ")" for w in words)
        where = "day IS NULL AND id IN (SELECT rowid FROM memories_terms(?)) LIMIT 20"
        return [fact for fact in self._select(where, query) if _fits(description, fact.text)]

    def history(self, fact_id: int) -> list[Version]:
        """What it said before, oldest first."""
        sql = "SELECT text, replaced_at FROM memory_history WHERE memory = ? ORDER BY 2, rowid"
        return [Version(*row) for row in self._db.read(sql, self.get(fact_id).id)]

    def diary(self, offset: int = 0, limit: int = -1) -> list[Fact]:
        """The diary's entries, newest first."""
        return self._select("day IS NOT NULL ORDER BY day DESC LIMIT ? OFFSET ?", limit, offset)

    def diary_of(self, day: date) -> Fact | None:
        return next(iter(self.diary_between(day, day)), None)

    def diary_between(self, first: date, last: date) -> list[Fact]:
        return self._select("day BETWEEN ? AND ? ORDER BY day DESC", str(first), str(last))

    async def add(
        self,
        text: str,
        kind: str = "",
        *,
        cues: str = "",
        source: Source = "owner",
        pinned: bool = False,
    ) -> Fact:
        """A fact that is already known is returned, not stored again."""
        draft = Draft(text, self._clock.time(), kind, cues, source, pinned)
        return await self._write(lambda connection: rows.insert(connection, draft))

    async def add_all(self, drafts: Sequence[Draft]) -> int:
        """Gives how many were new. In small batches, so that a running bridge can still save."""
        total = "SELECT count(*) FROM memories"
        before = self._db.read(total)[0][0]
        for start in range(0, len(drafts), _BATCH):
            await self._write(partial(rows.insert_all, drafts=drafts[start : start + _BATCH]))
        return int(self._db.read(total)[0][0] - before)

    async def edit(
        self, fact_id: int, text: str, kind: str = "", *, cues: str | None = None
    ) -> Fact:
        """The old wording stays in its history."""
        old = self.get(fact_id)
        cues = old.cues if cues is None else cues
        now = self._clock.time()
        draft = Draft(text, now, kind or old.kind, cues, old.source, old.pinned, old.day)
        return await self._write(lambda connection: rows.replace(connection, old.id, draft))

    async def pin(self, fact_id: int, pinned: bool = True) -> Fact:
        """A pinned fact comes first in the profile."""
        if self.get(fact_id).day:
            raise InputError("A diary entry cannot be pinned.")
        sql = "UPDATE memories SET pinned = ? WHERE id = ?"
        await self._write(lambda connection: connection.execute(sql, (pinned, fact_id)).rowcount)
        return self.get(fact_id)

    async def forget(self, fact_id: int, *, during: Thread | None = None) -> Fact:
        """With its history, and what conversations and the diary say of it."""
        fact = self.get(fact_id)
        wordings = [] if fact.day else [fact.text, *(old.text for old in self.history(fact_id))]
        traces = await asyncio.to_thread(forgetting.find_traces, self._db.path, wordings)

        def erase(connection: sqlite3.Connection) -> None:
            forgetting.forget(connection, self._clock, fact, traces)
            if during:
                forgetting.hide_turn(connection, during.id, during.turn)

        await self._write(erase)
        return fact

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        result = await self._db.transact(work)
        for notify in self.on_change:
            notify()
        return result

    def _select(self, where: str, *values: object) -> list[Fact]:
        return list(map(Fact.of, self._db.read(f"SELECT * FROM memories WHERE {where}", *values)))


def _fits(description: str, text: str) -> bool:
    """A few words may name any fact that has them, but a sentence must say the same thing."""
    if share_of(words_in(description), text) < 0.999:  # It was found by its cue words.
        return False
    if not _WHOLE_SENTENCE.match(description):
        return True
    same_sign = bool(_NEGATION.search(description)) == bool(_NEGATION.search(text))
    return same_sign and share_of(words_in(text), description) >= 0.7
