"""Each past day's conversation, as a few lines in the character's voice."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import date, timedelta

from bridge.common.background import WorkerThread
from bridge.common.clock import Clock
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.common.tags import TAG_NAMES
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.memory.conversations import exchanges_on
from bridge.memory.days import Days
from bridge.memory.facts import rows
from bridge.memory.facts.fact import MAX_CHARS, one_line
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.speech import words_of
from bridge.storage.database import Database

MAX_ENTRY_CHARS = 800
_NOTES_DAYS = 7
_CONVERSATION_CHARS = 12_000
_SMALL_LANE_CHARS = 3_000


class Diary:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        characters: Characters,
        coordinator: Coordinator,
        reader: WorkerThread,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._db = db
        self._characters = characters
        self._coordinator = coordinator
        self._reader = reader
        self._writing = asyncio.Lock()
        self.notes: list[Callable[[date], list[str]]] = []
        """Sources of lines that code adds to a day's entry. They must hold no outside text."""

    async def days_due(self) -> list[date]:
        """Past days with conversation and no entry yet, newest first."""
        return await self._reader.run(self._days_due)

    async def write(self, day: date) -> None:
        """Does nothing for a day that has had its entry, or had no conversation."""
        async with self._writing:
            if not self._db.one("SELECT 1 FROM diary_days WHERE day = ?", day.isoformat()):
                await self._write(day)

    async def _write(self, day: date) -> None:
        retractions = self._db.get_state("retractions")
        exchanges = await self._reader.run(
            exchanges_on, self._clock, self._say, self._db, Days(day, day)
        )
        notes = await self._reader.run(self._notes_on, day)
        if not exchanges and not notes:
            return
        entry = await self._summarise(day, "\n".join(exchange.text for exchange in exchanges))
        text = " ".join([entry, *notes])[:MAX_CHARS]
        at = exchanges[-1].at if exchanges else Days(day, day).seconds(self._clock)[1] - 1
        draft = rows.NewFact(text, at, "diary", source="diary", day=day.isoformat())

        def store(connection: sqlite3.Connection) -> None:
            # It may tell of something that was forgotten while the model wrote. The day stays due.
            sql = "SELECT 1 FROM state WHERE key = 'retractions' AND value = ?"
            if connection.execute(sql, (retractions,)).fetchone():
                rows.insert(connection, draft)

        await self._db.transact(store)

    async def _summarise(self, day: date, talk: str) -> str:
        """A day too long for one request is summarised in parts, and then the parts are."""
        summaries, phrase = list[str](), "memory.diary.request"
        while talk:
            summary, talk = await self._summarise_start(day, talk, phrase)
            summaries.append(summary)
            if not talk and len(summaries) > 1:
                talk, summaries, phrase = "\n".join(summaries), [], "memory.diary.merge"
        return "".join(summaries)

    async def _summarise_start(self, day: date, talk: str, phrase: str) -> tuple[str, str]:
        """Returns a summary of as much as the lane that answers can read, and the rest."""
        character = self._characters.active
        system = self._say(
            "memory.diary.system", name=character.name, personality=character.personality
        )
        request = ModelRequest("chat", system, background=True, job="diary")
        async with aclosing(self._coordinator.attempts(request)) as attempts:
            async for attempt in attempts:
                small = self._settings.profile_limit(attempt.lane) is not None
                part, rest = _split(talk, _SMALL_LANE_CHARS if small else _CONVERSATION_CHARS)
                message = Message("user", self._say(phrase, day=day, talk=part))
                result = await attempt.complete(replace(request, messages=[message]))
        if not (text := one_line(words_of(result.text, TAG_NAMES))[:MAX_ENTRY_CHARS]):
            raise UnavailableError("The model wrote nothing.")
        return text, rest

    def _notes_on(self, day: date) -> list[str]:
        return [line for source in self.notes for line in source(day)]

    def _days_due(self) -> list[date]:
        clock, db = self._clock, self._db
        done = {day for (day,) in db.read("SELECT day FROM diary_days")}
        sql = (
            "SELECT created_at FROM recallable WHERE created_at < ? AND outside_since IS NULL"
            " ORDER BY created_at DESC LIMIT 1"
        )
        day, due = clock.now().date(), []
        while row := db.one(sql, Days(day, day).seconds(clock)[0]):
            if (day := clock.local(row[0]).date()).isoformat() not in done:
                due.append(day)
        recent = (clock.now().date() - timedelta(ago) for ago in range(1, _NOTES_DAYS + 1))
        due += [day for day in recent if day.isoformat() not in done and self._notes_on(day)]
        return sorted(set(due), reverse=True)


def _split(talk: str, max_chars: int) -> tuple[str, str]:
    """At the end of a line, unless that would leave the first part less than half full."""
    if len(talk) <= max_chars:
        return talk, ""
    end = talk.rfind("\n", max_chars // 2, max_chars) + 1 or max_chars
    return talk[:end], talk[end:]
