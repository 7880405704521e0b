"""Wires the parts that draft, approve, run and reverse plans."""

from collections.abc import Mapping
from typing import Any

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import ShellPool
from bridge.ops.plans.actions import actions_of
from bridge.ops.plans.approval import Approval
from bridge.ops.plans.cards import plan_card
from bridge.ops.plans.config_tests import with_tests
from bridge.ops.plans.detached import DetachedCommands, ResultPoller
from bridge.ops.plans.drafter import PlanDrafter
from bridge.ops.plans.execution import Dependencies
from bridge.ops.plans.host_files import HostFiles
from bridge.ops.plans.plan import ABSENT, Plan, Step
from bridge.ops.plans.reporter import PlanReporter
from bridge.ops.plans.reversal import Reversal, reversal_of
from bridge.ops.plans.runner import PlanRunner
from bridge.ops.plans.store import PlanStore
from bridge.ops.plans.wording import spoken_actions
from bridge.ops.probes.prober import Prober
from bridge.reports.outbox import Outbox
from bridge.speech import card


class PlanService:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        outbox: Outbox,
        background: BackgroundTasks,
        hosts: Hosts,
        plans: PlanStore,
        shells: ShellPool,
        prober: Prober,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._hosts = hosts
        self._plans = plans
        self._files = files = HostFiles(shells)
        self._drafter = PlanDrafter(hosts, plans, shells, prober)
        commands = DetachedCommands(shells)
        poller = ResultPoller(clock, phrases, background, hosts, commands)
        reporter = PlanReporter(clock, phrases, outbox, hosts, plans, prober, background)
        self.on_end = reporter.on_end
        self._runner = PlanRunner(
            Dependencies(
                clock, phrases, background, hosts, plans, prober, files, commands, poller, reporter
            )
        )
        self.approval = Approval(phrases, hosts, plans, self._runner)

    def recover(self) -> None:
        self._runner.recover()

    async def draft(self, arguments: Mapping[str, Any]) -> Plan:
        """From the arguments of `propose`. The plan is not stored yet."""
        return await self._drafter.draft(arguments)

    async def undo(self, plan_id: str, origin: str) -> str:
        """Stores the reverse plan for approval, and returns the reply with its card."""
        say = self._say
        if not (plan := self._plans.get(plan_id)):
            raise NotFoundError(say("ops.decision.no_such_plan"))
        if plan.state not in ("done", "failed"):
            raise InputError(
                say(f"ops.undo.{'rolled_back' if plan.rollback_output else 'not_run'}")
            )
        if not (host := self._hosts.at(plan.host, plan.address)):
            what = spoken_actions(say, plan.steps)
            raise InputError(say("ops.decision.changed", host=plan.host, action=what))
        reversal = reversal_of(plan)
        labels = [step.label for step in reversal.irreversible]
        kept = card(say("ops.undo.title"), *labels) if labels else ""
        if not (reversal.stops or reversal.edits or reversal.starts):
            return say("ops.undo.nothing") + kept
        if reversal.edits and not host.repairable:
            return say("ops.access.needed", host=host.name, command=host.repair_command)
        reason = say("ops.undo.reason", at=say.moment(self._clock.local(plan.created_at)))
        steps = await self._reverse_steps(host, reversal)
        reverse = next((it for it in self._plans.pending() if it.undoes == plan.id), None)
        if not reverse:
            reverse = self._plans.draft(host, steps, reason, undoes=plan.id)
            await self._plans.propose(reverse, origin)
        warning = f"\n{say('ops.undo.partly')}{kept}".rstrip("\n") if kept else ""
        return say("ops.undo.drafted") + warning + plan_card(self._clock, say, reverse)

    async def _reverse_steps(self, host: Host, reversal: Reversal) -> list[Step]:
        say, offered = self._say, actions_of(host)
        needed = [action for action, _ in (*reversal.stops, *reversal.starts)]
        for action in [*needed, *(["file.edit"] if reversal.edits else [])]:
            if action not in offered:
                raise InputError(say("ops.undo.not_allowed", host=host.name, action=action))
        if reversal.edits and (path := await self._files.first_changed(host, reversal.edits)):
            raise InputError(say("ops.undo.changed", path=path))
        steps = [
            *[await self._drafter.step(host, *call, {}) for call in reversal.stops],
            *[
                Step("file.edit", {"path": edit.path}, [], offered["file.edit"].argv, edit)
                for edit in reversal.edits
            ],
            *[await self._drafter.step(host, *call, {}) for call in reversal.starts],
        ]
        # The old file may be a broken one, on which a working service must not be restarted.
        # A file that is being deleted cannot be tested.
        testable = all(edit.after != ABSENT for edit in reversal.edits)
        return with_tests(host, steps) if reversal.starts and testable else steps
