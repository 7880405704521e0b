"""The owner's decision on a plan. No model has any part in it."""

from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Hosts
from bridge.ops.plans.actions import why_refused
from bridge.ops.plans.plan import Plan
from bridge.ops.plans.runner import PlanRunner
from bridge.ops.plans.store import PlanStore
from bridge.ops.plans.wording import spoken_actions


class Approval:
    """Each method returns the reply for the owner, or raises a BridgeError that holds it."""

    def __init__(
        self, phrases: Phrases, hosts: Hosts, plans: PlanStore, runner: PlanRunner
    ) -> None:
        self._say = phrases
        self._hosts = hosts
        self._plans = plans
        self._runner = runner

    async def approve(self, plan_id: str, origin: str) -> str:
        """Only for the owner's own typed line (trust rule 5)."""
        plan = self._find(plan_id)
        if plan.state == "pending":
            self._hosts.require_current()
            if cause := why_refused(self._hosts, plan):
                await self._plans.move(plan, "pending", "refused", cause, cause=cause)
                raise InputError(self._phrase(cause, plan))
            if await self._plans.move(plan, "pending", "approved", origin):
                answer = "queued" if self._runner.busy(plan.host) else "thanks"
                self._runner.submit(plan)
                return self._phrase(answer, plan)
        refusal = self._closed_error(plan_id)
        await self._plans.log_event(plan, "approval_refused", origin)
        raise refusal

    async def reject(self, plan_id: str, origin: str) -> str:
        """An approved plan can still be rejected while it waits for its host."""
        plan = self._find(plan_id)
        if plan.state in ("pending", "approved") and await self._plans.move(
            plan, plan.state, "rejected", origin
        ):
            return self._phrase("dropped", plan)
        raise self._closed_error(plan_id)

    async def refuse_beyond_access(self) -> None:
        """Closes waiting plans that need more access than their host now has."""
        for plan in self._plans.pending():
            if why_refused(self._hosts, plan) == "access":
                await self._plans.move(plan, "pending", "refused", "access", cause="access")

    def _find(self, plan_id: str) -> Plan:
        if plan := self._plans.get(plan_id):
            return plan
        raise NotFoundError(self._say("ops.decision.no_such_plan"))

    def why_closed(self, plan: Plan) -> str:
        """Why a plan that is no longer pending cannot be approved."""
        if plan.state == "refused" and plan.cause == "access":
            return self._phrase("access", plan)
        if plan.state == "failed" and all(step.state == "skipped" for step in plan.steps):
            return self._phrase("refused", plan)  # How 0.1.0 stored a plan that never started.
        # A plan is pending here only if it was approved, and failed to start, a moment ago.
        answers = {
            "pending": "not_started",
            "approved": "running",
            "done": "used",
            "failed": "used",
            "rolled_back": "used",
        }
        return self._phrase(answers.get(plan.state, plan.state), plan)

    def _closed_error(self, plan_id: str) -> InputError:
        return InputError(self.why_closed(self._find(plan_id)))

    def _phrase(self, key: str, plan: Plan) -> str:
        action = spoken_actions(self._say, plan.steps)
        return self._say(f"ops.decision.{key}", host=plan.host, action=action)
