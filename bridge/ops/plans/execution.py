"""Takes one running plan to its end: the steps, the check, and then keeping or restoring edits.

Progress is stored before each command is sent, and the host runs no name twice. So after a crash
`Execution.run` is simply called again, and goes on from the stored record.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, InputError, StorageError, UnavailableError
from bridge.common.phrases import Phrases, phrased
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import DisconnectedError, ShellPool, UnreachableError
from bridge.ops.plans.actions import current_action, why_refused
from bridge.ops.plans.detached import (
    FINAL_CAUSES,
    MAX_POLL_SECONDS,
    NO_BOOT_ID,
    DetachedCommands,
    ResultPoller,
    RunResult,
    run_name,
)
from bridge.ops.plans.host_files import HostFiles, edit_argv, edits_argv
from bridge.ops.plans.plan import Plan, State, StepState
from bridge.ops.plans.reporter import PlanReporter
from bridge.ops.plans.reversal import recovery_commands
from bridge.ops.plans.store import PlanStore
from bridge.ops.probes.prober import Prober
from bridge.reports.failures import for_owner

log = logging.getLogger(__name__)

OVERDUE_SECONDS = 3600
MAX_STORED_CHARS = 16_000
RESEND_SECONDS = 600
RENEW_SECONDS = 20
# A service may need a moment after its restart.
CHECK_PAUSES = (0, 0.5, 1.5, 3, 5)
LOGIN_PAUSES = (0, 1, 2, 4, 8)


@dataclass(frozen=True, slots=True)
class Dependencies:
    clock: Clock
    phrases: Phrases
    background: BackgroundTasks
    hosts: Hosts
    plans: PlanStore
    prober: Prober
    files: HostFiles
    commands: DetachedCommands
    poller: ResultPoller
    reporter: PlanReporter


class Execution:
    def __init__(self, using: Dependencies, plan: Plan, *, late: bool = False) -> None:
        """`late` is for a plan already reported as unknown: it waits, and starts no step."""
        self._using = using
        self._plan = plan
        self._late = late
        self._known_host = using.hosts.at(plan.host, plan.address)

    async def run(self) -> Plan:
        """Returns the plan in its new state, which the caller stores."""
        try:
            if ended := await self._run_steps():
                return ended
            if not self._plan.cause and self._plan.check:
                await self._check()
            if self._edited and await self._settle_edits():
                return self._ended("rolled_back")
        except UnavailableError as error:
            output = await self._using.prober.clean(str(self._using.phrases.error(error)))
            return replace(self._ended("unknown"), cause="vanished", output=output)
        if self._plan.cause in FINAL_CAUSES:
            return self._ended("unknown")
        if self._plan.cause:
            return self._ended("failed")
        only_reboot = self._plan.action == "reboot"
        return replace(self._ended("done"), cause="back" if only_reboot else "done")

    @property
    def _edited(self) -> bool:
        return any(
            step.edit and step.state not in ("pending", "skipped") for step in self._plan.steps
        )

    @property
    def _host(self) -> Host:
        plan = self._plan
        if host := self._using.hosts.at(plan.host, plan.address) or self._known_host:
            return host
        raise phrased(UnavailableError, "host_removed", host=plan.host)

    def _ended(self, state: State) -> Plan:
        return replace(self._plan, state=state)

    async def _save(self, plan: Plan, event: str = "", detail: str = "") -> None:
        ran = [step for step in plan.steps if step.state not in ("pending", "skipped")]
        output = plan.steps[0].output if len(plan.steps) == 1 else plan.transcript
        status = ran[-1].exit_status if ran else None
        self._plan = replace(plan, output=output, exit_status=status)
        # With one step, the plan's own events already say this.
        event = "" if event == "step" and len(plan.steps) == 1 else event
        await self._using.plans.save_progress(self._plan, event, detail)

    async def _note(self, plan: Plan, event: str = "", detail: str = "") -> None:
        """Saves what has already happened. A full disk must not keep the result from the owner."""
        try:
            await self._save(plan, event, detail)
        except StorageError as error:
            log.error("%s", error)

    async def _run_steps(self) -> Plan | None:
        """Returns the plan only if it ends here: it never started, or the host is away."""
        if self._plan.cause in ("vanished", "not_back"):
            self._plan = replace(self._plan, cause="")
        for index, step in enumerate(self._plan.steps):
            if step.state == "done":
                continue
            if self._plan.cause:
                break
            if step.state in ("pending", "skipped") and (cause := await self._obstacle(index)):
                await self._note(replace(self._plan, cause=cause))
                break
            result = await self._run_step(index)
            output = await self._using.prober.clean(result.output)
            if not result.final or (result.state == "pending" and not index and not step.edit):
                return replace(self._ended(result.state), cause=result.cause, output=output)
            started = result.state != "pending"
            state = cast(StepState, result.state) if started else "failed"
            plan = self._with_output(index, output, result.cut).with_step(
                index, state=state, exit_status=result.exit_status
            )
            cause = "" if state == "done" else result.cause if started else "interrupted"
            detail = f"{index + 1} {step.action}: {state}"
            await self._note(replace(plan, cause=cause, boot_id=""), "step", detail)
        return None

    def _with_output(self, index: int, output: str, cut: bool) -> Plan:
        cut = cut or len(output) > MAX_STORED_CHARS
        return self._plan.with_step(index, output=output[-MAX_STORED_CHARS:], cut=cut)

    async def _obstacle(self, index: int) -> str:
        """Why this step must not start, or empty. It first arms the host's watchdog."""
        plan, using = self._plan, self._using
        expired = plan.expires_at <= using.clock.time()
        if self._late or (index and (expired or why_refused(using.hosts, plan))):
            return "interrupted"
        if not any(step.edit for step in plan.steps[: index + 1]):
            return ""
        recovery = "\n".join(recovery_commands(plan, index + 1))
        outcome = await self._ask("arm", recovery, "yes" if self._reboots(index) else "no")
        return {"open": "", "restored": "host_restored"}.get(outcome, "unwritable")

    def _reboots(self, index: int) -> bool:
        action = current_action(self._using.hosts, self._plan, self._plan.steps[index])
        return bool(action and action.reboots)

    async def _run_step(self, index: int) -> RunResult:
        using, step, name = self._using, self._plan.steps[index], run_name(self._plan, index)
        if send := step.state == "pending":
            try:
                boot = ""
                if self._reboots(index):
                    boot = await using.commands.boot_id(self._plan) or NO_BOOT_ID
                plan = self._plan.with_step(index, state="running", started_at=using.clock.time())
                await self._save(replace(plan, boot_id=boot), "step", f"{index + 1} {step.action}")
            except BridgeError as error:
                return _not_started(error, self._using.phrases)
        watchers = [using.background.spawn(self._follow(index))]
        if not self._late:
            watchers.append(using.background.spawn(self._warn_if_overdue(index)))
        try:
            if send or await self._was_never_sent(index):
                edit = step.edit
                argv = edit_argv(self._host, self._plan.id, index, edit) if edit else step.argv
                if result := await self._send(name, argv, patient=bool(index or step.edit)):
                    return result
            if self._plan.boot_id and not self._late:
                await self._note(self._plan, "awaiting_boot")
            return await using.poller.wait_for_result(self._plan, name, late=self._late)
        finally:
            for watcher in watchers:
                watcher.cancel()

    async def _was_never_sent(self, index: int) -> bool:
        """Whether the bridge stopped, a short while ago, between storing a step and sending it."""
        plan, using = self._plan, self._using
        if self._late or plan.boot_id or why_refused(using.hosts, plan):
            return False
        with suppress(UnavailableError):
            status = await using.commands.collect(plan, run_name(plan, index))
            # A host that has rebooted since may have lost its record of the step.
            limit = min(RESEND_SECONDS, status.number or 0)
            age = using.clock.time() - plan.steps[index].started_at
            return status.state == "absent" and 0 <= age < limit
        return False

    async def _send(self, name: str, argv: Sequence[str], *, patient: bool) -> RunResult | None:
        """None when the result must be polled for: after a disconnection, or during a reboot."""
        plan, using = self._plan, self._using

        async def start() -> RunResult | None:
            try:
                return RunResult.from_status(await using.commands.start(plan, name, argv))
            except DisconnectedError:
                await self._note(self._plan, "disconnected")
                return None

        try:
            result = await (
                using.poller.retry(plan, start, late=self._late) if patient else start()
            )
        except UnreachableError as error:
            return _not_started(error, self._using.phrases)
        return result if result and (not plan.boot_id or result.rules_out_reboot) else None

    async def _follow(self, index: int) -> None:
        """Stores the step's output as it comes, and tells the watchdog that the bridge is here."""
        using, interval, renewed = self._using, 0.7, time.monotonic()
        while not self._late:
            await asyncio.sleep(interval)
            interval = min(interval * 1.05, MAX_POLL_SECONDS)
            with suppress(UnavailableError):  # The step's own wait reports a lost host.
                if self._edited and time.monotonic() - renewed > RENEW_SECONDS:
                    await using.files.ask(self._host, "renew", self._plan.id)
                    renewed = time.monotonic()
                status = await using.commands.collect(self._plan, run_name(self._plan, index))
                output = await using.prober.clean(status.output)
                if (plan := self._with_output(index, output, status.cut)) != self._plan:
                    await self._note(plan)

    async def _warn_if_overdue(self, index: int) -> None:
        """The command is not stopped, since an interrupted upgrade is worse than a slow one."""
        using, plan, step = self._using, self._plan, self._plan.steps[index]
        action = current_action(using.hosts, plan, step)
        seconds = (action and action.timeout) or OVERDUE_SECONDS
        await using.clock.sleep_until(using.clock.time() + seconds)
        # The command may have ended while this machine was suspended.
        if await using.poller.is_running(plan, run_name(plan, index)):
            await self._note(self._plan, "overdue")
            await using.reporter.warn_overdue(plan, step)

    async def _check(self) -> None:
        check = self._plan.check
        assert check
        for pause in CHECK_PAUSES:
            await asyncio.sleep(pause)
            try:
                reading = await self._using.prober.probe(self._host, check.name, check.args)
            except InputError as error:  # The probe has left the config.
                check = replace(check, passed=False, output=str(error))
                break
            passed = reading.ok and check.accepts(reading.text)
            check = replace(check, passed=passed, output=reading.text)
            if passed:
                break
        cause = "" if check.passed else "check_failed"
        await self._note(replace(self._plan, check=check, cause=cause), "check", cause or "passed")

    async def _settle_edits(self) -> bool:
        """Keeps the edits of a plan that succeeded, and restores those of any other."""
        if not self._plan.cause and await self._keep():
            return False
        outcome = await self._ask("renew")
        if outcome == "kept":  # The answer to `keep` was lost on its way.
            return False
        cause = self._plan.cause or "locked_out"
        if outcome == "restored" and cause in ("locked_out", "interrupted"):
            cause = "host_restored"
        await self._note(replace(self._plan, cause=cause), "rolling_back", cause)
        name, argv = f"{self._plan.id}.rollback", edits_argv(self._host, "restore", self._plan.id)
        result = await self._send(name, argv, patient=True)
        result = result or await self._using.poller.wait_for_result(
            self._plan, name, late=self._late
        )
        if not result.final:
            raise UnavailableError(result.output)
        output = (await self._using.prober.clean(result.output))[-MAX_STORED_CHARS:]
        cause = cause if result.state == "done" else "restore_failed"
        await self._note(replace(self._plan, cause=cause, rollback_output=output))
        return result.state == "done"

    async def _keep(self) -> bool:
        """Only a new login proves that sshd, the firewall and sudo still let the owner in."""
        for pause in LOGIN_PAUSES:
            await asyncio.sleep(pause)
            with suppress(UnavailableError):
                async with aclosing(ShellPool(self._using.phrases)) as fresh:
                    outcome, _, _ = await HostFiles(fresh).ask(self._host, "keep", self._plan.id)
                return outcome == "kept"
        return False

    async def _ask(self, verb: str, *arguments: str) -> str:
        """What has become of the plan's edits: `open`, `kept` or `restored`."""
        call = partial(self._using.files.ask, self._host, verb, self._plan.id, *arguments)
        outcome, _, _ = await self._using.poller.retry(self._plan, call, late=self._late)
        return outcome


def _not_started(error: BridgeError, say: Phrases) -> RunResult:
    return RunResult("pending", "not_started", output=say.explain(for_owner(error, say)))
