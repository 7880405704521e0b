"""Reads each watch when it is due, then records, investigates and reports what has changed."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.ops.hosts.registry import Host
from bridge.ops.service import Ops
from bridge.proactive.alerts import MAX_NAMED_ALOUD, AlertReporter
from bridge.proactive.auto_investigator import AutoInvestigator
from bridge.proactive.checks import REACHABLE, CustomChecks, Results, Watch
from bridge.proactive.host_poller import CHECKS, HostPoller
from bridge.proactive.problems import RIGHTS, WEBHOOK, Key, Problem, Problems
from bridge.proactive.streaks import RECHECK_SECONDS, WHOLE, Fault, Streaks
from bridge.proactive.unwatched import Unwatched
from bridge.settings.proactive import ProactiveSettings

log = logging.getLogger(__name__)


def _worth_investigating(started: Sequence[Problem]) -> list[Key]:
    """The most urgent first. When many start at once, as at a first look, one stands for all."""
    keys = [problem.key for problem in started if problem.key.check != RIGHTS]
    keys.sort(key=lambda key: CHECKS.index(key.check) if key.check in CHECKS else 1)
    if len(keys) <= MAX_NAMED_ALOUD:
        return keys
    return [key for key in keys if key.check == REACHABLE] or keys[:1]


class Monitors:
    def __init__(
        self,
        settings: ProactiveSettings,
        scheduler: Scheduler,
        phrases: Phrases,
        ops: Ops,
        poller: HostPoller,
        custom: CustomChecks,
        unwatched: Unwatched,
        problems: Problems,
        investigator: AutoInvestigator,
        reporter: AlertReporter,
    ) -> None:
        self._settings = settings
        self._clock = scheduler.clock
        self._ops = ops
        self._problems = problems
        self._investigator = investigator
        self._reporter = reporter
        self._say = phrases
        self._sources = poller, custom
        self._unwatched = unwatched
        custom.verify()
        self._is_outdated = False
        self._hosts: list[Host] | None = None
        self._watches: list[Watch] = []
        self._read_at: dict[tuple[str, tuple[str, ...]], float] = {}
        self._streaks = Streaks()
        self._job = scheduler.add(self._poll)

    def reload(self) -> None:
        """For when what is watched has changed."""
        self._is_outdated = True
        self._job.wake()

    async def _poll(self) -> float:
        await self._reload_watches()
        settings, now = self._settings, self._clock.time()
        due = [watch for watch, at in self._schedule(now) if at <= now]
        self._read_at |= {(watch.host, watch.checks): now for watch in due}
        results = await asyncio.gather(*map(self._read, due))
        self._update_streaks(due, results, (now, self._clock.time()))
        await self._update_details(due, results)
        if changes := self._streaks.take_changes():
            await self._report(changes, now)
        return min([now + settings.poll_seconds, *(at for _, at in self._schedule(now))])

    async def _report(self, changes: Mapping[Key, Fault | None], now: float) -> None:
        faults = {key: fault for key, fault in changes.items() if fault}
        started = [
            Problem(key, it.name, it.detail, now, severity=it.severity)
            for key, it in faults.items()
        ]
        started = [replace(it, ended_at=now) if it.is_notice else it for it in started]
        await self._problems.record(started, [key for key in changes if key not in faults])
        try:
            for fault in faults.values():
                if fault.log:  # Before the investigation starts, so that its briefing has them.
                    title = self._say("proactive.cause.log", name=fault.name)
                    await self._ops.findings.add_alert(f"{title}\n{fault.log}")
            note = await self._investigator.investigate_checks(_worth_investigating(started))
            await self._reporter.report(note)
        finally:  # Retries a failed report, and schedules the end of any flapping.
            self._reporter.report_soon()

    async def _update_details(self, watches: Sequence[Watch], results: Sequence[Results]) -> None:
        """An open problem shows its present cause, and not the one with which it started."""
        read = {
            (watch.host, check): faults
            for watch, found in zip(watches, results, strict=True)
            for check, faults in found.items()
        }
        details, recovering = {}, self._say("proactive.cause.recovering")
        for problem in self._problems.open():
            if (faults := read.get(problem.key[:2])) is not None:
                fault = faults.get(problem.key.subject) or faults.get(WHOLE)
                detail = fault.detail if fault else recovering
                if detail and detail != problem.detail:
                    details[problem.id] = detail
        await self._problems.update_details(details)

    async def _reload_watches(self) -> None:
        if (hosts := self._ops.hosts.all()) is self._hosts and not self._is_outdated:
            return
        self._is_outdated = False
        sources = self._sources if self._settings.monitors else ()
        self._watches = [watch for source in sources for watch in source.watches()]
        # Learning what a host has changes the list too, and that outdates no reading.
        if [host.settings for host in hosts] != [host.settings for host in self._hosts or ()]:
            self._streaks = Streaks()
        watched = {(watch.host, check) for watch in self._watches for check in watch.checks}
        stale = [
            problem
            for problem in self._problems.open()
            if problem.key.check != WEBHOOK
            and not (problem.key[:2] in watched and self._unwatched.is_watched(problem.key))
        ]
        await self._problems.forget(stale)
        self._hosts = hosts

    def _schedule(self, now: float) -> list[tuple[Watch, float]]:
        undecided, schedule = self._streaks.undecided(), []
        for watch in self._watches:
            soon = any((watch.host, check) in undecided for check in watch.checks)
            every = min(watch.every, RECHECK_SECONDS) if soon else watch.every
            last = self._read_at.get((watch.host, watch.checks), -math.inf)
            schedule.append((watch, last + every if last <= now else now))
        return schedule

    async def _read(self, watch: Watch) -> Results:
        try:
            results = await watch.read()
        except Exception:
            log.exception("%s could not be checked for %s", watch.host, watch.checks)
            return {}
        return {} if any(results.values()) and self._ops.rebooting(watch.host) else results

    def _update_streaks(
        self, watches: Sequence[Watch], results: Sequence[Results], span: tuple[float, float]
    ) -> None:
        open_subjects = defaultdict(list)
        for problem in self._problems.open():
            open_subjects[problem.key[:2]].append(problem.key.subject)
        for watch, found in zip(watches, results, strict=True):
            for check in watch.checks:
                faults = found.get(check)
                if faults:
                    is_watched = self._unwatched.is_watched
                    faults = {
                        s: it for s, it in faults.items() if is_watched(Key(watch.host, check, s))
                    }
                self._streaks.add(watch.host, check, faults, open_subjects[watch.host, check], span)
