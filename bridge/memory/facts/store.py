"""Reading and writing facts. It needs only SQLite, so commands use it directly.

A write is one transaction, in which triggers add the row to the table `changes`. Nothing else
announces it: `Memory` reads that table, whichever process wrote to it.
"""

import asyncio
import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial

from bridge.common.clock import Clock
from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import phrased
from bridge.memory.facts import forgetting, provenance, rows
from bridge.memory.facts.fact import (
    COLUMNS,
    MAX_CHARS,
    Fact,
    Origin,
    Version,
    claim_of,
    corrects_case,
    key_of,
)
from bridge.memory.facts.forgetting import AffectedRecords
from bridge.memory.facts.provenance import TurnKey
from bridge.memory.facts.rows import NewFact
from bridge.memory.index.words import MAX_WORDS, Word, share_of, words_in
from bridge.storage.database import Database

_BATCH = 200
_LARGEST_ID = 2**63 - 1
_MAX_CANDIDATES = 5


@dataclass(frozen=True, slots=True)
class ChangedFact(Fact):
    """A fact that has been edited or forgotten."""

    touched: AffectedRecords


class FactStore:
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
        raise phrased(NotFoundError, "no_memory", id=fact_id)

    def among(self, ids: Iterable[int]) -> list[Fact]:
        """Those that still exist, in the order given."""
        found = self._db.read(
            f"SELECT {COLUMNS} FROM json_each(?) AS given"
            " JOIN memories ON memories.id = given.value ORDER BY given.key",
            json.dumps([*ids]),
        )
        return list(map(Fact.of, found))

    def with_text(self, text: str) -> Fact | None:
        """The fact that is this very sentence, however it is spelt."""
        return next(iter(self._select("key = ?", key_of(text))), None)

    def named_by(self, text: str) -> Fact | None:
        """A certain match: the same sentence, with or without "the user" as its subject."""
        if fact := self.with_text(text):
            return fact
        same = [fact for fact in self._with_words(text) if claim_of(fact.text) == claim_of(text)]
        return same[0] if len(same) == 1 else None

    def candidates(self, description: str) -> list[Fact]:
        """A few facts that have every word of it, for the owner to choose from."""
        words = _describing(description)
        # The index also holds cue words, which do not count here.
        found = [it for it in self._with_words(description) if share_of(words, it.text) > 0.999]
        # A word may also be part of a longer one, as エビ is of エビアレルギー.
        parts = [key_of(word.written) for word in words[:MAX_WORDS]] or [claim_of(description)]
        if all(parts) and not all(map(str.isascii, parts)):
            where = " AND ".join(["day IS NULL", *["instr(key, ?)"] * len(parts)])
            found += self._select(f"{where} ORDER BY length(text) LIMIT ?", *parts, _MAX_CANDIDATES)
        return list(dict.fromkeys(found))[:_MAX_CANDIDATES]

    @property
    def retractions(self) -> str | None:
        """Changes with each forgetting or correction, even one made by another process."""
        return self._db.get_state("retractions")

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
        source: Origin = "owner",
        pinned: bool = False,
        told_in: Sequence[TurnKey] = (),
    ) -> Fact:
        """A fact that is already known is dated anew and returned, not stored again."""
        new = NewFact(text, self._clock.time(), kind, cues, source, pinned)
        if (known := self.with_text(new.text)) and corrects_case(known.text, new.text):
            await self.edit(known.id, new.text, told_in=told_in)

        def store(connection: sqlite3.Connection) -> Fact:
            sql = "UPDATE memories SET updated_at = ? WHERE key = ?"
            connection.execute(sql, (new.at, new.key))
            fact = rows.insert(connection, new)
            provenance.link_turns(connection, fact.id, told_in)
            return fact

        return await self._db.transact(store)

    async def link_turn(self, facts: Sequence[Fact], turn: TurnKey) -> None:
        """Records that the owner spoke of these facts in that turn."""

        def store(connection: sqlite3.Connection) -> None:
            for fact in facts:
                provenance.link_turns(connection, fact.id, [turn])

        await self._db.transact(store)

    async def link_report(self, facts: Sequence[Fact], report: int | None) -> None:
        """Records that a model wrote the report, if one was posted, from these facts."""
        if report is not None:
            await self._db.write(
                "REPLACE INTO memory_reports SELECT id, ? FROM memories"
                " WHERE id IN (SELECT value FROM json_each(?))",
                *(report, json.dumps([fact.id for fact in facts])),
            )

    async def add_all(self, facts: Sequence[NewFact]) -> int:
        """Returns how many were new. In small batches, so that a running bridge can still save."""
        total = "SELECT count(*) FROM memories"
        before = self._db.read(total)[0][0]
        for start in range(0, len(facts), _BATCH):
            await self._db.transact(partial(rows.insert_all, facts=facts[start : start + _BATCH]))
        return int(self._db.read(total)[0][0] - before)

    async def reindex(self) -> None:
        """Brings the word index of an upgraded home up to date."""
        while self._db.one("SELECT 1 FROM stale_terms"):
            await self._db.transact(partial(rows.reindex, limit=_BATCH))

    async def edit(
        self,
        fact_id: int,
        text: str,
        kind: str = "",
        *,
        cues: str | None = None,
        told_in: Sequence[TurnKey] = (),
    ) -> ChangedFact:
        """The old wording stays in the fact's history, and leaves conversations and the diary."""
        old = self.get(fact_id)
        cues = old.cues if cues is None else cues
        now = self._clock.time()
        new = NewFact(text, now, kind or old.kind, cues, old.source, old.pinned, old.day)
        traces = None
        if new.text != old.text and not old.day:
            find = partial(provenance.find_traces, self._db, old, [old.text], new.text)
            traces = await asyncio.to_thread(find)
            traces.turns -= {*told_in[-1:]}  # The correction itself may quote the old wording.

        def store(connection: sqlite3.Connection) -> ChangedFact:
            fact, touched = rows.replace(connection, old.id, new), AffectedRecords()
            if traces:
                touched = forgetting.correct(connection, self._clock, old, fact.text, traces)
            provenance.link_turns(connection, fact.id, told_in)
            return _changed(fact, touched)

        return await self._db.transact(store)

    async def pin(self, fact_id: int, pinned: bool = True) -> Fact:
        """A pinned fact comes first in the profile."""
        if self.get(fact_id).day:
            raise phrased(InputError, "diary_pinned")
        sql = "UPDATE memories SET pinned = ? WHERE id = ?"
        await self._db.write(sql, pinned, fact_id)
        return self.get(fact_id)

    async def forget(self, fact_id: int, *, asked_in: TurnKey | None = None) -> ChangedFact:
        """Erases it and its history, and withdraws the turns and text that came from it."""
        fact = self.get(fact_id)
        wordings = [] if fact.day else [fact.text, *(old.text for old in self.history(fact_id))]
        if asked_in:
            await self.link_turn([fact], asked_in)
        traces = await asyncio.to_thread(provenance.find_traces, self._db, fact, wordings)
        await asyncio.to_thread(provenance.add_reminders, self._db, wordings, traces)
        touched = await self._db.transact(
            lambda connection: forgetting.forget(connection, self._clock, fact, wordings, traces)
        )
        return _changed(fact, touched)

    def _with_words(self, text: str) -> list[Fact]:
        if not (words := _describing(text)):
            return []
        query = " AND ".join("(" + " OR ".join(f'"{t}"' for t in w.terms) + ")" for w in words)
        where = "day IS NULL AND id IN (SELECT rowid FROM memories_terms(?))"
        return self._select(f"{where} ORDER BY length(text) LIMIT 20", query)

    def _select(self, where: str, *values: object) -> list[Fact]:
        sql = f"SELECT {COLUMNS} FROM memories WHERE {where}"
        return list(map(Fact.of, self._db.read(sql, *values)))


def _describing(text: str) -> list[Word]:
    """A quantity is often what has changed, so it counts only when there is no other word."""
    words = words_in(text[:MAX_CHARS])
    return [word for word in words if not word.is_quantity] or words


def _changed(fact: Fact, touched: AffectedRecords) -> ChangedFact:
    return ChangedFact(**asdict(fact), touched=touched)
