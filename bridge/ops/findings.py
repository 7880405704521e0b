"""The dated record of investigations, their probe output, plan results and alerts.

All of it is home text (trust rule 1), except the diary's lines, which hold only configured names.
Triggers copy plan results and alerts from the outbox, and erase what a forgetting has hidden.
"""

import asyncio
import math
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases, templates
from bridge.common.text import fold
from bridge.memory.days import Days, days_named
from bridge.memory.index.words import Word, share_sql, words_in
from bridge.ops.hosts.registry import Hosts
from bridge.ops.plans.store import PlanStore
from bridge.ops.probes.prober import Reading, shorten
from bridge.speech import defang, without_cues
from bridge.storage.database import Database

DAY_SECONDS = 86_400
OPEN_DAYS = 14
MAX_OPEN = 5
MAX_DIARY_LINES = 4
MAX_ENTRY_CHARS = 1_500
MAX_MATCHES = {"investigation": 3, "probe": 3, "plan": 2, "alert": 2}
# A match scores its share of the query's words, and a bonus each for the named day and host.
_MIN_SCORE = 0.5
_BONUS = 0.25


@dataclass(frozen=True, slots=True)
class OpenFinding:
    investigation: int
    at: float
    text: str


class Findings:
    def __init__(
        self, clock: Clock, phrases: Phrases, db: Database, hosts: Hosts, plans: PlanStore
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._db = db
        self._hosts = hosts
        self._plans = plans

    def add(
        self,
        connection: sqlite3.Connection,
        investigation: int | None,
        kind: str,
        at: float,
        text: str,
    ) -> None:
        connection.execute(
            "INSERT INTO findings (at, kind, text, investigation) VALUES (?, ?, ?, ?)",
            (at, kind, text, investigation),
        )

    async def add_alert(self, text: str) -> None:
        """For evidence that is too long for an alert's card."""
        at = self._clock.time()
        await self._db.transact(lambda connection: self.add(connection, None, "alert", at, text))

    def add_readings(
        self,
        connection: sqlite3.Connection,
        investigation: int,
        readings: Mapping[tuple[str, str, str], Reading],
    ) -> None:
        """Each is headed by its probe's description, so that everyday words find it."""
        descriptions = templates(self._say.language)
        for (host, probe, arguments), reading in readings.items():
            if reading.at > self._probe_cutoff():
                about = descriptions.get(f"probes.about.{probe}", "")
                text = f"{host} {probe} {arguments} ({about})\n{reading.text}"
                self.add(connection, investigation, "probe", reading.at, text)

    async def search(self, query: str) -> list[str]:
        """Dated entries that match, oldest first."""
        hosts = [host.name for host in self._hosts.named_in(query)]
        return await asyncio.to_thread(self._search, query, hosts, self._probe_cutoff())

    def latest(self, most: int) -> list[str]:
        """The last day's reports, results and alerts, oldest first."""
        rows = self._db.read(
            "SELECT * FROM findings WHERE kind IN ('investigation', 'plan', 'alert') AND at > ?"
            " ORDER BY id DESC LIMIT ?",
            *(self._clock.time() - DAY_SECONDS, most),
        )
        return [self._entry(row, []) for row in reversed(rows)]

    def open(self) -> list[OpenFinding]:
        """Problems with no plan, or whose plan has neither succeeded nor been rejected."""
        since = self._clock.time() - OPEN_DAYS * DAY_SECONDS
        rows = self._db.read(
            "SELECT id, ended_at, open_problem, NULL FROM investigations"
            " WHERE open_problem != '' AND ended_at > ? UNION"
            " SELECT investigation, created_at, host || ': ' || reason, plan"
            " FROM investigation_plans JOIN plans ON plans.id = plan"
            " WHERE NOT resolved AND state NOT IN ('done', 'rejected') AND created_at > ?"
            " ORDER BY 2 DESC LIMIT ?",
            *(since, since, MAX_OPEN),
        )
        return [
            OpenFinding(investigation, at, text + self._expiry_note(plan_id))
            for investigation, at, text, plan_id in rows
        ]

    def _expiry_note(self, plan_id: str | None) -> str:
        expired = plan_id and (plan := self._plans.get(plan_id)) and plan.state == "expired"
        return self._say("findings.plan_expired") if expired else ""

    def open_lines(self, since: float = 0) -> list[str]:
        return [
            self._say("investigator.findings.open", at=self._clock.local(it.at), text=it.text)
            for it in self.open()
            if it.at >= since
        ]

    def resolve(self, connection: sqlite3.Connection, investigations: Collection[int]) -> None:
        for sql in (
            "UPDATE investigations SET open_problem = '' WHERE id = ?",
            "UPDATE investigation_plans SET resolved = 1 WHERE investigation = ?",
        ):
            connection.executemany(sql, zip(investigations))

    def diary_lines(self, day: date) -> list[str]:
        """The plans that ended that day. Their arguments are left out, since a model chose them."""
        rows = self._db.read(
            "SELECT plan, event, max(id) FROM plan_events WHERE at >= ? AND at < ?"
            " AND event IN ('done', 'failed', 'rolled_back', 'unknown') GROUP BY plan ORDER BY 3",
            *Days(day, day).seconds(self._clock),
        )
        lines = [
            self._say(
                "investigator.findings.diary",
                host=plan.host,
                actions=", ".join(dict.fromkeys(step.action for step in plan.steps)),
                ending=self._say(f"investigator.findings.ending.{ending}"),
            )
            for plan_id, ending, _ in rows[:MAX_DIARY_LINES]
            if (plan := self._plans.get(plan_id))
        ]
        if more := len(rows[MAX_DIARY_LINES:]):
            lines.append(self._say("investigator.findings.diary_more", count=more))
        return lines

    async def delete_expired(self) -> None:
        sql = "DELETE FROM findings WHERE kind = 'probe' AND at <= ?"
        await self._db.write(sql, self._probe_cutoff())

    def _probe_cutoff(self) -> float:
        return self._clock.time() - self._hosts.limits.probe_output_days * DAY_SECONDS

    def _search(self, query: str, hosts: list[str], probe_cutoff: float) -> list[str]:
        words = words_in(query)
        share, values = share_sql(words)
        days = days_named(query, self._clock.now().date())
        start, end = days.seconds(self._clock) if days else (0, 0)
        on_host = " OR ".join(["0", *["instr(body, ?)"] * len(hosts)])
        # The label is searched too, so that "the nas investigation" finds one.
        sql = (
            f"SELECT id, at, kind, body AS text, {share} + {_BONUS} * (at BETWEEN ? AND ?)"
            f" + {_BONUS} * ({on_host}) AS score FROM"
            " (SELECT id, at, kind, text AS body, ? || ' ' || text AS text FROM findings"
            "  WHERE kind = ? AND at >= ? AND at < ?)"
            f" WHERE score >= {_MIN_SCORE} ORDER BY score DESC, id DESC LIMIT ?"
        )
        rows = []
        for kind, most in MAX_MATCHES.items():
            label = self._say(f"investigator.findings.kind.{kind}")
            period = (0.0, math.inf)
            if kind == "probe":  # Another day's figures would pass for those of the day named.
                period = (max(start, probe_cutoff), end or math.inf)
            rows += self._db.read(sql, *values, start, end, *hosts, label, kind, *period, most)
        return [self._entry(row, words) for row in sorted(rows, key=lambda row: row["at"])]

    def _entry(self, row: sqlite3.Row, words: list[Word]) -> str:
        text = row["text"] if row["kind"] == "probe" else without_cues(row["text"])
        return self._say(
            "investigator.findings.entry",
            moment=self._say.moment(self._clock.local(row["at"])),
            label=self._say(f"investigator.findings.kind.{row['kind']}"),
            text=defang(_excerpt(text.strip(), words)),
        )


def _excerpt(text: str, words: list[Word]) -> str:
    """The start and the end of a long text, and the lines between them that have a word."""
    if (short := shorten(text, MAX_ENTRY_CHARS)) == text:
        return text
    matching = [
        line
        for line in text.splitlines()
        if line not in short and any(word.written in fold(line) for word in words)
    ]
    return "\n".join([short, *matching])[: MAX_ENTRY_CHARS * 2]
