"""The investigator's two tools. `probe` reads from a host, and `propose` only drafts a plan."""

import asyncio
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.coordinator.request import Tool
from bridge.ops.findings import Findings
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.investigations.investigation import Investigation, ProbeRun
from bridge.ops.plans.drafter import PROPOSAL_SCHEMA, AccessError
from bridge.ops.plans.service import PlanService
from bridge.ops.probes.prober import Prober, Reading, shorten

MAX_PROPOSALS = 20
MAX_RESULT_CHARS = 24_000
FINDINGS_PROBE = "findings"
"""Answered from the bridge's own record, whatever the host."""

_PROBE_SCHEMA = {
    "type": "object",
    "properties": {
        "host": {"type": "string"},
        "name": {"type": "string"},
        "args": {"type": "object"},
    },
    "required": ["host", "name"],
}


class _ProbeCall(BaseModel):
    model_config = ConfigDict(extra="forbid")
    host: str
    name: str
    args: dict[str, Any] | None = None


def as_result(reading: Reading) -> str:
    verdict = f"exit status {reading.exit_status}" if reading.reachable else "UNREACHABLE"
    return f"## {reading.host} {reading.probe}: {verdict}\n{reading.text}"


class Toolbox:
    """For one model's attempt at one investigation."""

    def __init__(
        self,
        phrases: Phrases,
        hosts: Hosts,
        prober: Prober,
        planning: PlanService,
        findings: Findings,
        investigation: Investigation,
    ) -> None:
        self._say = phrases
        self._hosts = hosts
        self._prober = prober
        self._planning = planning
        self._findings = findings
        self._investigation = investigation
        self._calls_left = hosts.limits.investigation_steps
        self.tools = [
            Tool("probe", phrases("investigator.tool.probe"), _PROBE_SCHEMA, self._probe),
            Tool("propose", phrases("investigator.tool.propose"), PROPOSAL_SCHEMA, self._propose),
        ]

    async def _probe(self, arguments: dict[str, Any]) -> str:
        self._count_call()
        try:
            call = _ProbeCall.model_validate(arguments)
        except ValidationError as error:
            raise InputError(f"Bad arguments: {describe_invalid(error)}") from error
        if call.name == FINDINGS_PROBE:
            return await self._search_findings((call.args or {}).get("text"))
        hosts = self._hosts.select(call.host)
        if len(hosts) == 1:
            return await self._probe_host(hosts[0], call)
        results = await asyncio.gather(*(self._probe_or_error(host, call) for host in hosts))
        return "\n\n".join(shorten(result, MAX_RESULT_CHARS // len(hosts)) for result in results)

    async def _search_findings(self, text: object) -> str:
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"{FINDINGS_PROBE} takes {{text: words}}.")
        entries = await self._findings.search(text)
        return "\n\n".join(entries) or self._say("investigator.tool.nothing_found")

    async def _probe_or_error(self, host: Host, call: _ProbeCall) -> str:
        try:
            return await self._probe_host(host, call)
        except InputError as error:
            return f"## {host.name}: {error}"

    async def _probe_host(self, host: Host, call: _ProbeCall) -> str:
        self._investigation.steps.append(step := ProbeRun(host.name, call.name, call.args or {}))
        try:
            reading = await self._prober.probe(host, call.name, step.args)
        except InputError:
            self._investigation.steps.remove(step)
            raise
        step.state = "ok" if reading.ok else "failed"
        arguments = " ".join(map(str, step.args.values()))
        self._investigation.readings[host.name, call.name, arguments] = reading
        return as_result(reading)

    async def _propose(self, arguments: dict[str, Any]) -> str:
        self._count_call()
        try:
            plan = await self._planning.draft(arguments)
        except AccessError as error:
            self._investigation.access_commands[error.host.name] = error.host.repair_command
            raise
        proposals = self._investigation.proposals
        # The same steps again replace the earlier plan, so that its check can be corrected.
        others = [it for it in proposals if (it.host, it.steps) != (plan.host, plan.steps)]
        if len(others) >= MAX_PROPOSALS:
            raise InputError(f"One report holds at most {MAX_PROPOSALS} proposals.")
        proposals[:] = [*others, plan]
        answer = [self._say("investigator.tool.proposed", host=plan.host)]
        if plan.check and plan.check.passed_before:
            answer.append(self._say("investigator.tool.passed_before"))
        return "\n".join(answer)

    def _count_call(self) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise InputError(self._say("investigator.tool.spent"))
