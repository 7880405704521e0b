"""Stored investigations. One that a forgetting has hidden is left out of every answer."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import asdict

from bridge.common.clock import Clock
from bridge.memory.facts.forgetting import hide_late_report
from bridge.ops.findings import Findings
from bridge.ops.investigations.investigation import Conclusion, Investigation, ProbeRun
from bridge.ops.plans.cards import plain_reason
from bridge.ops.plans.store import Plan, PlanStore
from bridge.storage.database import Database


class InvestigationStore:
    def __init__(self, clock: Clock, db: Database, plans: PlanStore, findings: Findings) -> None:
        self._clock = clock
        self._db = db
        self._plans = plans
        self._findings = findings

    async def add(self, new: Investigation) -> None:
        """Also gives it its id."""
        [(new.id,)] = await self._db.write(
            "INSERT INTO investigations (request, requested, state, started_at, round)"
            " VALUES (?, ?, 'running', ?, ?) RETURNING id",
            *(new.request, new.requested, new.started_at, new.round),
        )

    def recent(self, most: int) -> list[Investigation]:
        """Newest first."""
        rows = self._db.read(
            "SELECT id, request, requested, started_at, state, report, steps, round"
            " FROM investigations WHERE id NOT IN hidden_investigations ORDER BY id DESC LIMIT ?",
            most,
        )
        investigations = []
        for number, request, requested, at, state, report, stored, round_ in rows:
            steps = [ProbeRun(**step) for step in json.loads(stored)]
            investigations.append(
                Investigation(number, request, bool(requested), at, state, report, steps, round_)
            )
        return investigations

    def unfinished(self) -> list[Investigation]:
        sql = "SELECT id, request, requested, started_at FROM investigations WHERE state = ?"
        return [Investigation(*row) for row in self._db.read(sql, "running")]

    def origin_of(self, plan: Plan) -> tuple[str, int] | None:
        """The request and the round of the investigation that proposed it."""
        row = self._db.one(
            "SELECT request, round FROM investigations JOIN investigation_plans"
            " ON id = investigation WHERE plan = ? AND id NOT IN hidden_investigations",
            plan.id,
        )
        return (row["request"], row["round"]) if row else None

    async def cancel(self, investigation: Investigation) -> None:
        await self._db.transact(self.ending(investigation, "cancelled", Conclusion(""), ()))

    async def hide_report_if_hidden(self, investigation: Investigation, text: str) -> None:
        """For one that was hidden while it ran, and so before its report existed."""
        if self._db.one("SELECT 1 FROM hidden_investigations WHERE id = ?", investigation.id):
            await self._db.transact(lambda db: hide_late_report(db, text))

    def ending(
        self,
        investigation: Investigation,
        state: str,
        conclusion: Conclusion,
        plans: Sequence[Plan],
    ) -> Callable[[sqlite3.Connection], bool]:
        """The transaction that records its end, its findings and its plans."""
        number, now = investigation.id, self._clock.time()
        origin = f"investigation {number}: {plain_reason(investigation.request)}"
        steps = json.dumps([asdict(it) for it in investigation.steps if it.state != "running"])
        readings = dict(investigation.readings)

        def store(connection: sqlite3.Connection) -> bool:
            self._findings.resolve(connection, conclusion.resolved)
            connection.execute(
                "UPDATE investigations SET state = ?, report = ?, steps = ?, ended_at = ?,"
                " open_problem = ? WHERE id = ?",
                (state, conclusion.report, steps, now, conclusion.open_problem, number),
            )
            self._findings.add_readings(connection, number, readings)
            if state == "done":
                text = f"{investigation.request}\n{conclusion.report}"
                self._findings.add(connection, number, "investigation", now, text)
            for plan in plans:
                self._plans.add(connection, plan, origin)
                sql = "INSERT INTO investigation_plans (plan, investigation) VALUES (?, ?)"
                connection.execute(sql, (plan.id, number))
            if plans and investigation.previous_plan:
                sql = "UPDATE investigation_plans SET resolved = 1 WHERE plan = ?"
                connection.execute(sql, (investigation.previous_plan.id,))
            # If it was hidden while it ran, the table's trigger now erases what it has just found.
            connection.execute(
                "REPLACE INTO hidden_investigations"
                " SELECT id FROM hidden_investigations WHERE id = ?",
                (number,),
            )
            return True

        return store
