"""Writing a fact's row, its history and its words, inside one transaction."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bridge.errors import NotFoundError
from bridge.memory.fact import (
    KINDS,
    MAX_CUE_CHARS,
    Fact,
    Source,
    Version,
    key_of,
    one_line,
    tidy,
    tidy_kind,
    tidy_text,
)
from bridge.memory.words import terms_in


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    kind: str
    cues: str
    source: Source
    pinned: bool
    at: float
    day: str | None = None
    history: Sequence[Version] = ()

    @classmethod
    def checked(
        cls,
        text: str,
        kind: str,
        cues: str,
        source: Source,
        pinned: bool,
        at: float,
        day: str | None = None,
        history: Sequence[Version] = (),
    ) -> "Draft":
        cues = one_line(tidy(cues, "list of cue words", MAX_CUE_CHARS))
        return cls(tidy_text(text), tidy_kind(kind), cues, source, pinned, at, day, history)

    @property
    def key(self) -> str:
        return f"\0{self.day}" if self.day else key_of(self.text)

    @property
    def columns(self) -> dict[str, Any]:
        kind = self.kind or "fact"
        named = {name: getattr(self, name) for name in ("text", "key", "cues", "source", "day")}
        lasting = KINDS.get(kind, KINDS["fact"])
        return named | {"kind": kind, "lasting": lasting, "pinned": self.pinned, "at": self.at}


def history(read: Callable[..., list[sqlite3.Row]], fact_id: int) -> list[Version]:
    sql = (
        "SELECT text, replaced_at FROM memory_history WHERE memory = ? ORDER BY replaced_at, rowid"
    )
    return [Version(*row) for row in read(sql, fact_id)]


def insert(connection: sqlite3.Connection, draft: Draft) -> Fact:
    """A repeat adds what it brings: a kind, cue words, a pin, or the owner's own word for it."""
    (row,) = connection.execute(
        "INSERT INTO memories"
        " (text, key, kind, cues, source, pinned, day, lasting, created_at, updated_at)"
        " VALUES (:text, :key, :kind, :cues, :source, :pinned, :day, :lasting, :at, :at)"
        " ON CONFLICT (key) DO UPDATE SET"
        " pinned = max(pinned, :pinned), cues = iif(cues = '', :cues, cues),"
        " source = iif(:source = 'owner', :source, source),"
        " kind = iif(kind = 'fact', :kind, kind), lasting = iif(kind = 'fact', :lasting, lasting)"
        " RETURNING *",
        draft.columns,
    ).fetchall()
    for version in draft.history:
        _keep(connection, row["id"], version)
    if draft.day:
        connection.execute("REPLACE INTO diary_days VALUES (?)", (draft.day,))
    return _with_terms(connection, row)


def replace(connection: sqlite3.Connection, fact_id: int, draft: Draft) -> Fact:
    old = connection.execute("SELECT * FROM memories WHERE id = ?", (fact_id,)).fetchone()
    if old is None:
        raise NotFoundError(f"There is no memory {fact_id}.")
    if old["text"] != draft.text:
        _keep(connection, fact_id, Version(old["text"], draft.at))
    columns = draft.columns | {"id": fact_id}
    # The new wording may be known already. The two then become one.
    twins = "SELECT id, pinned FROM memories WHERE key = :key AND id != :id"
    for twin, pinned in connection.execute(twins, columns).fetchall():
        connection.execute("UPDATE memory_history SET memory = ? WHERE memory = ?", (fact_id, twin))
        connection.execute("DELETE FROM memories WHERE id = ?", (twin,))
        columns["pinned"] |= pinned
    (row,) = connection.execute(
        "UPDATE memories SET text = :text, key = :key, kind = :kind, cues = :cues,"
        " pinned = :pinned, lasting = :lasting, updated_at = :at WHERE id = :id RETURNING *",
        columns,
    ).fetchall()
    return _with_terms(connection, row)


def _keep(connection: sqlite3.Connection, fact_id: int, version: Version) -> None:
    connection.execute(
        "INSERT INTO memory_history SELECT :id, :text, :at"
        " EXCEPT SELECT * FROM memory_history WHERE memory = :id",
        {"id": fact_id, "text": version.text, "at": version.replaced_at},
    )


def _with_terms(connection: sqlite3.Connection, row: sqlite3.Row) -> Fact:
    fact = Fact.of(row)
    terms = terms_in(f"{fact.text}\n{fact.cues}")
    connection.execute("REPLACE INTO memories_terms (rowid, terms) VALUES (?, ?)", (fact.id, terms))
    return fact
