"""Forgetting a fact everywhere that it could come back from, in one transaction."""

import json
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bridge.clock import Clock
from bridge.memory import rows
from bridge.memory.fact import Fact
from bridge.memory.mentions import share_sql
from bridge.memory.words import share_of, words_in

# Text that has this much of a fact's words is taken to speak of it.
_SPEAKS_OF = 0.5
# Anything shorter would be found inside other words.
_LEAST_QUOTE_CHARS = 5
_TAG = re.compile(r"<(memory|forget)\b.*?</\1>", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[。！？!?\n])|(?<=\. )")


class Traces(NamedTuple):
    """The messages, of those up to `newest`, that speak of one wording."""

    newest: int = 0
    messages: Sequence[int] = ()


def without_tags(reply: str) -> str:
    return _TAG.sub("", reply) or "…"


def find_traces(database: Path, wordings: Iterable[str]) -> dict[str, Traces]:
    """Reads every conversation, which inside the transaction would hold up each turn's save."""
    with closing(sqlite3.connect(database)) as connection:
        (newest,) = connection.execute("SELECT coalesce(max(id), 0) FROM messages").fetchone()
        return {
            text: Traces(newest, [row[0] for row in _speaking_of(connection, text, Traces())])
            for text in wordings
        }


def forget(
    connection: sqlite3.Connection, clock: Clock, fact: Fact, traces: Mapping[str, Traces]
) -> None:
    earlier = connection.execute("SELECT text FROM memory_history WHERE memory = ?", (fact.id,))
    wordings = {fact.text, *(text for (text,) in earlier)}
    connection.execute("DELETE FROM memories WHERE id = ?", (fact.id,))
    for text in () if fact.day else wordings:
        _from_conversations(connection, clock, text, traces.get(text, Traces()))
        _from_diary(connection, text)
        _from_histories(connection, text)
    # FTS5 keeps a deleted row's words until it merges its segments.
    connection.execute("INSERT INTO memories_terms (memories_terms) VALUES ('optimize')")


def hide_turn(connection: sqlite3.Connection, thread: str, turn: int) -> None:
    connection.execute("REPLACE INTO forgotten_turns VALUES (?, ?)", (thread, turn))
    replies = "SELECT id, text FROM messages WHERE thread = ? AND turn = ? AND role = 'assistant'"
    for message, text in connection.execute(replies, (thread, turn)).fetchall():
        connection.execute(
            "UPDATE messages SET text = ? WHERE id = ?", (without_tags(text), message)
        )


def _quote(text: str) -> str:
    return text if len(text) >= _LEAST_QUOTE_CHARS else f">{text}<"


def _speaking_of(connection: sqlite3.Connection, text: str, known: Traces) -> list[sqlite3.Row]:
    share, values = share_sql(words_in(text))
    return connection.execute(
        "SELECT id, thread, turn, role, created_at, instr(text, ?) AS quotes FROM"
        " (SELECT * FROM messages WHERE id > ? UNION ALL"
        " SELECT * FROM messages WHERE id IN (SELECT value FROM json_each(?)))"
        f" WHERE NOT guest AND (quotes OR {share} >= {_SPEAKS_OF})",
        [_quote(text), known.newest, json.dumps(known.messages), *values],
    ).fetchall()


def _from_conversations(
    connection: sqlite3.Connection, clock: Clock, text: str, known: Traces
) -> None:
    for row in _speaking_of(connection, text, known):
        if row["role"] in ("user", "assistant"):
            hide_turn(connection, row["thread"], row["turn"])
        if row["quotes"] and row["role"] != "user":
            sql = "UPDATE messages SET text = replace(text, ?, '…') WHERE id = ?"
            connection.execute(sql, (_quote(text), row["id"]))
            # That day's entry may have put it in other words, so it is written afresh.
            day = clock.local(row["created_at"]).date().isoformat()
            if connection.execute("DELETE FROM memories WHERE day = ?", (day,)).rowcount:
                connection.execute("DELETE FROM diary_days WHERE day = ?", (day,))


def _from_diary(connection: sqlite3.Connection, text: str) -> None:
    share, values = share_sql(words := words_in(text))
    sql = f"SELECT * FROM memories WHERE day IS NOT NULL AND {share} >= {_SPEAKS_OF}"
    for entry in map(Fact.of, connection.execute(sql, values).fetchall()):
        sentences = _SENTENCE_END.split(entry.text)
        kept = "".join(each for each in sentences if share_of(words, each) < _SPEAKS_OF)
        if not re.search(r"\w", kept):
            connection.execute("DELETE FROM memories WHERE id = ?", (entry.id,))
        elif kept != entry.text:
            draft = rows.Draft(kept, entry.updated_at, entry.kind, day=entry.day)
            rows.replace(connection, entry.id, draft)
            connection.execute("DELETE FROM memory_history WHERE memory = ?", (entry.id,))


def _from_histories(connection: sqlite3.Connection, text: str) -> None:
    share, values = share_sql(words_in(text))
    connection.execute(f"DELETE FROM memory_history WHERE text = ? OR {share} = 1", [text, *values])
