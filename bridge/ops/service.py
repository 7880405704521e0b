"""Servers: probes that only look, investigations, and plans that run only when approved."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Literal

from bridge.common.clock import Clock
from bridge.common.keys import Keys
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.memory.service import Memory
from bridge.ops.findings import Findings
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import ShellPool
from bridge.ops.investigations.briefing import Briefing
from bridge.ops.investigations.investigation import Investigation
from bridge.ops.investigations.investigator import Investigator
from bridge.ops.investigations.prompt import abilities, owners_recent_words
from bridge.ops.investigations.reporter import InvestigationReporter
from bridge.ops.investigations.store import InvestigationStore
from bridge.ops.investigations.tools import Toolbox
from bridge.ops.plans.cards import plan_card
from bridge.ops.plans.service import PlanService
from bridge.ops.plans.store import Plan, PlanStore
from bridge.ops.probes.prober import Prober, Reading
from bridge.reports.outbox import Outbox
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.storage.database import Database

EXPIRY_CHECK_SECONDS = 3600


class Ops:
    def __init__(
        self,
        settings: Settings,
        keys: Keys,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        characters: Characters,
        outbox: Outbox,
        scheduler: Scheduler,
        coordinator: Coordinator,
        memory: Memory,
    ) -> None:
        background = scheduler.background
        self._clock = clock
        self._say = phrases
        self._abilities: tuple[list[Host], str] = [], ""
        self._db = db
        self.hosts = hosts = Hosts(settings, phrases)
        self.plans = plans = PlanStore(db, clock)
        self._shells = ShellPool(phrases)
        self.prober = prober = Prober(keys, clock, phrases, db, background, hosts, self._shells)
        self.findings = findings = Findings(clock, phrases, db, hosts, plans)
        self.planning = PlanService(
            clock, phrases, outbox, background, hosts, plans, self._shells, prober
        )
        self.approval = self.planning.approval
        store = InvestigationStore(clock, db, plans, findings)
        self._investigator = Investigator(
            clock,
            phrases,
            background,
            coordinator,
            hosts,
            store,
            Briefing(clock, phrases, characters, hosts, prober, findings, memory),
            partial(Toolbox, phrases, hosts, prober, self.planning, findings),
            InvestigationReporter(clock, phrases, outbox, hosts, prober, store),
        )
        self.on_investigation_end = self._investigator.on_end
        self.planning.on_end.append(self._investigator.follow_up)
        memory.record_searches.append(findings.search)
        memory.diary_notes.append(findings.diary_lines)
        scheduler.every(EXPIRY_CHECK_SECONDS, findings.delete_expired)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Work in progress is stored, so the next start recovers from a stop and a crash alike."""
        self.planning.recover()
        self._investigator.report_interrupted()
        try:
            yield
        finally:
            await self._shells.aclose()

    async def probe(
        self, host: str, name: str, args: Mapping[str, object] | None = None
    ) -> Reading:
        """An unreachable host returns a reading. A bad host, name or argument is an InputError."""
        return await self.prober.probe(self.hosts.find(host), name, args or {})

    def check_probe(self, host: str, name: str, args: Mapping[str, object] | None = None) -> None:
        """Raises the InputError that `probe` would, and runs nothing."""
        self.prober.template(self.hosts.find(host), name).check(args or {})

    async def investigate(self, request: str, thread: str, newest: str = "") -> Investigation:
        """For the owner. `newest` is their message in this turn, if it has no outside text."""
        words = owners_recent_words(self._clock, self._db, thread)
        words += [newest] if newest and [newest] != words[-1:] else []
        return await self._investigator.start(request, words, requested=True)

    async def investigate_check(self, host: str, check: str) -> Investigation:
        """For a monitor or an alert. Give only names that the config holds (trust rule 3)."""
        name = re.sub(r"[^\w.:/@-]+", "_", check)[:64]
        request = self._say(
            "ops.investigate.automatic", host=self.hosts.find(host).name, check=name
        )
        return await self._investigator.start(request, (), requested=False)

    async def investigate_routine(
        self, request: str, report: Literal["always", "problems"]
    ) -> None:
        """`request` is what the owner asked for or confirmed when the routine was set."""
        await self._investigator.start_routine(request, report)

    def expect_investigation(self, text: str) -> None:
        """A message that names a host often leads to one, so its model is started meanwhile."""
        if self.hosts.named_in(text):
            self._investigator.warm()

    async def cancel_investigations(self) -> list[Investigation]:
        """Returns those that were stopped."""
        return await self._investigator.cancel()

    def abilities(self) -> str:
        """For chat's prompt: what can be done on each host, and what would allow more."""
        # Kept until the hosts change: writing it takes 16 µs a host, before each first text.
        if (hosts := self.hosts.all()) is not self._abilities[0]:
            self._abilities = hosts, abilities(self._say, hosts)
        return self._abilities[1]

    def investigations(self) -> list[Investigation]:
        """Those that are running, each with its probes so far."""
        return list(self._investigator.running.values())

    def recent_investigations(self, most: int = 20) -> list[Investigation]:
        """Running or ended, newest first."""
        return self._investigator.recent(most)

    def rebooting(self, host: str) -> bool:
        """Whether an approved reboot explains the host's silence."""
        return any(plan.host == host and plan.boot_id for plan in self.plans.unfinished())

    def card(self, plan: Plan) -> str:
        return plan_card(self._clock, self._say, plan)

    def status(self) -> list[dict[str, Any]]:
        """Each host as last seen, for /api/status. It waits for nothing."""
        return [self.prober.status(host) for host in self.hosts.all()]

    def samples(self, host: str, probe: str, since: float = 0) -> list[tuple[float, float]]:
        """A week of times and values of `disk` or `load`, oldest first."""
        return self.prober.samples(host, probe, since)
