"""Runs approved plans: each at most once, and one at a time on a host.

`Approval.approve` calls `submit`. `_run` checks the plan again and marks it as running, `Execution`
carries it out, and `PlanReporter.finish` stores the result.
"""

import asyncio
import logging
from collections import defaultdict
from dataclasses import replace

from bridge.common.errors import BridgeError, StorageError
from bridge.ops.plans.actions import why_refused
from bridge.ops.plans.detached import FINAL_CAUSES
from bridge.ops.plans.execution import Dependencies, Execution
from bridge.ops.plans.plan import Plan, State
from bridge.reports.failures import for_owner

log = logging.getLogger(__name__)


class PlanRunner:
    def __init__(self, using: Dependencies) -> None:
        self._using = using
        self._host_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def busy(self, host: str) -> bool:
        return self._host_locks[host].locked()

    def submit(self, plan: Plan) -> None:
        """Queues a plan that has just been approved."""
        self._using.background.spawn(self._run(plan))

    def recover(self) -> None:
        """Finishes the plans that a stop or a crash left open. It starts no new plan."""
        spawn = self._using.background.spawn
        for plan in self._using.plans.unfinished():
            if plan.state == "running":
                spawn(self._resume(plan))
            else:  # The bridge may have been off for hours, and nobody expects the work now.
                spawn(self._close(plan, "refused", "never_started"))
        for plan in self._using.plans.unknown(unless=FINAL_CAUSES):
            spawn(self._execute(plan, late=True))

    async def _run(self, plan: Plan) -> None:
        using = self._using
        async with self._host_locks[plan.host]:
            # It may have waited a long time for the lock, so the approval's checks are repeated.
            if plan.expires_at <= using.clock.time():
                return await self._close(plan, "expired", "expired")
            if cause := why_refused(using.hosts, plan):
                return await self._close(plan, "refused", cause)
            try:
                host = using.hosts.find(plan.host)
                if plan.edits and (path := await using.files.first_changed(host, plan.edits)):
                    return await self._close(plan, "refused", "file_changed", path)
                if not await using.plans.move(plan, "approved", "running"):
                    return None  # Rejected while it waited.
            except BridgeError as error:
                told = using.phrases.explain(for_owner(error, using.phrases))
                return await self._close(plan, "pending", "not_started", told)
            return await self._execute(plan)

    async def _close(self, plan: Plan, state: State, cause: str, why: str = "") -> None:
        """For an approved plan of which nothing has run."""
        closed = replace(plan, state=state, cause=cause, output=await self._using.prober.clean(why))
        await self._using.reporter.finish(closed, "approved")

    async def _resume(self, plan: Plan) -> None:
        async with self._host_locks[plan.host]:
            try:
                await self._using.plans.log_event(plan, "resumed", "the bridge has restarted")
            except StorageError as error:  # On a full disk the plan must still be finished.
                log.error("%s", error)
            await self._execute(plan)

    async def _execute(self, plan: Plan, *, late: bool = False) -> None:
        """A late run takes no lock: the script on the host refuses to run two commands at once."""
        try:
            plan = await Execution(self._using, plan, late=late).run()
        except Exception as error:
            log.exception("A running plan was lost track of")
            plan = self._using.plans.get(plan.id) or plan
            plan = replace(plan, state="unknown", cause="vanished", output=type(error).__name__)
        waits = plan.state == "unknown" and plan.cause not in FINAL_CAUSES
        if late and waits:
            return  # The owner has been told this much. The next start tries again.
        await self._using.reporter.finish(plan, "unknown" if late else "running")
        if waits:
            self._using.background.spawn(self._execute(plan, late=True))
