"""Carries out approved plans: each at most once, and one at a time on a host."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from bridge.core import Core
from bridge.errors import BridgeError, InputError, StorageError, UnavailableError
from bridge.ops.actions import actions_of
from bridge.ops.cards import quoted, result_card
from bridge.ops.detached import Detached, Progress
from bridge.ops.hosts import Hosts
from bridge.ops.masking import last_lines, shorten
from bridge.ops.plans import Plan, Plans, State
from bridge.ops.prober import Prober
from bridge.ops.probes import probes_of
from bridge.ops.recipe import Recipe
from bridge.ops.shell import CutOffError, UnreachableError
from bridge.outbox import Report
from bridge.speech import card

log = logging.getLogger(__name__)

OVERDUE_SECONDS = 3600
MAX_PAUSE_SECONDS = 5
MAX_STORED_CHARS = 16_000
# Stands in for the boot id of a system that has none, so that the plan is known as a reboot.
NO_BOOT_ID = "-"


@dataclass(frozen=True, slots=True)
class Ending:
    state: State
    cause: str
    """The key of what is said, under `ops.ending`."""
    exit_status: int | None = None
    output: str = ""


class Runner:
    def __init__(
        self, core: Core, hosts: Hosts, plans: Plans, prober: Prober, detached: Detached
    ) -> None:
        self._core = core
        self._hosts = hosts
        self._plans = plans
        self._prober = prober
        self._detached = detached
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def recipe_for(self, plan: Plan) -> Recipe | None:
        """None if the config no longer gives this very command on this very machine."""
        host = self._hosts.get(plan.host)
        if not host or (host.name, host.address) != (plan.host, plan.address):
            return None
        recipe = actions_of(host).get(plan.action)
        with suppress(InputError):
            if recipe and recipe.build(plan.args) == list(plan.argv):
                return recipe
        return None

    def busy(self, host: str) -> bool:
        return self._turns[host].locked()

    def submit(self, plan: Plan) -> None:
        """For a plan that has just been approved."""
        self._core.background.spawn(self._run(plan))

    def resume(self) -> None:
        """For the plans that a stop or a crash left behind. None of them is started."""
        for plan in self._plans.unfinished():
            if plan.state == "running":
                self._core.background.spawn(self._collect(plan))
            else:  # The bridge may have been off for hours, and nobody expects the work now.
                ending = Ending("refused", "never_started")
                self._core.background.spawn(self._finish(plan, "approved", ending))

    async def _run(self, plan: Plan) -> None:
        async with self._turns[plan.host]:
            if plan.expires_at <= self._core.clock.time():
                return await self._finish(plan, "approved", Ending("expired", "expired"))
            if not (recipe := self.recipe_for(plan)):
                return await self._finish(plan, "approved", Ending("refused", "changed"))
            try:
                boot = (await self._detached.boot_id(plan) or NO_BOOT_ID) if recipe.reboots else ""
                # On disk before the command is sent, so that no crash can lead to a second run.
                if not await self._plans.move(plan, "approved", "running", boot_id=boot):
                    return None  # Rejected while it waited.
            except BridgeError as error:
                return await self._finish(plan, "approved", _not_started(error))
            return await self._see_through(plan, self._execute(plan, boot))

    async def _collect(self, plan: Plan) -> None:
        async with self._turns[plan.host]:
            await self._note(plan, "resumed", "the bridge has restarted")
            waiting = self._await_boot(plan, plan.boot_id) if plan.boot_id else self._follow(plan)
            await self._see_through(plan, waiting)

    async def _see_through(self, plan: Plan, work: Awaitable[Ending]) -> None:
        overdue = self._core.background.spawn(self._tell_if_overdue(plan))
        try:
            ending = await work
        except Exception as error:
            log.exception("A running plan was lost track of")
            ending = Ending("unknown", "lost", output=type(error).__name__)
        finally:
            overdue.cancel()
        await self._finish(plan, "running", ending)

    async def _execute(self, plan: Plan, boot: str) -> Ending:
        try:
            ending = _ending(await self._detached.start(plan))
        except UnreachableError as error:
            return _not_started(error)
        except CutOffError:
            await self._note(plan, "disconnected")
            ending = None
        # A shutdown may kill the very command that asked for it.
        if boot and (not ending or ending.state != "failed" or (ending.exit_status or 0) > 128):
            return await self._await_boot(plan, boot)
        return ending or await self._follow(plan)

    async def _follow(self, plan: Plan) -> Ending:
        clock, pauses = self._core.clock, _pauses()
        heard_at = clock.time()
        while True:
            try:
                if ending := _ending(await self._detached.collect(plan)):
                    return ending
                heard_at = clock.time()
            except UnavailableError as error:
                if clock.time() - heard_at >= self._hosts.limits.return_seconds:
                    return Ending("unknown", "vanished", output=str(error))
            await asyncio.sleep(next(pauses))

    async def _await_boot(self, plan: Plan, boot: str) -> Ending:
        deadline = self._core.clock.time() + self._hosts.limits.return_seconds
        went_down, pauses = False, _pauses()
        await self._note(plan, "awaiting_boot")
        while True:
            try:
                current = await self._detached.boot_id(plan)
            except UnavailableError as error:
                went_down, ending = True, Ending("unknown", "not_back", output=str(error))
            else:
                if went_down if boot == NO_BOOT_ID else current not in ("", boot):
                    return Ending("done", "back")
                ending = Ending("unknown", "not_rebooted")
            if self._core.clock.time() >= deadline:
                return ending
            await asyncio.sleep(next(pauses))

    async def _tell_if_overdue(self, plan: Plan) -> None:
        """It is left to run, since half an upgrade is worse than a slow one."""
        clock, say = self._core.clock, self._core.phrases
        recipe = self.recipe_for(plan)
        await clock.sleep_until(clock.time() + ((recipe and recipe.seconds) or OVERDUE_SECONDS))
        await self._note(plan, "overdue")
        said = say("ops.ending.overdue", host=plan.host, action=plan.action)
        shown = card(say("ops.result.running", id=plan.id), plan.command)
        await self._core.outbox.post(Report("plan", said + shown, requested=True))

    async def _finish(self, plan: Plan, old: State, ending: Ending) -> None:
        say = self._core.phrases
        output = await self._prober.clean(ending.output)
        lines = [say("ops.card.command", command=plan.command)]
        if ending.state == "failed" and ending.exit_status is not None:
            lines.append(say("ops.result.status", status=ending.exit_status))
        lines += quoted(last_lines(output, 5 if ending.state == "done" else 15, 1_200))
        if ending.state == "failed" and not plan.address.ssh and "no new privileges" in output:
            lines.append(say("ops.result.sandboxed"))
        said = say(f"ops.ending.{ending.cause}", host=plan.host, action=plan.action)
        if ending.state == "done":
            remark, shown = await self._look_afterwards(plan)
            said, lines = said + remark, lines + shown
        text = said + result_card(self._core, plan, ending.state, *lines)
        change = self._plans.change(
            plan,
            old,
            ending.state,
            ending.cause,
            exit_status=ending.exit_status,
            output=output[-MAX_STORED_CHARS:],
        )
        await self._core.outbox.post_without_fail(Report("plan", text, requested=True), change)

    async def _look_afterwards(self, plan: Plan) -> tuple[str, list[str]]:
        """What to say, and what to show, of the state that the action has left."""
        say, recipe = self._core.phrases, self.recipe_for(plan)
        if not recipe or not recipe.afterwards:
            return "", []
        host = self._hosts.find(plan.host)
        takes = probes_of(host)[recipe.afterwards].kinds
        args = {name: value for name, value in plan.args.items() if name in takes}
        try:
            reading = await self._prober.probe(host, recipe.afterwards, args)
        except InputError as error:  # The owner has put a probe of their own in its place.
            return "", quoted(str(error))
        remark = ""
        if reading.probe == "reboot.needed" and reading.value is not None:
            remark = "\n" + say(f"ops.ending.{'reboot_needed' if reading.value else 'no_reboot'}")
        heading = say("ops.result.afterwards", probe=reading.probe)
        return remark, [heading, *quoted(shorten(reading.text, 700))]

    async def _note(self, plan: Plan, event: str, detail: str = "") -> None:
        try:
            await self._plans.note(plan, event, detail)
        except StorageError as error:  # The command is running, and must still be followed.
            log.error("%s", error)


def _pauses() -> Iterator[float]:
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 1.5, MAX_PAUSE_SECONDS)


def _not_started(error: BridgeError) -> Ending:
    return Ending("failed", "not_started", output=f"{error}\n{error.advice}")


def _ending(progress: Progress) -> Ending | None:
    if progress.state == "ended":
        state: State = "failed" if progress.number else "done"
        return Ending(state, state, progress.number, progress.output)
    if progress.state == "busy":
        return Ending("failed", "busy", output=f"pid {progress.number}")
    return Ending("unknown", "lost", output=progress.output) if progress.state == "lost" else None
