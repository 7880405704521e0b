"""Runs investigations in the background. Each ends in one report.

There is none if the owner stops it, or if a routine that reports only problems finds none.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Literal

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, InputError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.ops.hosts.registry import Hosts
from bridge.ops.investigations.briefing import Briefing
from bridge.ops.investigations.investigation import Conclusion, Investigation
from bridge.ops.investigations.reporter import InvestigationReporter
from bridge.ops.investigations.store import InvestigationStore
from bridge.ops.investigations.tools import Toolbox
from bridge.ops.plans.store import Plan
from bridge.reports.failures import for_owner
from bridge.speech import words_of

log = logging.getLogger(__name__)

MAX_AT_ONCE = 8
WARM_SECONDS = 60


class Investigator:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        background: BackgroundTasks,
        coordinator: Coordinator,
        hosts: Hosts,
        store: InvestigationStore,
        briefing: Briefing,
        toolbox: Callable[[Investigation], Toolbox],
        reporter: InvestigationReporter,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._background = background
        self._coordinator = coordinator
        self._hosts = hosts
        self._store = store
        self._briefing = briefing
        self._toolbox = toolbox
        self._reporter = reporter
        self._starting = asyncio.Lock()
        self._cancellable: dict[int, asyncio.Task[None]] = {}
        self._warming: asyncio.Task[None] | None = None
        self.running: dict[int, Investigation] = {}
        self.on_end: list[Callable[[], None]] = []

    async def start(self, request: str, words: Sequence[str], *, requested: bool) -> Investigation:
        """Returns once it is recorded. A refusal is a BridgeError that can be spoken."""
        now = self._clock.time()
        return await self._start(Investigation(0, request, requested, now, words=words))

    async def start_routine(self, request: str, report: Literal["always", "problems"]) -> None:
        await self._start(Investigation(0, request, False, self._clock.time(), routine=report))

    async def follow_up(self, plan: Plan) -> None:
        """Starts the next round if the plan failed, or ran only for the sake of its output."""
        failed = plan.state in ("failed", "rolled_back")
        origin = self._store.origin_of(plan)
        if not origin or not (failed or (plan.state == "done" and plan.only_looks)):
            return
        request, rounds = origin
        if rounds >= self._hosts.limits.investigation_rounds:
            if failed and rounds > 1:
                await self._reporter.explain_no_follow_up("gave_up", host=plan.host, rounds=rounds)
            return
        now = self._clock.time()
        try:
            await self._start(
                Investigation(0, request, True, now, round=rounds + 1, previous_plan=plan)
            )
        except BridgeError as error:
            why = words_of(str(for_owner(error, self._say)))
            await self._reporter.explain_no_follow_up("cannot", host=plan.host, why=why)

    async def cancel(self) -> list[Investigation]:
        """Stops all that have not begun to report. They leave no plans."""
        async with self._starting:
            tasks, self._cancellable = self._cancellable, {}
        stopped = [self.running[number] for number in tasks]
        for number, task in tasks.items():
            task.cancel()
            self._remove(number)
        for each in stopped:
            await self._store.cancel(each)
        return stopped

    def warm(self) -> None:
        """Starts the model's program ahead of an investigation that may be about to begin."""

        async def reserve() -> None:
            request = self._model_request(Investigation(0, "", True, 0))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._coordinator.reserve(request), WARM_SECONDS)

        if not self._warming or self._warming.done():
            self._warming = self._background.spawn(reserve())

    def recent(self, most: int) -> list[Investigation]:
        """Newest first. One that is running comes with its probes so far."""
        return [
            self.running.get(it.id, it) if it.state == "running" else it
            for it in self._store.recent(most)
        ]

    def report_interrupted(self) -> None:
        """Reports the investigations that a stop or a crash interrupted."""
        for investigation in self._store.unfinished():
            error = BridgeError(self._say("ops.investigate.interrupted"))
            self._background.spawn(self._reporter.fail(investigation, error))

    async def _start(self, new: Investigation) -> Investigation:
        self._hosts.require_current()
        if not self._hosts.all():
            raise UnavailableError(self._say("ops.host.none"), "avatar-bridge host add NAME SSH")
        if not new.request.strip():
            raise InputError(self._say("ops.investigate.empty"))
        self._coordinator.require("investigate")
        # Shielded, since a record without its work would stay `running` until a restart.
        if investigation := await asyncio.shield(self._background.spawn(self._begin(new))):
            return investigation
        raise UnavailableError(self._say("ops.investigate.too_many"))

    async def _begin(self, new: Investigation) -> Investigation | None:
        async with self._starting:
            # Counted apart, so that a storm of alerts leaves room for the owner.
            alike = [it for it in self.running.values() if it.requested == new.requested]
            for other in alike:
                same = (other.request, other.routine) == (new.request, new.routine)
                if same and other.previous_plan == new.previous_plan:
                    return other
            if len(alike) >= MAX_AT_ONCE:
                return None
            await self._store.add(new)
            self.running[new.id] = new
            self._cancellable[new.id] = self._background.spawn(self._run(new))
        return new

    async def _run(self, investigation: Investigation) -> None:
        outcome = await self._conclude(investigation)
        self._cancellable.pop(investigation.id, None)
        if isinstance(outcome, BridgeError):
            await self._reporter.fail(investigation, outcome)
        else:
            await self._reporter.finish(investigation, *outcome)
        self._remove(investigation.id)

    def _remove(self, number: int) -> None:
        self.running.pop(number, None)
        for notify in self.on_end:
            notify()

    async def _conclude(self, investigation: Investigation) -> tuple[Conclusion, str] | BridgeError:
        """The conclusion with its report's text, or why there is none."""
        seconds = self._hosts.limits.investigation_seconds
        try:
            async with asyncio.timeout(seconds):
                conclusion = await self._ask_until_current(investigation)
            return conclusion, await self._reporter.report_text(investigation, conclusion)
        except TimeoutError:
            return BridgeError(self._say("ops.investigate.slow", seconds=seconds))
        except BridgeError as error:
            return for_owner(error, self._say)
        except Exception:
            log.exception("An investigation failed")
            return BridgeError(self._say("chat.bug"))

    async def _ask_until_current(self, investigation: Investigation) -> Conclusion:
        """Asks again if a fact was forgotten or corrected meanwhile, since the model had it."""
        while True:
            retractions = self._briefing.retractions
            conclusion = await self._ask(investigation)
            if retractions == self._briefing.retractions:
                return conclusion
            investigation.words = ()  # One of them may have told the fact.

    async def _ask(self, investigation: Investigation) -> Conclusion:
        self.warm()
        sections = await self._briefing.gather(investigation)
        async with aclosing(
            self._coordinator.attempts(self._model_request(investigation))
        ) as tries:
            async for attempt in tries:
                # No report would explain the proposals of a model that failed.
                investigation.proposals.clear()
                message = self._briefing.message(investigation, sections, attempt.lane)
                request = self._model_request(investigation)
                result = await attempt.complete(
                    replace(
                        request,
                        messages=[Message("user", message)],
                        has_readings=bool(sections["overview"]),
                    )
                )
        conclusion = Conclusion.parse(result.text)
        if conclusion.fine and not conclusion.report:
            return replace(conclusion, report=self._say("routines.no_problem"))
        if not conclusion.report:
            raise BridgeError(self._say("ops.investigate.speechless"))
        return conclusion

    def _model_request(self, investigation: Investigation) -> ModelRequest:
        return ModelRequest(
            "investigate",
            self._briefing.system_prompt(),
            tools=self._toolbox(investigation).tools,
            # Two more, so that a model which is refused a call can still write its report.
            max_steps=self._hosts.limits.investigation_steps + 2,
            background=True,
        )
