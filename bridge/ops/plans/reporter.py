"""Stores a plan's result and reports it to the owner, in one transaction."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Hosts
from bridge.ops.plans.actions import current_action
from bridge.ops.plans.cards import plan_card, quoted, result_card
from bridge.ops.plans.plan import Plan, State, Step
from bridge.ops.plans.store import PlanStore, progress
from bridge.ops.plans.wording import spoken_actions, success_speech
from bridge.ops.probes.catalogue import probes_of
from bridge.ops.probes.prober import Prober, last_lines, shorten
from bridge.reports.outbox import Outbox, Report
from bridge.speech import card


class PlanReporter:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        outbox: Outbox,
        hosts: Hosts,
        plans: PlanStore,
        prober: Prober,
        background: BackgroundTasks,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._outbox = outbox
        self._hosts = hosts
        self._plans = plans
        self._prober = prober
        self._background = background
        self.on_end: list[Callable[[Plan], Coroutine[Any, Any, None]]] = []
        """Each is run once a plan's end has been stored and reported."""

    async def finish(self, plan: Plan, old: State) -> None:
        """Stores the plan as given, unless it has left the state `old` in the meantime."""
        say = self._say
        if plan.state == "pending":
            await self._offer_again(plan, old)
            return
        steps = [replace(it, state="skipped") if it.state == "pending" else it for it in plan.steps]
        plan = replace(plan, steps=steps)
        speech, lines = self._speech(plan), self._lines(plan)
        if old == "unknown":
            at = say.spoken_moment(self._clock.local(plan.created_at), self._clock.now())
            speech = say("ops.ending.late", at=at) + "\n" + speech
        if plan.state == "done":
            remark, probe_lines = await self._follow_up(plan)
            speech, lines = speech + remark, lines + probe_lines
            if plan.edits:
                lines.append(say("ops.result.undo", id=plan.id))
        report = Report("plan", speech + result_card(say, plan, *lines), requested=True)
        change = self._plans.change(plan, old, plan.state, plan.cause, **progress(plan))
        await self._outbox.post_without_fail(report, change)
        stored = self._plans.get(plan.id)
        if stored and stored.state == plan.state:
            for notify in self.on_end:
                self._background.spawn(notify(stored))

    async def warn_overdue(self, plan: Plan, step: Step) -> None:
        speech = self._ending("overdue", plan, [step])
        shown = card(self._say("ops.result.running", id=plan.id), *quoted(step.command))
        await self._outbox.post(Report("plan", speech + shown, requested=True))

    def _speech(self, plan: Plan) -> str:
        if plan.cause == "done" and not plan.undoes:
            return success_speech(self._say, plan)
        failed = [step for step in plan.steps if step.state == "failed"]
        speech = self._ending(plan.cause, plan, failed or plan.steps)
        if plan.state == "rolled_back" and plan.undoes:
            return f"{speech}\n{self._say('ops.undo.failed')}"
        restored = plan.state == "rolled_back" and plan.cause != "host_restored"
        return f"{speech}\n{self._say('ops.ending.rolled_back')}" if restored else speech

    def _ending(self, cause: str, plan: Plan, steps: Sequence[Step]) -> str:
        action = spoken_actions(self._say, steps)
        return self._say(f"ops.ending.{cause}", host=plan.host, action=action)

    def _lines(self, plan: Plan) -> list[str]:
        say, lines = self._say, []
        for number, step in enumerate(plan.steps, 1):
            if len(plan.steps) > 1 or step.edit or step.is_script:
                state = say(f"ops.page.state.{step.state}")
                lines.append(say("ops.result.step", number=number, step=step.label, state=state))
            else:
                lines.append(say("ops.card.command", command=step.command))
            if step.exit_status:
                lines.append(say("ops.result.status", status=step.exit_status))
            brief = step.state == "done" and not step.is_script
            lines += self._excerpt(step.output, 5 if brief else 15, cut=step.cut)
            if step.exit_status and not plan.address.ssh and "no new privileges" in step.output:
                lines.append(say("ops.result.sandboxed"))
        if plan.check and plan.check.passed is not None:
            key = "ops.result.check_passed" if plan.check.passed else "ops.result.check_failed"
            lines += [say(key, probe=plan.check.label), *quoted(shorten(plan.check.output, 700))]
        if plan.rollback_output:
            lines += [say("ops.result.rollback"), *self._excerpt(plan.rollback_output, 15)]
        if plan.state in ("refused", "unknown") and not any(step.output for step in plan.steps):
            lines += self._excerpt(plan.output, 15)
        return lines

    def _excerpt(self, output: str, most: int, *, cut: bool = False) -> list[str]:
        end = last_lines(output, most, 1_200)
        return [*([self._say("ops.result.cut")] if cut or end != output else []), *quoted(end)]

    async def _offer_again(self, plan: Plan, old: State) -> None:
        """Nothing ran, so the plan waits for a new approval instead of being used up."""
        say, cause = self._say, plan.cause
        speech = self._ending(cause, plan, plan.steps)
        reason = card(say("ops.result.not_run", id=plan.id), *self._excerpt(plan.output, 15))
        offer = plan_card(self._clock, say, plan).lstrip("\n")
        text = f"{speech}\n{say('ops.ending.again')}{reason}{offer}"
        fresh = replace(
            plan.with_step(0, state="pending", output=""), boot_id="", cause="", output=""
        )
        change = self._plans.change(plan, old, "pending", cause, **progress(fresh))
        await self._outbox.post_without_fail(Report("plan", text, requested=True), change)

    async def _follow_up(self, plan: Plan) -> tuple[str, list[str]]:
        """Runs the last step's follow-up probe. Returns a remark, and lines for the card."""
        say, step = self._say, plan.steps[-1]
        action, host = current_action(self._hosts, plan, step), self._hosts.get(plan.host)
        if not (action and host and (probe := probes_of(host).get(action.follow_up))):
            return "", []
        if plan.check and action.follow_up != "reboot.needed":
            return "", []  # The check has shown the outcome already.
        args = {name: value for name, value in step.args.items() if name in probe.parameters}
        try:
            reading = await self._prober.probe(host, action.follow_up, args)
        except InputError as error:  # A custom probe of the same name takes other arguments.
            return "", quoted(str(error))
        remark = ""
        if reading.probe == "reboot.needed" and reading.value is not None:
            remark = "\n" + say(f"ops.ending.{'reboot_needed' if reading.value else 'no_reboot'}")
        heading = say("ops.result.afterwards", probe=reading.probe)
        return remark, [heading, *quoted(shorten(reading.text, 700))]
