"""What was said, thread by thread, with the mark that outside text carries (trust rule 1)."""

import asyncio
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from bridge.clock import Clock
from bridge.db import Database
from bridge.speech import Request, hide_plan_ids

OUTSIDE_TURNS = 3
# The window's start moves in steps, so that a provider's cache serves the turns in between.
WINDOW_TURNS = 20
WINDOW_STEP = 10
WINDOW_CHARS = 24_000
ENTRY_CHARS = 6_000


class Entry(NamedTuple):
    role: Literal["user", "assistant", "lookup", "report"]
    text: str
    outside_since: int | None = None
    """The turn in which the newest outside text behind it came in."""


@dataclass(slots=True)
class Thread:
    id: str
    guest: bool
    turn: int = 0
    reports_seen: int = 0
    picked_character: str | None = None
    held: list[Request] = field(default_factory=list)


class Transcript:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    def thread(self, name: str, *, guest: bool = False) -> Thread:
        """Guests who share the owner's client still get a thread of their own."""
        thread_id = f"{'guest' if guest else 'owner'}:{name}"
        row = self._db.one("SELECT * FROM threads WHERE id = ?", thread_id)
        if row is None:
            return Thread(thread_id, guest)
        held = [Request(**request) for request in json.loads(row["held"])]
        return Thread(
            thread_id, guest, row["turn"], row["reports_seen"], row["picked_character"], held
        )

    def window(self, thread: Thread) -> list[Entry]:
        """What the model may see in the thread's current turn, oldest first."""
        rows = self._db.read(
            "SELECT role, substr(text, 1, ?), outside_since FROM messages"
            " WHERE thread = ? AND turn > ? AND (outside_since IS NULL OR outside_since > ?)"
            " ORDER BY turn DESC, id DESC LIMIT 200",
            ENTRY_CHARS,
            thread.id,
            (thread.turn - WINDOW_TURNS) // WINDOW_STEP * WINDOW_STEP,
            thread.turn - OUTSIDE_TURNS,
        )
        entries, room = [], WINDOW_CHARS
        for role, text, outside_since in rows:
            if (room := room - len(text)) < 0:
                break
            entries.append(Entry(role, text, outside_since))
        return entries[::-1]

    def save(
        self, thread: Thread, character: str, entries: Sequence[Entry], *, late: bool = False
    ) -> asyncio.Future[None]:
        """Adds the entries to the thread's turn. Unless `late`, stores the thread's state too."""
        held = json.dumps([asdict(request) for request in thread.held])
        state = (thread.id, thread.turn, thread.reports_seen, thread.picked_character, held)
        shared = (thread.id, thread.turn, character, thread.guest, self._clock.time())
        rows = [(*shared, e.role, hide_plan_ids(e.text), e.outside_since) for e in entries]

        def store(connection: sqlite3.Connection) -> None:
            if not late:
                connection.execute("REPLACE INTO threads VALUES (?, ?, ?, ?, ?)", state)
            connection.executemany(
                "INSERT INTO messages"
                " (thread, turn, character, guest, created_at, role, text, outside_since)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                rows,
            )

        return self._db.transact(store)
