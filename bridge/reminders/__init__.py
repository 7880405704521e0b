"""Reminders: stored in SQLite, and handed to the outbox when they fall due. No model is used."""

import asyncio
import math
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from bridge.core import Core
from bridge.errors import InputError, NotFoundError, TooLargeError, UnavailableError
from bridge.outbox import Report
from bridge.reminders.repeats import describe_repeat, next_time
from bridge.rounds import Rounds
from bridge.speech import card, defang, words_of
from bridge.speech import speakable as speakable

MAX_TEXT_CHARS = 400
MAX_PENDING = 10_000
MAX_YEARS_AHEAD = 50
LATE_SECONDS = 60

_COLUMNS = "id, text, due_at, repeat, start"


@dataclass(frozen=True, slots=True)
class Reminder:
    id: int
    text: str
    due_at: float
    repeat: str
    start: str


class Reminders:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._say = core.phrases
        self._rounds = Rounds(core.clock, self._fire_due)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self._core.settings.proactive.reminders:
            self._core.background.spawn(self._rounds.run_for_ever())
        yield

    def pending(self, *, most: int = MAX_PENDING, before: float = math.inf) -> list[Reminder]:
        """Soonest first."""
        sql = f"SELECT {_COLUMNS} FROM reminders WHERE due_at < ? ORDER BY due_at LIMIT ?"
        return [Reminder(*row) for row in self._core.db.read(sql, before, most)]

    def count(self) -> int:
        return int(self._core.db.read("SELECT count(*) FROM reminders")[0][0])

    def when(self, reminder: Reminder) -> str:
        """Its next time as a full local date, and how it repeats."""
        moment = self._say.moment(self._core.clock.local(reminder.due_at))
        if not reminder.repeat:
            return moment
        rule = describe_repeat(reminder.repeat, self._say)
        return self._say("reminders.repeating", moment=moment, rule=rule)

    def line(self, reminder: Reminder) -> str:
        """One row of a card."""
        return f"#{reminder.id} {self.when(reminder)} {defang(reminder.text)}"

    def check(self, text: str, start: datetime, repeat: str = "") -> float:
        """The time at which it would first fire. A refusal can be spoken."""
        now = self._core.clock.now()
        if not self._core.settings.proactive.reminders:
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
            return next_time(repeat, start, now.timestamp())
        if start.year < now.year or start.timestamp() <= now.timestamp():
            raise InputError(self._say("reminders.refused.past", moment=self._say.moment(start)))
        return start.timestamp()

    async def add(self, text: str, start: datetime, repeat: str = "") -> Reminder:
        """`start` is in the owner's zone. Asking twice for the same thing gives one reminder."""
        due_at = self.check(text, start, repeat)
        (row,) = await self._core.db.write(
            "INSERT INTO reminders (text, due_at, repeat, start) VALUES (?, ?, ?, ?)"
            f" ON CONFLICT DO UPDATE SET start = excluded.start RETURNING {_COLUMNS}",
            " ".join(text.split()),
            due_at,
            repeat,
            start.replace(tzinfo=None).isoformat(),
        )
        self._rounds.wake()
        return Reminder(*row)

    async def cancel(self, reminder_id: int) -> Reminder:
        sql = f"DELETE FROM reminders WHERE id = ? RETURNING {_COLUMNS}"
        # As text, which SQLite compares as a number without minding its size.
        if not (rows := await self._core.db.write(sql, str(reminder_id))):
            raise NotFoundError(self._say("reminders.cancel.not_found"))
        return Reminder(*rows[0])

    async def _fire_due(self) -> float:
        now = self._core.clock.time()
        due = self.pending(most=50, before=math.nextafter(now, math.inf))
        await asyncio.gather(*(self._fire(reminder, now) for reminder in due))
        return next((reminder.due_at for reminder in self.pending(most=1)), math.inf)

    async def _fire(self, reminder: Reminder, now: float) -> None:
        following = None
        if reminder.repeat:
            start = datetime.fromisoformat(reminder.start).replace(tzinfo=self._core.clock.zone)
            following = next_time(reminder.repeat, start, now)

        def move_on(connection: sqlite3.Connection) -> bool:
            """False if it has just been cancelled."""
            if following is None:
                moved = connection.execute("DELETE FROM reminders WHERE id = ?", (reminder.id,))
            else:
                sql = "UPDATE OR REPLACE reminders SET due_at = ? WHERE id = ?"
                moved = connection.execute(sql, (following, reminder.id))
            return moved.rowcount > 0

        phrase = "late" if now - reminder.due_at > LATE_SECONDS else "due"
        # It names its time, since a window may not take it until much later.
        at = self._core.clock.local(reminder.due_at)
        said = self._say(f"reminders.{phrase}", at=at, text=words_of(reminder.text))
        shown = card(self._say("reminders.title"), self.when(reminder), defang(reminder.text))
        # A repeat that nobody heard gives way to the next one, so that they do not pile up.
        report = Report(
            "reminder", said + shown, requested=True, outside=False, expires_at=following
        )
        await self._core.outbox.post(report, together_with=move_on)
