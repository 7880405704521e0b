"""Reading old conversations. The view `recallable` leaves out guests and what was forgotten."""

import heapq
import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import itemgetter, or_

from bridge.common.clock import Clock
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.memory.days import Days
from bridge.memory.facts.fact import one_line
from bridge.memory.facts.provenance import TurnKey, key_of_turn
from bridge.memory.index.words import (
    Word,
    any_word_sql,
    modifiers_in,
    needed_for,
    share_sql,
    words_in,
)
from bridge.speech import spoken
from bridge.storage.database import Database
from bridge.storage.transcript import Thread, read_correction

MAX_TURNS = 5
MAX_LISTED = 60
_MIN_SHARE = 0.3
_BATCH_SIZE = 20_000
_LINE_CHARS = 200
_LISTED_CHARS = 50
_TAG = re.compile(r"<(\w+)\b[^<]*+</\1>")


@dataclass(frozen=True, slots=True)
class Exchange:
    at: float
    text: str
    outside: Mark


def exchanges_about(
    clock: Clock, phrases: Phrases, db: Database, query: str, days: Days | None, now: Thread
) -> list[Exchange]:
    """The best turns before the current one. Those of the days named come first."""
    words = words_in(query) or ([] if days else modifiers_in(query))
    # One more than is shown, since the current turn may be among them.
    most, turns = MAX_TURNS + 1, list[TurnKey]()
    if days:
        in_days = "created_at BETWEEN ? AND ?"
        turns += _ranked(db, words, most, in_days, *days.seconds(clock))
    if len(turns) < most:
        turns += _best_of_all(db, words, most)
    turns = [turn for turn in dict.fromkeys(turns) if turn != key_of_turn(now)][:MAX_TURNS]
    sql = "SELECT * FROM recallable WHERE thread = ? AND turn = ? ORDER BY id"
    return [_exchange(phrases, rows) for turn in turns if (rows := db.read(sql, *turn))]


def _best_of_all(db: Database, words: Sequence[Word], most: int) -> list[TurnKey]:
    """Reads from the newest message back. The better its finds, the fewer words it looks for."""
    best: dict[TurnKey, float] = {}
    (newest,) = db.read("SELECT coalesce(max(id), 0) FROM messages")[0]
    for end in range(newest, 0, -_BATCH_SIZE):
        to_beat = min(best.values()) if len(best) == most else 0
        if not (needed := needed_for(words, to_beat)):
            break
        has_one, patterns = any_word_sql(needed)
        where = f"id > ? AND id <= ? AND {has_one}"
        found = _ranked(db, words, most, where, end - _BATCH_SIZE, end, *patterns)
        best |= {k: share for k, share in found.items() if share >= best.get(k, _MIN_SHARE)}
        best = dict(heapq.nlargest(most, best.items(), key=itemgetter(1)))
    return list(best)


def _ranked(
    db: Database, words: Sequence[Word], most: int, where: str, *values: object
) -> dict[TurnKey, float]:
    """Turns with their share of the words, the best first and then the newest."""
    share, patterns = share_sql(words)
    # The unary plus keeps SQLite from reading the whole table through the index of turns.
    rows = db.read(
        f"SELECT thread, turn, max({share}) AS share FROM recallable WHERE {where}"
        " GROUP BY +thread, turn ORDER BY share DESC, max(id) DESC LIMIT ?",
        *(*patterns, *values, most),
    )
    return {(thread, turn): share for thread, turn, share in rows}


def list_messages(clock: Clock, phrases: Phrases, db: Database, days: Days, now: Thread) -> str:
    """The start of each of the owner's messages on those days, if `MAX_TURNS` cannot cover them."""
    rows = db.read(
        "SELECT created_at, substr(text, 1, ?), count(*) OVER () FROM recallable"
        " WHERE role = 'user' AND outside_since IS NULL AND created_at >= ? AND created_at < ?"
        " AND (thread, turn) != (?, ?) ORDER BY created_at DESC, id DESC LIMIT ?",
        *(_LINE_CHARS, *days.seconds(clock), now.id, now.turn, MAX_LISTED),
    )
    if len(rows) <= MAX_TURNS:
        return ""
    lines = [phrases("memory.recall.messages", total=rows[0][2], shown=len(rows))]
    for day, of_day in groupby(reversed(rows), lambda row: clock.local(row[0]).date()):
        lines.append(phrases("memory.dated", day=day))
        lines += [one_line(row[1])[:_LISTED_CHARS] for row in of_day if not read_correction(row[1])]
    return "\n".join(lines)


def exchanges_on(clock: Clock, phrases: Phrases, db: Database, days: Days) -> list[Exchange]:
    """All the turns of those days, with all that the owner said and no outside text."""
    rows = db.read(
        "SELECT * FROM recallable WHERE created_at >= ? AND created_at < ?"
        " AND outside_since IS NULL ORDER BY created_at, id",
        *days.seconds(clock),
    )
    turns = groupby(rows, lambda row: (row["thread"], row["turn"]))
    return [_exchange(phrases, list(turn), owner_chars=None) for _, turn in turns]


def _exchange(
    phrases: Phrases, rows: list[sqlite3.Row], owner_chars: int | None = _LINE_CHARS
) -> Exchange:
    lines = []
    for row in rows:
        if row["role"] == "user" and (correction := read_correction(row["text"])):
            lines.append(one_line(phrases("memory.corrected", **correction)))
            continue
        said = row["text"] if row["role"] == "user" else spoken(_TAG.sub("", row["text"]))
        if said := one_line(said)[: owner_chars if row["role"] == "user" else _LINE_CHARS]:
            lines.append(phrases(f"memory.said_by.{row['role']}", text=said))
    outside = reduce(or_, (Mark(row["mark"]) for row in rows))
    return Exchange(rows[0]["created_at"], "\n".join(lines), outside)
