"""Stores reports, which are what the avatar says unasked, until they are acknowledged."""

import asyncio
import logging
import math
import sqlite3
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace

from bridge.common.errors import NotFoundError, StorageError
from bridge.common.marks import Mark
from bridge.common.scheduler import Scheduler
from bridge.storage.database import Database

log = logging.getLogger(__name__)

DEFAULT_THREAD = "default"
GREETING, NUDGE = SMALL_TALK = ("greeting", "nudge")
"""Kinds of report that are never pushed, and are dropped in quiet hours."""
STORE_RETRY_SECONDS = 5
LATE_SECONDS = 3600
KEPT_REPORTS = 1_000
"""Applies to acknowledged and expired reports. A waiting one is kept however old it is."""
_WARNING_ID = 0

asking_device = ContextVar("asking_device", default="")
"""Set for a turn. The tasks that it starts inherit it, and so their reports know where to go."""


@dataclass(frozen=True, slots=True)
class Report:
    kind: str
    text: str
    """Ready to speak: model text has been through the filter, and ids are inside cards."""
    requested: bool = False
    """The owner asked for it, so it is spoken even in quiet hours."""
    outside: Mark = Mark.HOME
    expires_at: float | None = None
    id: int = 0
    created_at: float = 0
    sent_order: int | None = None
    late_text: str = ""
    """Takes the place of `text` once the report has waited an hour."""
    asked_from: str = ""
    """The device on which the owner asked for it, if that is known."""


_COLUMNS = (
    "kind, text, requested, outside, expires_at, id, created_at, sent_order, late_text, asked_from"
)
# The last one sent stays, since the next one's place in the order follows from it.
_PRUNE = (
    "DELETE FROM outbox WHERE id <= (SELECT max(id) FROM outbox) - ?"
    " AND (closed_at IS NOT NULL OR expires_at < ?)"
    " AND sent_order IS NOT (SELECT coalesce(max(sent_order), 0) FROM outbox)"
)


