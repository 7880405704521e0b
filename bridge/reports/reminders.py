"""Reminders: stored in SQLite, and handed to the outbox when they fall due. No model is used.

A routine is stored and timed in the same way. When it falls due it is left for its runner.
"""

import asyncio
import math
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from datetime import datetime

from bridge.common.errors import InputError, NotFoundError, TooLargeError, UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.reports.outbox import Outbox, Report
from bridge.reports.repeats import describe_repeat, next_time
from bridge.reports.schedule import MAX_YEARS_AHEAD
from bridge.reports.times import read_zone
from bridge.speech import card, defang, words_of
from bridge.storage.database import Database

MAX_TEXT_CHARS = 400
MAX_PENDING = 10_000
LATE_SECONDS = 60
REPORT_KIND = "reminder"
# A firing is kept this long, and meanwhile the clock is checked this often for having gone back.
KEEP_FIRING_SECONDS = 7 * 86_400
CLOCK_CHECK_SECONDS = 5
SNOOZE_SECONDS = 900

_COLUMNS = "id, text, due_at, repeat, start, zone, until, via, report"
_VALUES = "?, ?, ?, ?, ?, ?, ?, ?, ?"
# A routine's last run may have fallen due and still wait, as it does in quiet hours.
_OWED = "reminder_firings WHERE awaiting_run AND id NOT IN (SELECT id FROM reminders)"


@dataclass(frozen=True, slots=True)
class Reminder:
    id: int
    text: str
    due_at: float
    repeat: str
    start: str
    zone: str
    """Of `start`, or empty for the owner's."""
    until: float | None
    via: str = ""
    """For a routine, how its text is carried out: `investigate`, `search` or `weather`."""
    report: str = ""
    """For a routine, `always` or `problems`."""


