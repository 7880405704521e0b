"""Writing a fact's row, its history and its words, inside one transaction."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bridge.common.errors import NotFoundError
from bridge.common.phrases import phrased
from bridge.memory.facts.fact import (
    COLUMNS,
    KINDS,
    MAX_CUE_CHARS,
    Fact,
    Origin,
    Version,
    key_of,
    one_line,
    tidy,
    tidy_kind,
    tidy_text,
)
from bridge.memory.index.words import terms_in


@dataclass(slots=True)
class NewFact:
    """A fact to be stored, validated on construction."""

    text: str
    at: float
    kind: str = ""
    cues: str = ""
    source: Origin = "owner"
    pinned: bool = False
    day: str | None = None
    created_at: float | None = None
    history: Sequence[Version] = ()
    uses: int = 0

    def __post_init__(self) -> None:
        self.text = tidy_text(self.text)
        self.kind = tidy_kind(self.kind) or "fact"
        self.cues = one_line(tidy(self.cues, "cues_long", MAX_CUE_CHARS))

    @property
    def key(self) -> str:
        return f"DIARY {self.day}" if self.day else key_of(self.text)

    @property
    def columns(self) -> dict[str, Any]:
        names = ("text", "key", "kind", "cues", "source", "pinned", "day", "at", "uses")
        return {name: getattr(self, name) for name in names} | {
            "lasting": KINDS.get(self.kind, KINDS["fact"]),
            "created_at": self.created_at or self.at,
        }


def insert(connection: sqlite3.Connection, new: NewFact) -> Fact:
    """A duplicate is merged: it can add a kind, cue words, a pin, or the owner as source."""
    (row,) = connection.execute(
        "INSERT INTO memories"
        " (text, key, kind, cues, source, pinned, day, uses, lasting, created_at, updated_at,"
        " known_after)"
        " VALUES (:text, :key, :kind, :cues, :source, :pinned, :day, :uses, :lasting,"
        " :created_at, :at, (SELECT coalesce(max(id), 0) FROM messages))"
        " ON CONFLICT (key) DO UPDATE SET"
        " pinned = max(pinned, :pinned), cues = iif(cues = '', :cues, cues),"
        " source = iif(:source = 'owner', :source, source),"
        " kind = iif(kind = 'fact', :kind, kind), lasting = iif(kind = 'fact', :lasting, lasting)"
        f" RETURNING {COLUMNS}",
        new.columns,
    ).fetchall()
    for version in new.history:
        _add_history(connection, row["id"], version)
    if new.day:
        connection.execute("REPLACE INTO diary_days VALUES (?)", (new.day,))
    return _index_terms(connection, row)


def insert_all(connection: sqlite3.Connection, facts: Sequence[NewFact]) -> None:
    for new in facts:
        insert(connection, new)


def replace(connection: sqlite3.Connection, fact_id: int, new: NewFact) -> Fact:
    old = connection.execute("SELECT * FROM memories WHERE id = ?", (fact_id,)).fetchone()
    if old is None:
        raise phrased(NotFoundError, "no_memory", id=fact_id)
    if old["text"] != new.text:
        _add_history(connection, fact_id, Version(old["text"], new.at))
    columns = new.columns | {"id": fact_id}
    # If another fact already has the new wording, it is merged into this one.
    duplicates = "SELECT id, pinned FROM memories WHERE key = :key AND id != :id"
    for duplicate, pinned in connection.execute(duplicates, columns).fetchall():
        for table in ("memory_history", "memory_turns", "memory_reports"):
            sql = f"UPDATE OR IGNORE {table} SET memory = ? WHERE memory = ?"
            connection.execute(sql, (fact_id, duplicate))
        connection.execute("DELETE FROM memories WHERE id = ?", (duplicate,))
        columns["pinned"] |= pinned
    (row,) = connection.execute(
        "UPDATE memories SET text = :text, key = :key, kind = :kind, cues = :cues,"
        " pinned = :pinned, lasting = :lasting, updated_at = :at WHERE id = :id"
        f" RETURNING {COLUMNS}",
        columns,
    ).fetchall()
    return _index_terms(connection, row)


def reindex(connection: sqlite3.Connection, limit: int) -> None:
    """Indexes some of the facts whose terms an earlier version made."""
    sql = "DELETE FROM stale_terms WHERE memory IN (SELECT memory FROM stale_terms LIMIT ?)"
    for stale in connection.execute(f"{sql} RETURNING memory", (limit,)).fetchall():
        for row in connection.execute(f"SELECT {COLUMNS} FROM memories WHERE id = ?", stale):
            _index_terms(connection, row)


def _add_history(connection: sqlite3.Connection, fact_id: int, version: Version) -> None:
    connection.execute(
        "INSERT INTO memory_history SELECT :id, :text, :at"
        " EXCEPT SELECT * FROM memory_history WHERE memory = :id",
        {"id": fact_id, "text": version.text, "at": version.replaced_at},
    )


def _index_terms(connection: sqlite3.Connection, row: sqlite3.Row) -> Fact:
    fact = Fact.of(row)
    terms = terms_in(f"{fact.text}\n{fact.cues}")
    connection.execute("REPLACE INTO memories_terms (rowid, terms) VALUES (?, ?)", (fact.id, terms))
    return fact