class Outbox:
    def __init__(self, db: Database, scheduler: Scheduler, storage_warning: str) -> None:
        """`storage_warning` is said once, in place of the reports that a full disk keeps out."""
        self._db = db
        self._clock = scheduler.clock
        self._storage_warning = storage_warning
        self._warning: Report | None = None
        self._warned = False
        self._closed_unsaved: dict[int, float] = {}
        self._retry_job = scheduler.add(self._save_closed)
        self.on_post: list[Callable[[], None]] = []

    async def post(
        self, report: Report, together_with: Callable[[sqlite3.Connection], bool] | None = None
    ) -> int | None:
        """`together_with` runs in the same transaction. If it gives False, nothing is posted."""
        values = (report.kind, report.text, report.requested, report.outside, report.expires_at)
        now, device = self._clock.time(), asking_device.get() if report.requested else ""

        def store(connection: sqlite3.Connection) -> int | None:
            if together_with and not together_with(connection):
                return None
            connection.execute(_PRUNE, (KEPT_REPORTS, now))
            return connection.execute(
                "INSERT INTO outbox"
                " (kind, text, requested, outside, expires_at, created_at, late_text, asked_from)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*values, now, report.late_text, device),
            ).lastrowid

        try:
            report_id = await self._db.transact(store)
        except StorageError:
            if not self._warned:
                text, asked = self._storage_warning, report.requested
                self._warning = Report("storage", text, asked, outside=Mark.NONE, id=_WARNING_ID)
                self._notify()
            raise
        self._warning, self._warned = None, False
        self._notify()
        return report_id

    async def post_without_fail(
        self, report: Report, together_with: Callable[[sqlite3.Connection], bool]
    ) -> None:
        """For work that cannot be done again, so this waits out a full disk."""
        while True:
            try:
                await self.post(report, together_with)
            except StorageError as error:
                log.error("A report is waiting to be stored: %s", error)
                await asyncio.sleep(STORE_RETRY_SECONDS)
            else:
                return

    def waiting(self) -> list[Report]:
        """Every report that is neither acknowledged nor stale, oldest first."""
        now = self._clock.time()
        where = "closed_at IS NULL AND (expires_at IS NULL OR expires_at > ?) ORDER BY id"
        stored = [
            replace(it, text=it.late_text)
            if it.late_text and now - it.created_at > LATE_SECONDS
            else it
            for it in self._select(where, now)
        ]
        return [it for it in (*stored, self._warning) if it and it.id not in self._closed_unsaved]

    def sent_after(self, order: int, *, within: float, most: int) -> list[Report]:
        since = self._clock.time() - within
        where = "sent_order > ? AND sent_at > ? ORDER BY sent_order DESC LIMIT ?"
        return self._select(where, order, since, most)[::-1]

    async def close(self, report_id: int) -> bool:
        """Acknowledges or withdraws a report. False if that had been done already."""
        if report_id == _WARNING_ID:
            warning, self._warning = self._warning, None
            self._warned |= bool(warning)
            return bool(warning)
        if not (row := self._db.one("SELECT closed_at FROM outbox WHERE id = ?", report_id)):
            raise NotFoundError(f"There is no report {report_id}.")
        if row["closed_at"] is not None or report_id in self._closed_unsaved:
            return False
        self._closed_unsaved[report_id] = self._clock.time()
        await self._save_closed()
        if self._closed_unsaved:
            self._retry_job.wake()
        return True

    async def withdraw(self, *kinds: str) -> None:
        for report in self.waiting():
            if report.kind in kinds:
                await self.close(report.id)

    def close_within(self, connection: sqlite3.Connection, reports: Sequence[Report]) -> None:
        """Withdraws them as a part of the caller's transaction."""
        sql = "UPDATE outbox SET closed_at = ? WHERE id = ? AND closed_at IS NULL"
        connection.executemany(sql, [(self._clock.time(), report.id) for report in reports])

    async def merge(self, reports: Sequence[Report], text: str) -> None:
        """Puts `text` in the first one's place and closes the rest, unless one has gone out."""
        ids = [report.id for report in reports]

        def store(connection: sqlite3.Connection) -> None:
            unsent = "SELECT 1 FROM outbox WHERE id = ? AND coalesce(sent_at, closed_at) IS NULL"
            if all(connection.execute(unsent, (each,)).fetchone() for each in ids):
                connection.execute("UPDATE outbox SET text = ? WHERE id = ?", (text, ids[0]))
                self.close_within(connection, reports[1:])

        await self._db.transact(store)

    async def mark_sent(self, reports: Sequence[Report]) -> None:
        """A report enters the chat model's context only once it is marked as sent."""
        rows = [(self._clock.time(), it.text, it.id) for it in reports if not it.sent_order]
        sql = (
            "UPDATE outbox SET sent_at = ?, text = iif(late_text = ?, late_text, text),"
            " sent_order = (SELECT coalesce(max(sent_order), 0) + 1 FROM outbox) WHERE id = ?"
        )
        if rows:
            await self._db.transact(lambda connection: connection.executemany(sql, rows).rowcount)

    async def _save_closed(self) -> float:
        """On a full disk the closed ids stay in memory, so that their reports are not repeated."""
        if not (rows := [(at, report_id) for report_id, at in self._closed_unsaved.items()]):
            return math.inf
        sql = "UPDATE outbox SET closed_at = ? WHERE id = ? AND closed_at IS NULL"
        try:
            await self._db.transact(lambda connection: connection.executemany(sql, rows).rowcount)
        except StorageError as error:
            log.debug("A restart now would repeat %d reports. %s", len(rows), error)
            return self._clock.time() + STORE_RETRY_SECONDS
        for _, report_id in rows:
            self._closed_unsaved.pop(report_id, None)
        return math.inf

    def _select(self, where: str, *values: object) -> list[Report]:
        rows = self._db.read(f"SELECT {_COLUMNS} FROM outbox WHERE {where}", *values)
        return [replace(Report(*row), outside=Mark(row["outside"])) for row in rows]

    def _notify(self) -> None:
        for notify in self.on_post:
            notify()
