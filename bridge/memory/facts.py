"""The record of what is remembered. It needs nothing but SQLite, so commands use it directly."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import TypeVar

from bridge.clock import Clock
from bridge.db import Database
from bridge.errors import InputError, NotFoundError
from bridge.memory import rows
from bridge.memory.fact import Fact, Source, Version, key_of, tidy_text
from bridge.memory.rows import Draft

T = TypeVar("T")

_LARGEST_ID = 2**63 - 1


class Facts:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock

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

    def saying(self, text: str) -> Fact | None:
        return next(iter(self._select("key = ?", key_of(text))), None)

    def history(self, fact_id: int) -> list[Version]:
        """What it said before, oldest first."""
        return rows.history(self._db.read, self.get(fact_id).id)

    def diary(self, offset: int = 0, limit: int = -1) -> list[Fact]:
        """The diary's entries, newest first."""
        return self._select("day IS NOT NULL ORDER BY day DESC LIMIT ? OFFSET ?", limit, offset)

    def diary_of(self, day: date) -> Fact | None:
        return next(iter(self._select("day = ?", day.isoformat())), None)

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
        draft = Draft.checked(text, kind, cues, source, pinned, self._clock.time())
        return await self._write(lambda connection: rows.insert(connection, draft))

    async def add_all(self, drafts: Sequence[Draft]) -> None:
        """All of them or none."""
        await self._write(lambda connection: [rows.insert(connection, each) for each in drafts])

    async def edit(
        self, fact_id: int, text: str, kind: str = "", *, cues: str | None = None
    ) -> Fact:
        """The old wording stays in its history."""
        old = self.get(fact_id)
        cues = old.cues if cues is None else cues
        now = self._clock.time()
        draft = Draft.checked(text, kind or old.kind, cues, old.source, old.pinned, now, old.day)
        return await self._write(lambda connection: rows.replace(connection, old.id, draft))

    async def pin(self, fact_id: int, pinned: bool = True) -> Fact:
        """A pinned fact comes first in the profile."""
        if self.get(fact_id).day:
            raise InputError("A diary entry cannot be pinned.")
        sql = "UPDATE memories SET pinned = ? WHERE id = ?"
        await self._write(lambda connection: connection.execute(sql, (pinned, fact_id)).rowcount)
        return self.get(fact_id)

    async def forget(self, fact_id: int) -> Fact:
        fact = self.get(fact_id)
        tidy_text(fact.text)
        await self._write(
            lambda c: c.execute("DELETE FROM memories WHERE id = ?", (fact.id,)).rowcount
        )
        return fact

    async def _write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._db.transact(work)

    def _select(self, where: str, *values: object) -> list[Fact]:
        return list(map(Fact.of, self._db.read(f"SELECT * FROM memories WHERE {where}", *values)))
