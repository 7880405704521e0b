"""The conversation as the owner saw it, cards and reports included.

It holds plan ids, so only clients read it. Prompts are built from the transcript. Triggers add
each report as it is sent, and erase whatever forgetting hides in the transcript or the outbox.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from bridge.common.clock import Clock
from bridge.storage.database import Database
from bridge.storage.transcript import Thread

log = logging.getLogger(__name__)

NEWEST = 2**62
_BATCH_SIZE = 500

_ERASE = "UPDATE chat_log SET message = '', reply = '', state = 'forgotten' WHERE "
_COLUMNS = "id, report, message, reply, character, state, created_at"
_RANGE = "id < ?2 AND id > coalesce((SELECT up_to FROM chat_log_cleared WHERE thread = ?1), 0)"
# Two index ranges merged in order, so a page costs the same however long the log is.
_PAGE = (
    f"SELECT {_COLUMNS} FROM chat_log WHERE thread = ?1 AND {_RANGE} UNION ALL"
    f" SELECT {_COLUMNS} FROM chat_log WHERE thread IS NULL AND {_RANGE} ORDER BY id DESC LIMIT ?3"
)


@dataclass(frozen=True, slots=True)
class LogEntry:
    """A message with its reply, or a report."""

    id: int
    report: int | None
    message: str
    reply: str
    character: str
    state: Literal["writing", "done", "cut_off", "forgotten", "imported"]
    at: float


@dataclass(slots=True)
class Recording:
    """A reply that is on its way to a client."""

    character: str = ""
    pieces: list[str] = field(default_factory=list)

    def add(self, text: str, character: str) -> None:
        self.pieces.append(text)
        self.character = character


class ChatLog:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        # A crash leaves these behind.
        self._queue(
            lambda db: db.execute("UPDATE chat_log SET state = 'cut_off' WHERE state = 'writing'")
        )

    @contextmanager
    def record(self, thread: Thread, message: str, reports: Sequence[str]) -> Iterator[Recording]:
        """Never waits for the disk. `reports` open the reply, and have entries of their own."""
        recording, turn_before, now = Recording(), thread.turn, self._clock.time()
        if thread.guest:
            yield recording
            return
        entry_id, state = None, "cut_off"

        def begin(db: sqlite3.Connection) -> None:
            nonlocal entry_id
            entry_id = db.execute(
                "INSERT INTO chat_log (thread, message, reply, character, state, created_at)"
                " VALUES (?, ?, '', '', 'writing', ?)",
                (thread.id, message, now),
            ).lastrowid

        def end(db: sqlite3.Connection) -> None:
            reply = "".join(recording.pieces)
            for report in reports:
                reply = reply.replace(report.strip("\n") + "\n", "", 1)
            turn = None if thread.turn == turn_before else thread.turn
            db.execute(
                "UPDATE chat_log SET turn = ?, reply = ?, character = ?, state = ?"
                " WHERE id = ? AND state = 'writing' AND created_at = ?",
                (turn, reply, recording.character, state, entry_id, now),
            )

        self._queue(begin)
        try:
            yield recording
            state = "done"
        finally:
            self._queue(end)

    async def page(self, thread: str, most: int, before: int = NEWEST) -> list[LogEntry]:
        """The entries of the owner's thread with that name, newest first."""
        await self._wait_for_writes()
        return [LogEntry(*row) for row in self._db.read(_PAGE, f"owner:{thread}", before, most)]

    async def clear(self, thread: str) -> None:
        """The transcript is untouched, so the character still remembers."""
        db, thread_id = self._db, f"owner:{thread}"
        await self._wait_for_writes()
        (up_to,) = db.read("SELECT coalesce(max(id), 0) FROM chat_log")[0]
        # In batches, since every turn's save waits behind this write.
        batch = "SELECT id FROM chat_log WHERE thread = ? AND id <= ? LIMIT ?"
        sql = f"DELETE FROM chat_log WHERE id IN ({batch})"
        while db.one(batch, thread_id, up_to, 1):
            await db.write(sql, thread_id, up_to, _BATCH_SIZE)
        await db.write("REPLACE INTO chat_log_cleared VALUES (?, ?)", thread_id, up_to)

    async def _wait_for_writes(self) -> None:
        if not self._last_write.done():
            self._db.flush()
            await asyncio.wait([self._last_write])

    def _queue(self, write: Callable[[sqlite3.Connection], object]) -> None:
        self._last_write = self._db.transact(write, defer=True)
        self._last_write.add_done_callback(_log_failure)


def erase_quotations(connection: sqlite3.Connection, quotations: Iterable[str]) -> None:
    """For a forgotten fact, erases what the transcript has no record of.

    That is every exchange with a card that quotes it, and every reply still being written, such
    as the one whose receipt is about to quote it.
    """
    connection.execute(_ERASE + "state = 'writing'")
    connection.executemany(
        _ERASE + "instr(reply, '【') AND instr(substr(reply, instr(reply, '【')), ?)",
        zip(quotations),
    )


def _log_failure(write: asyncio.Future[object]) -> None:
    """The owner hears of a full disk from the turn itself, whose own save fails too."""
    if not write.cancelled() and (error := write.exception()):
        log.error("The chat log misses an entry. %s", error)
