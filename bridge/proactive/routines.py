"""Runs the routines that have fallen due, one at a time, as an investigation or a look-up.

A look-up's report is web text, and no finding is made from it, so it never reaches the
investigator (trust rule 3). Reports are not marked as requested, so quiet hours hold them.
"""

import asyncio
import json
import logging
import math
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import Protocol

from bridge.chat.service import Chat
from bridge.chat.skills.base import LookUpResult
from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.memory.facts.store import FactStore
from bridge.ops.service import Ops
from bridge.reports.failures import apology
from bridge.reports.outbox import Outbox, Report
from bridge.reports.quiet_hours import QuietHours
from bridge.reports.reminders import Reminder, Reminders
from bridge.speech import card, defang, spoken, words_of
from bridge.storage.database import Database

log = logging.getLogger(__name__)

REPORT_KIND = "routine"
LOOKUP_SECONDS = 180
MAX_RESULT_CHARS = 4_000
MAX_SOURCES = 9
NOTHING_TO_REPORT = "ALLCLEAR"

_USAGE = "routine_usage"


class BackgroundLookUp(Protocol):
    def __call__(self, query: str, /, *, background: bool) -> Awaitable[LookUpResult]: ...


class Routines:
    def __init__(
        self,
        daily_limit: int,
        scheduler: Scheduler,
        phrases: Phrases,
        db: Database,
        outbox: Outbox,
        quiet_hours: QuietHours,
        reminders: Reminders,
        ops: Ops,
        chat: Chat,
        lookups: Mapping[str, BackgroundLookUp],
    ) -> None:
        self._daily_limit = daily_limit
        self._clock = scheduler.clock
        self._say = phrases
        self._db = db
        self._facts = FactStore(db, scheduler.clock)
        self._outbox = outbox
        self._reminders = reminders
        self._quiet_hours = quiet_hours
        self._ops = ops
        self._chat = chat
        self._lookups = lookups
        self.job = scheduler.add(self._run_next)

    async def _run_next(self) -> float:
        # One that always reports waits for quiet hours to end, so that its news is fresh and
        # wakes no phone. One that looks for problems runs on time, as a monitor does.
        quiet_until = self._quiet_hours.until()
        allowed = ["problems"] if quiet_until else ["problems", "always"]
        if not (routine := self._reminders.awaiting_run(allowed)):
            return quiet_until or math.inf
        if any(it.routine for it in self._ops.investigations()):
            return math.inf  # Its end wakes this job.
        try:
            report = await self._run(routine)
        except BridgeError as error:
            report = self._failure(routine, error)
        except Exception as error:
            log.exception("A routine failed")
            failure = BridgeError(self._say("chat.bug"), type(error).__name__)
            report = self._failure(routine, failure)
        # The run is marked as done last, so that a look-up which a stop cut short runs again.
        if report:
            await self._outbox.post_without_fail(report, self._reminders.finish_run(routine))
        else:
            await self._db.transact(self._reminders.finish_run(routine))
        return self._clock.time()

    async def _run(self, routine: Reminder) -> Report | None:
        """An investigation posts its own report, so it gives None."""
        runs, refused = self._usage_today()
        if runs >= self._daily_limit:
            if routine.id in refused:  # The owner has been told about this one today.
                return None
            await self._save_usage(runs, [*refused, routine.id])
            phrase = "capped" if self._daily_limit else "refused.off"
            raise UnavailableError(
                self._say(f"routines.{phrase}", most=self._daily_limit),
                "proactive.routine_runs_per_day",
            )
        await self._save_usage(runs + 1, refused)
        if routine.via == "investigate":
            only_problems = routine.report == "problems"
            await self._ops.investigate_routine(
                routine.text, "problems" if only_problems else "always"
            )
            return None
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await self._look_up(routine)
        except TimeoutError as error:
            slow = self._say("ops.investigate.slow", seconds=LOOKUP_SECONDS)
            raise UnavailableError(slow) from error

    async def _look_up(self, routine: Reminder) -> Report | None:
        say, only_problems = self._say, routine.report == "problems"
        result = await self._lookups[routine.via](routine.text, background=True)
        if not result.text.strip():
            raise UnavailableError(say("routines.nothing_found"))
        said = await self._word(
            say(
                "routines.instruction",
                now=say.moment(self._clock.now()),
                request=routine.text,
                condition=say("routines.condition", word=NOTHING_TO_REPORT) * only_problems,
                found=defang(result.text[:MAX_RESULT_CHARS]),
            )
        )
        if not (words := spoken(said).strip(" \n.。")):
            raise UnavailableError(say("chat.speechless"))
        if only_problems and words == NOTHING_TO_REPORT:
            return None
        sources = map(defang, result.sources[:MAX_SOURCES])
        text = said + card(say("routines.title"), defang(routine.text), *sources)
        report = Report(REPORT_KIND, text, outside=result.outside)
        if only_problems:
            return report
        # News that nobody heard gives way to the next run's, so that it does not pile up.
        return replace(report, expires_at=self._reminders.next_time(routine, self._clock.time()))

    async def _word(self, instruction: str) -> str:
        """Words it again if a fact was forgotten meanwhile, since the prompt held the profile."""
        while True:
            retractions = self._facts.retractions
            said = await self._chat.remark(instruction)
            if retractions == self._facts.retractions:
                return said

    def _failure(self, routine: Reminder, error: BridgeError) -> Report:
        said = self._say("routines.failed", text=words_of(routine.text))
        return Report(REPORT_KIND, f"{said}\n{apology(error, self._say)}", outside=Mark.NONE)

    def _usage_today(self) -> tuple[int, list[int]]:
        """How many runs there were, and the routines that the limit then stopped."""
        day, runs, refused = json.loads(self._db.get_state(_USAGE) or '["", 0, []]')
        return (runs, refused) if day == self._today() else (0, [])

    async def _save_usage(self, runs: int, refused: list[int]) -> None:
        await self._db.set_state(_USAGE, json.dumps([self._today(), runs, refused]))

    def _today(self) -> str:
        return self._clock.now().date().isoformat()
