"""The record of what is wrong, from which each start and each end is reported exactly once."""

import asyncio
import math
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bridge.core import Core
from bridge.outbox import Report
from bridge.rounds import Rounds
from bridge.speech import card, defang, words_of

ALERT = "monitor"
WEBHOOK = "webhook"
NOTICE = "notice"
"""A webhook's message that has no end, such as a test or a certificate's warning."""

MAX_NAMED_ALOUD = 3
MAX_SHOWN = 20
GATHER_SECONDS = 60
KEEP_SECONDS = 30 * 86_400


def one_line(text: str, most: int) -> str:
    """JSON can carry half of a surrogate pair, which SQLite would refuse."""
    return " ".join(text[: most * 4].split())[:most].encode(errors="replace").decode()


class Key(NamedTuple):
    host: str
    check: str
    subject: str = ""


@dataclass(frozen=True, slots=True)
class Problem:
    key: Key
    name: str
    detail: str
    since: float
    ended_at: float | None = None
    id: int = 0

    @property
    def is_notice(self) -> bool:
        return self.key.check == NOTICE


class Problems:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._say = core.phrases
        self._tell_at = -math.inf
        self._note = ""
        self._telling = asyncio.Lock()
        self.rounds = Rounds(core.clock, self._tell_when_due)

    def open(self) -> list[Problem]:
        return self._select("ended_at IS NULL")

    def told_since(self, moment: float) -> list[Problem]:
        return self._select("told_at >= ?", moment)

    def count_since(self, moment: float) -> int:
        sql = "SELECT count(*) FROM problems WHERE since > ?"
        return int(self._core.db.read(sql, moment)[0][0])

    async def record(self, started: Sequence[Problem], ended: Sequence[Key]) -> None:
        """One that is open already does not start again, nor does one end that never started."""
        now = self._core.clock.time()

        def store(connection: sqlite3.Connection) -> None:
            connection.executemany(
                "UPDATE problems SET ended_at = ?, told_at = NULL"
                ' WHERE host = ? AND "check" = ? AND subject = ? AND ended_at IS NULL',
                [(now, *key) for key in ended],
            )
            connection.executemany(
                'INSERT OR IGNORE INTO problems (host, "check", subject, name, detail, since,'
                " ended_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
                [(*it.key, it.name, it.detail, it.since, it.ended_at) for it in started],
            )
            connection.execute("DELETE FROM problems WHERE ended_at < ?", (now - KEEP_SECONDS,))

        await self._core.db.transact(store)

    async def forget(self, problems: Sequence[Problem]) -> None:
        """For what is no longer watched: nobody knows that it has recovered."""
        sql, ids = "DELETE FROM problems WHERE id = ?", [(problem.id,) for problem in problems]
        if ids:
            await self._core.db.transact(
                lambda connection: connection.executemany(sql, ids).rowcount
            )

    async def tell(self, note: str = "") -> bool:
        """Everything that has not been reported, as one report."""
        async with self._telling:
            if news := self._select("told_at IS NULL"):
                await self._post(news, note or self._note)
                self._note = ""
        return bool(news)

    def tell_soon(self, note: str) -> None:
        self._note = self._note or note
        self.rounds.wake()

    async def _post(self, news: Sequence[Problem], note: str) -> None:
        def mark(connection: sqlite3.Connection) -> bool:
            # One that has ended since it was read stays untold.
            sql = (
                "UPDATE problems SET told_at = ? WHERE id = ? AND told_at IS NULL AND ended_at IS ?"
            )
            rows = [(self._core.clock.time(), it.id, it.ended_at) for it in news]
            return connection.executemany(sql, rows).rowcount > 0

        await self._core.outbox.post(Report(ALERT, self._wording(news, note)), together_with=mark)

    def summary(self, since: float) -> str:
        """One report in place of all that were posted since then."""
        problems = self.told_since(since)
        return f"{self._say('proactive.alert.summary')}\n{self._wording(problems)}"

    def sentences(self, problems: Sequence[Problem]) -> str:
        groups = {
            "started": [it for it in problems if not it.ended_at],
            "ended": [it for it in problems if it.ended_at and not it.is_notice],
            "notice": [it for it in problems if it.is_notice],
        }
        return "".join(
            self._say(f"proactive.alert.{phrase}", names=self._names(group)) + "\n"
            for phrase, group in groups.items()
            if group
        )

    def lines(self, problems: Sequence[Problem]) -> list[str]:
        """For a card: what is still wrong comes first."""
        shown = sorted(problems, key=lambda problem: bool(problem.ended_at))[:MAX_SHOWN]
        lines = [self._line(problem) for problem in shown]
        if others := len(problems) - len(shown):
            lines.append(self._say("reminders.list.others", count=others))
        return lines

    def _wording(self, problems: Sequence[Problem], note: str = "") -> str:
        shown = card(self._say("proactive.alert.title"), *self.lines(problems))
        return (self.sentences(problems) + note).rstrip() + shown

    def _names(self, problems: Sequence[Problem]) -> str:
        names = list(dict.fromkeys(problem.name for problem in problems))
        aloud = [words_of(name.replace("`", "")) for name in names[:MAX_NAMED_ALOUD]]
        said, *rest = (self._say("proactive.alert.name", name=name) for name in aloud)
        for name in rest:
            said = self._say("proactive.alert.also", names=said, name=name)
        if others := len(names) - len(aloud):
            return self._say("proactive.alert.and_others", names=said, count=others)
        return said

    def _line(self, problem: Problem) -> str:
        local = self._core.clock.local
        state = "notice" if problem.is_notice else "ended" if problem.ended_at else "started"
        return self._say(
            f"proactive.alert.{state}_line",
            since=local(problem.since),
            until=local(problem.ended_at or problem.since),
            name=defang(problem.name),
            detail=defang(problem.detail),
        )

    async def _tell_when_due(self) -> float:
        """The first webhook is reported at once. Those on its heels wait, and share one report."""
        now = self._core.clock.time()
        if now < self._tell_at <= now + GATHER_SECONDS:
            return self._tell_at
        if await self.tell():
            self._tell_at = now + GATHER_SECONDS
        return math.inf

    def _select(self, where: str, *values: object) -> list[Problem]:
        rows = self._core.db.read(
            'SELECT host, "check", subject, name, detail, since, ended_at, id'
            f" FROM problems WHERE {where} ORDER BY +id",
            *values,
        )
        return [Problem(Key(*row[:3]), *row[3:]) for row in rows]