class Reminders:
    def __init__(
        self, enabled: bool, scheduler: Scheduler, phrases: Phrases, db: Database, outbox: Outbox
    ) -> None:
        self._enabled = enabled
        self._clock = scheduler.clock
        self._say = phrases
        self._db = db
        self._outbox = outbox
        self._job = scheduler.add(self._fire_due)
        self.on_routine_due: list[Callable[[], None]] = []

    def pending(self, *, most: int = MAX_PENDING, before: float = math.inf) -> list[Reminder]:
        """All that have yet to be said or run, soonest first."""
        owed = self._db.read(f"SELECT {_COLUMNS} FROM {_OWED} ORDER BY due_at")
        return [*(Reminder(*row) for row in owed), *self._scheduled(most, before)][:most]

    def count(self) -> int:
        sql = f"SELECT (SELECT count(*) FROM reminders) + count(*) FROM {_OWED}"
        return int(self._db.read(sql)[0][0])

    def awaiting_run(self, reports: Sequence[str]) -> Reminder | None:
        """The routine that has waited longest since it fell due, of those with such a `report`."""
        sql = f"SELECT {_COLUMNS} FROM reminder_firings WHERE awaiting_run ORDER BY due_at"
        waiting = (Reminder(*row) for row in self._db.read(sql) if self._enabled)
        return next((it for it in waiting if it.report in reports), None)

    def finish_run(self, routine: Reminder) -> Callable[[sqlite3.Connection], bool]:
        """A transaction that gives False if the routine was cancelled while it ran."""
        sql = "UPDATE reminder_firings SET awaiting_run = 0 WHERE id = ?"
        return lambda connection: connection.execute(sql, (routine.id,)).rowcount > 0

    def just_said(self) -> Reminder | None:
        """The reminder that was the last thing reported, if that was a short while ago."""
        for report in self._outbox.sent_after(0, within=SNOOZE_SECONDS, most=1):
            sql = f"SELECT {_COLUMNS} FROM reminder_firings ORDER BY fired_at DESC LIMIT 50"
            fired = (Reminder(*row) for row in self._db.read(sql))
            return next((it for it in fired if report.text.endswith(self._card(it))), None)
        return None

    def when(self, reminder: Reminder) -> str:
        """Its next time as a full local date, and how it repeats."""
        say, local = self._say, self._clock.local
        notes = [describe_repeat(reminder.repeat, say)] if reminder.repeat else []
        if reminder.zone:
            there = datetime.fromtimestamp(reminder.due_at, read_zone(reminder.zone))
            notes.append(say("reminders.in_zone", at=there, zone=reminder.zone))
        if reminder.until:
            notes.append(say("reminders.until", moment=say.moment(local(reminder.until))))
        if reminder.via:
            notes.append(say(f"routines.via.{reminder.via}"))
        if reminder.report == "problems":
            notes.append(say("routines.report.problems"))
        moment = say.moment(local(reminder.due_at))
        return (
            say("reminders.with_notes", moment=moment, notes=", ".join(notes)) if notes else moment
        )

    def line(self, reminder: Reminder) -> str:
        """One row of a card."""
        return f"#{reminder.id} {self.when(reminder)} {defang(reminder.text)}"

    def check(
        self, text: str, start: datetime, repeat: str = "", until: datetime | None = None
    ) -> float:
        """The time at which it would first fire. A refusal can be spoken."""
        now = self._clock.now()
        if not self._enabled:
            raise UnavailableError(self._say("reminders.refused.off"), "proactive.reminders = true")
        if not text.strip():
            raise InputError(self._say("reminders.refused.no_text"))
        if len(text) > MAX_TEXT_CHARS:
            raise TooLargeError(self._say("reminders.refused.too_long", most=MAX_TEXT_CHARS))
        if start.year > now.year + MAX_YEARS_AHEAD:
            raise InputError(self._say("reminders.refused.too_far", years=MAX_YEARS_AHEAD))
        if self.count() >= MAX_PENDING:
            raise TooLargeError(self._say("reminders.refused.too_many", most=MAX_PENDING))
        if repeat and start.year >= now.year - MAX_YEARS_AHEAD:
            first = next_time(repeat, start, now.timestamp())
            if first == math.inf:
                raise InputError(self._say("reminders.refused.never"))
            if until and (until.year < now.year - 1 or until.timestamp() < first):
                raise InputError(self._say("reminders.refused.ends_too_soon"))
            return first
        if start.year < now.year - 1 or start.timestamp() <= now.timestamp():
            raise InputError(
                self._say("reminders.refused.past", moment=self._say.spoken_moment(start, now))
            )
        return start.timestamp()

    async def add(
        self,
        text: str,
        start: datetime,
        repeat: str = "",
        until: datetime | None = None,
        *,
        via: str = "",
        report: str = "",
    ) -> Reminder:
        """A repeat follows the zone of `start`. Asking twice for the same thing gives one."""
        due_at = self.check(text, start, repeat, until)
        (row,) = await self._db.write(
            "INSERT INTO reminders (text, due_at, repeat, start, zone, until, via, report)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET start = excluded.start, zone = excluded.zone, until = excluded.until,"
            f" report = excluded.report RETURNING {_COLUMNS}",
            " ".join(text.split()),
            due_at,
            repeat,
            start.replace(tzinfo=None).isoformat(),
            "" if start.tzinfo == self._clock.zone else str(start.tzinfo),
            until.timestamp() if until else None,
            via,
            report,
        )
        self._job.wake()
        return Reminder(*row)

    async def cancel(self, reminder_id: int) -> Reminder:
        # As text, which SQLite compares as a number without minding its size.
        number = (str(reminder_id),)

        def delete(connection: sqlite3.Connection) -> list[sqlite3.Row]:
            sql = f"SELECT {_COLUMNS} FROM {_OWED} AND id = ?"
            owed = connection.execute(sql, number).fetchall()
            connection.execute("DELETE FROM reminder_firings WHERE id = ?", number)
            sql = f"DELETE FROM reminders WHERE id = ? RETURNING {_COLUMNS}"
            return connection.execute(sql, number).fetchall() or owed

        if not (rows := await self._db.transact(delete)):
            raise NotFoundError(self._say("reminders.cancel.not_found"))
        return Reminder(*rows[0])

    def _scheduled(self, most: int, before: float = math.inf) -> list[Reminder]:
        sql = f"SELECT {_COLUMNS} FROM reminders WHERE due_at < ? ORDER BY due_at LIMIT ?"
        return [Reminder(*row) for row in self._db.read(sql, before, most)]

    async def _fire_due(self) -> float:
        if not self._enabled:
            return math.inf
        db, now = self._db, self._clock.time()
        sql = (
            f"SELECT {_COLUMNS}, fired_at FROM reminder_firings WHERE fired_at > ? AND NOT restored"
        )
        early = db.read(f"{sql} LIMIT 50", now + LATE_SECONDS)
        await asyncio.gather(*(self._restore(Reminder(*row[:-1]), row[-1], now) for row in early))
        due = self._scheduled(50, before=math.nextafter(now, math.inf))
        await asyncio.gather(*(self._fire(reminder, now) for reminder in due))
        soonest = next((reminder.due_at for reminder in self._scheduled(1)), math.inf)
        if not db.one("SELECT 1 FROM reminder_firings LIMIT 1"):
            return soonest
        # Until a routine has run, its firing is the only record that the run is owed.
        expired = "FROM reminder_firings WHERE fired_at < ? AND NOT awaiting_run"
        if db.one(f"SELECT 1 {expired}", cutoff := now - KEEP_FIRING_SECONDS):
            await db.write(f"DELETE {expired}", cutoff)
        return now if early else min(soonest, now + CLOCK_CHECK_SECONDS)

    async def _fire(self, reminder: Reminder, now: float) -> None:
        late = now - reminder.due_at > LATE_SECONDS
        sql = "SELECT due_at, fired_at FROM reminder_firings WHERE id = ? AND restored"
        last = self._db.one(sql, reminder.id)
        if late and last and last["fired_at"] <= min(now, last["due_at"] + LATE_SECONDS):
            # It had fired on time and the clock has jumped forward again, so the clock was
            # behind for a while, and the firing was a real one.
            await self._undo_restore(reminder, last["due_at"])
            return
        following = self.next_time(reminder, now)

        def advance(connection: sqlite3.Connection) -> bool:
            """False if it has just been cancelled."""
            if moved := _reschedule(connection, reminder, following):
                connection.execute(
                    f"REPLACE INTO reminder_firings ({_COLUMNS}, fired_at, awaiting_run)"
                    f" VALUES ({_VALUES}, ?, ?)",
                    (*astuple(reminder), now, bool(reminder.via)),
                )
            return moved

        if reminder.via:
            await self._db.transact(advance)
            for notify in self.on_routine_due:
                notify()
            return

        at, text = self._clock.local(reminder.due_at), words_of(reminder.text)
        on_time, delayed = (
            self._say(f"reminders.{phrase}", at=at, text=text) + self._card(reminder)
            for phrase in ("due", "late")
        )
        report = Report(
            REPORT_KIND,
            delayed if late else on_time,
            requested=True,
            outside=Mark.NONE,
            # A repeat that nobody heard gives way to the next one, so that they do not pile up.
            expires_at=following,
            late_text=delayed,
        )
        await self._outbox.post(report, together_with=advance)

    async def _restore(self, fired: Reminder, fired_at: float, now: float) -> None:
        """The clock is now earlier than this firing, so the real time for it may be yet to come."""
        just_due = now - LATE_SECONDS < fired.due_at <= now
        due_at = fired.due_at if just_due else self.next_time(fired, now)

        # Its report would apologise for a delay that never was.
        is_untrue = due_at and due_at <= fired.due_at < fired_at - LATE_SECONDS
        waiting, ending = self._outbox.waiting() if is_untrue else [], self._card(fired)
        untrue = [it for it in waiting if it.kind == REPORT_KIND and it.text.endswith(ending)]

        def put_back(connection: sqlite3.Connection) -> None:
            self._outbox.close_within(connection, untrue)
            mark = "UPDATE reminder_firings SET restored = 1 WHERE id = ?"
            if connection.execute(mark, (fired.id,)).rowcount and due_at:  # Unless cancelled.
                row = astuple(replace(fired, due_at=due_at))
                connection.execute(f"REPLACE INTO reminders ({_COLUMNS}) VALUES ({_VALUES})", row)

        await self._db.transact(put_back)

    async def _undo_restore(self, reminder: Reminder, fired_for: float) -> None:
        following = self.next_time(reminder, fired_for)

        def advance(connection: sqlite3.Connection) -> None:
            _reschedule(connection, reminder, following)
            sql = "UPDATE reminder_firings SET restored = 0 WHERE id = ?"
            connection.execute(sql, (reminder.id,))

        await self._db.transact(advance)

    def next_time(self, reminder: Reminder, after: float) -> float | None:
        if not reminder.repeat:
            return reminder.due_at if reminder.due_at > after else None
        zone = read_zone(reminder.zone) if reminder.zone else self._clock.zone
        start = datetime.fromisoformat(reminder.start).replace(tzinfo=zone)
        due_at = next_time(reminder.repeat, start, after)
        return due_at if due_at < math.inf and due_at <= (reminder.until or math.inf) else None

    def _card(self, reminder: Reminder) -> str:
        return card(self._say("reminders.title"), self.when(reminder), defang(reminder.text))


def _reschedule(connection: sqlite3.Connection, reminder: Reminder, due_at: float | None) -> bool:
    """Gives it its next time, or deletes it when it has none. False if it is gone already."""
    if due_at is None:
        return connection.execute("DELETE FROM reminders WHERE id = ?", (reminder.id,)).rowcount > 0
    sql = "UPDATE OR REPLACE reminders SET due_at = ? WHERE id = ?"
    return connection.execute(sql, (due_at, reminder.id)).rowcount > 0
