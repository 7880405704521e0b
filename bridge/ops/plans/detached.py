"""Starts one step's command so that it outlives the connection, and polls for its result."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases, phrased
from bridge.ops.hosts.registry import Hosts
from bridge.ops.hosts.shell import CommandResult, DisconnectedError, ShellPool, sh
from bridge.ops.plans.plan import Plan, State

QUERY_SECONDS = 20
START_GRACE_SECONDS = 1
_STATUS = re.compile(
    r"^(ended|running|busy|unwritable|lost|absent)(?: (\d+))?( cut)?\n(.*)",
    re.MULTILINE | re.DOTALL,
)

FIRST_POLL_SECONDS = 0.05
MAX_POLL_SECONDS = 5
MAX_LATE_POLL_SECONDS = 30
TIMER_STEPS = 15
# Stands in for the boot id of a system that has none, so that the plan is known as a reboot.
NO_BOOT_ID = "-"
# Causes of `unknown` that the host confirmed. With any other, the result may still arrive.
FINAL_CAUSES = ("lost", "not_rebooted")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class CommandStatus:
    state: str
    """`ended`, `running`, `busy` with other work, `unwritable` (not run), `lost` or `absent`."""
    number: int | None = None
    """The exit status if it has ended, the host's uptime if it is absent, or the process id."""
    output: str = ""
    cut: bool = False


def run_name(plan: Plan, index: int) -> str:
    """What the host knows a step by. It never runs the same name twice."""
    return f"{plan.id}.{index + 1}" if index else plan.id


class DetachedCommands:
    """Each method may raise UnreachableError or DisconnectedError."""

    def __init__(self, shells: ShellPool) -> None:
        self._shells = shells

    async def start(self, plan: Plan, name: str, command: Sequence[str]) -> CommandStatus:
        """Returns when the command has ended."""
        argv = sh("detached", "start", plan.host, name, *command)
        return _parse_status(await self._shells.run(plan.host, plan.address, argv, math.inf))

    async def collect(self, plan: Plan, name: str) -> CommandStatus:
        argv = sh("detached", "collect", plan.host, name)
        ask = partial(self._shells.run, plan.host, plan.address, argv, QUERY_SECONDS)
        if (status := _parse_status(await ask())).state not in ("lost", "absent"):
            return status
        await asyncio.sleep(START_GRACE_SECONDS)  # It may have been sent only a moment ago.
        return _parse_status(await ask())

    async def boot_id(self, plan: Plan) -> str:
        """Empty where the system has none."""
        argv = ["cat", "/proc/sys/kernel/random/boot_id"]
        result = await self._shells.run(plan.host, plan.address, argv, QUERY_SECONDS)
        return result.output.strip() if result.status == 0 else ""


def _parse_status(result: CommandResult) -> CommandStatus:
    if result.status != 0 or not (found := _STATUS.search(result.output)):
        raise phrased(DisconnectedError, "no_status", status=result.status)
    return CommandStatus(found[1], int(found[2]) if found[2] else None, found[4], bool(found[3]))


@dataclass(frozen=True, slots=True)
class RunResult:
    """How a command ended. `pending` means that it never started."""

    state: State
    cause: str
    """The key of its message, under `ops.ending`."""
    exit_status: int | None = None
    output: str = ""
    cut: bool = False

    @classmethod
    def from_status(cls, status: CommandStatus) -> "RunResult | None":
        """None while the command runs."""
        if status.state == "ended":
            state: State = "failed" if status.number else "done"
            return cls(state, state, status.number, status.output, status.cut)
        if status.state == "busy":
            return cls("pending", "busy", output=f"pid {status.number}")
        if status.state == "unwritable":
            return cls("pending", "unwritable")
        if status.state == "running":
            return None
        return cls("unknown", "lost", output=status.output, cut=status.cut)

    @property
    def final(self) -> bool:
        return self.state != "unknown" or self.cause in FINAL_CAUSES

    @property
    def rules_out_reboot(self) -> bool:
        """Whether the command failed. A signal (status over 128) may be the shutdown itself."""
        return self.state == "pending" or 0 < (self.exit_status or 0) <= 128


class ResultPoller:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        background: BackgroundTasks,
        hosts: Hosts,
        commands: DetachedCommands,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._background = background
        self._hosts = hosts
        self._commands = commands

    async def wait_for_result(self, plan: Plan, name: str, *, late: bool = False) -> RunResult:
        """Polls with back-off. Returns `unknown` after `ops.return_seconds` with no connection.

        With `late`, `unknown` has been reported already, so it waits for the host without limit.
        """
        interval, longest = FIRST_POLL_SECONDS, MAX_LATE_POLL_SECONDS if late else MAX_POLL_SECONDS
        went_down = unreachable = late  # At any poll so far, and at the latest one.
        timer = self._start_timer()
        try:
            while True:
                try:
                    result = await self._poll(plan, name, went_down, late)
                except UnavailableError as error:
                    went_down = unreachable = True
                    if timer.done() and not late:
                        cause = "not_back" if plan.boot_id else "vanished"
                        return RunResult("unknown", cause, output=str(self._say.error(error)))
                else:
                    if result:
                        return result
                    # A host that answers restarts the timer, unless it should be rebooting.
                    if unreachable or not plan.boot_id:
                        timer.cancel()
                        timer, unreachable = self._start_timer(), False
                    elif timer.done():
                        return RunResult("unknown", "not_rebooted")
                await asyncio.sleep(interval)
                interval = min(interval * 1.5, longest)
        finally:
            timer.cancel()

    async def is_running(self, plan: Plan, name: str) -> bool:
        """Retries until the host can be reached."""
        while True:
            try:
                return (await self._commands.collect(plan, name)).state == "running"
            except UnavailableError:
                await asyncio.sleep(MAX_POLL_SECONDS)

    async def retry(self, plan: Plan, call: Callable[[], Awaitable[T]], *, late: bool) -> T:
        """Raises UnavailableError after `ops.return_seconds` without the host, unless `late`."""
        interval, timer = FIRST_POLL_SECONDS, self._start_timer()
        try:
            while True:
                try:
                    if not late or self._hosts.at(plan.host, plan.address):
                        return await call()
                except UnavailableError:
                    if timer.done() and not late:
                        raise
                await asyncio.sleep(interval)
                interval = min(interval * 2, MAX_LATE_POLL_SECONDS if late else MAX_POLL_SECONDS)
        finally:
            timer.cancel()

    async def _poll(self, plan: Plan, name: str, went_down: bool, late: bool) -> RunResult | None:
        if late and not self._hosts.at(plan.host, plan.address):
            raise phrased(UnavailableError, "host_removed", host=plan.host)
        if not plan.boot_id:
            return RunResult.from_status(await self._commands.collect(plan, name))
        boot = await self._commands.boot_id(plan)
        rebooted = went_down if plan.boot_id == NO_BOOT_ID else boot not in ("", plan.boot_id)
        if rebooted:
            return RunResult("done", "back")
        result = RunResult.from_status(await self._commands.collect(plan, name))
        return result if result and result.rules_out_reboot else None

    def _start_timer(self) -> asyncio.Task[None]:
        clock, step = self._clock, self._hosts.limits.return_seconds / TIMER_STEPS

        async def wait() -> None:
            # In steps, so that a long suspend of this machine counts as only one step.
            for _ in range(TIMER_STEPS):
                await clock.sleep_until(clock.time() + step)

        return self._background.spawn(wait())
