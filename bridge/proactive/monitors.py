"""Reads each watch when it is due, records what has really changed, and has it looked into."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Sequence

from bridge.core import Core
from bridge.errors import BridgeError
from bridge.ops import Ops
from bridge.ops.hosts import Host
from bridge.proactive.problems import WEBHOOK, Key, Problem, Problems
from bridge.proactive.streaks import RECHECK_SECONDS, Streaks
from bridge.proactive.watches import OWN, REACHABLE, Verdicts, Watch, Watches
from bridge.rounds import Rounds
from bridge.speech import speakable

log = logging.getLogger(__name__)

# This many hosts lost together point to the network or to this machine, where no probe can help.
OUTAGE_HOSTS = 3

_STATE = "automatic_investigations"


class Monitors:
    def __init__(self, core: Core, ops: Ops, problems: Problems) -> None:
        self._core = core
        self._say = core.phrases
        self._ops = ops
        self._problems = problems
        self._source = Watches(core, ops)
        self._source.verify()
        self._hosts: list[Host] | None = None
        self._watches: list[Watch] = []
        self._read_at: dict[tuple[str, tuple[str, ...]], float] = {}
        self._streaks = Streaks()
        self.rounds = Rounds(core.clock, self._poll)

    async def _poll(self) -> float:
        await self._follow_the_hosts()
        settings, now = self._core.settings.proactive, self._core.clock.time()
        due = [watch for watch, at in self._schedule(now) if at <= now]
        self._read_at |= {(watch.host, watch.checks): now for watch in due}
        verdicts = await asyncio.gather(*map(self._read, due))
        self._weigh(due, verdicts, (now, self._core.clock.time()))
        changes = self._streaks.take_changes()
        started = [Problem(key, it.name, it.detail, now) for key, it in changes.items() if it]
        if changes:
            await self._problems.record(started, [key for key, it in changes.items() if not it])
            try:
                note = await self._investigate([problem.key for problem in started])
                await self._problems.tell(note)
            finally:  # If that failed, the record still has what is untold.
                self._problems.rounds.wake()
        return min([now + settings.poll_seconds, *(at for _, at in self._schedule(now))])

    async def _follow_the_hosts(self) -> None:
        if (hosts := self._ops.hosts.all()) is self._hosts:
            return
        self._watches = list(self._source.all()) if self._core.settings.proactive.monitors else []
        self._streaks = Streaks()
        watched = {(watch.host, check) for watch in self._watches for check in watch.checks}
        stale = [
            problem
            for problem in self._problems.open()
            if problem.key.check != WEBHOOK
            and not (problem.key[:2] in watched and self._source.covers(problem.key))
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

    async def _read(self, watch: Watch) -> Verdicts:
        try:
            verdicts = await watch.read()
        except Exception:
            log.exception("%s could not be checked for %s", watch.host, watch.checks)
            return {}
        return {} if any(verdicts.values()) and self._ops.rebooting(watch.host) else verdicts

    def _weigh(
        self, watches: Sequence[Watch], verdicts: Sequence[Verdicts], span: tuple[float, float]
    ) -> None:
        open_subjects = defaultdict(list)
        for problem in self._problems.open():
            open_subjects[problem.key[:2]].append(problem.key.subject)
        for watch, found in zip(watches, verdicts, strict=True):
            for check in watch.checks:
                faults = found.get(check)
                if faults:
                    covers = self._source.covers
                    faults = {
                        s: it for s, it in faults.items() if covers(Key(watch.host, check, s))
                    }
                self._streaks.note(
                    watch.host, check, faults, open_subjects[watch.host, check], span
                )

    async def _investigate(self, started: Sequence[Key]) -> str:
        """Gives what the alert is to say about it. Only configured names go out (trust rule 3)."""
        most = self._core.settings.proactive.investigations_per_day
        lost = {key.host for key in started if key.check == REACHABLE}
        if len(lost) >= OUTAGE_HOSTS:
            return self._say("proactive.investigation.outage")
        cases = dict.fromkeys(
            (key.host, key.check.removeprefix(OWN))
            for key in started
            if most and key.host and (key.check == REACHABLE or key.host not in lost)
        )
        today, note = self._core.clock.now().date().isoformat(), ""
        day, _, count = (self._core.db.recall_state(_STATE) or "").partition(" ")
        for number, case in enumerate(cases, int(count) + 1 if day == today else 1):
            if number > most:
                return note or self._say("proactive.investigation.capped", most=most)
            try:
                await self._ops.investigate_check(*case)
            except BridgeError as error:
                why = speakable(str(error)).strip()
                return note or self._say("proactive.investigation.skipped", why=why)
            await self._core.db.keep_state(_STATE, f"{today} {number}")
            note = self._say("proactive.investigation.started")
        return note
