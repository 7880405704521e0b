"""Stores an investigation's end and reports it to the owner, in one transaction."""

import asyncio
from collections.abc import Sequence

from bridge.common.clock import Clock
from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Hosts
from bridge.ops.investigations.investigation import Conclusion, Investigation
from bridge.ops.investigations.store import InvestigationStore
from bridge.ops.plans.actions import actions_of
from bridge.ops.plans.cards import plan_card, quoted
from bridge.ops.plans.plan import Plan
from bridge.ops.probes.prober import Prober
from bridge.reports.outbox import Outbox, Report
from bridge.speech import card, defang, words_of

REPORT_KIND = "investigation"


def _nothing_to_report(investigation: Investigation, conclusion: Conclusion) -> bool:
    """The model's word is not enough for silence, since a line in a log may have dictated it."""
    problems = conclusion.open_problem or investigation.proposals or investigation.access_commands
    all_well = conclusion.fine and investigation.fully_checked and not problems
    return investigation.routine == "problems" and all_well


class InvestigationReporter:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        outbox: Outbox,
        hosts: Hosts,
        prober: Prober,
        store: InvestigationStore,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._outbox = outbox
        self._hosts = hosts
        self._prober = prober
        self._store = store

    async def finish(self, investigation: Investigation, conclusion: Conclusion, text: str) -> None:
        """`text` is from `report_text`, which may fail and so is called first."""
        await self._end(investigation, "done", text, conclusion, investigation.proposals)

    async def fail(self, investigation: Investigation, error: BridgeError) -> None:
        said = self._say("ops.investigate.failed", why=words_of(str(error)))
        lines = quoted(investigation.request[:200]) + defang(error.advice).splitlines()
        shown = card(self._say("ops.investigate.failed_title"), *lines)
        await self._end(investigation, "failed", said + shown, Conclusion(str(error)), ())

    async def explain_no_follow_up(self, phrase: str, **fields: object) -> None:
        text = self._say(f"investigator.follow_up.{phrase}", **fields)
        await self._outbox.post(Report(REPORT_KIND, text, requested=True))

    async def report_text(self, investigation: Investigation, conclusion: Conclusion) -> str:
        say, plans = self._say, investigation.proposals
        access = [
            say("ops.access.needed", host=host, command=command)
            for host, command in investigation.access_commands.items()
        ]
        previews = await asyncio.gather(
            *(
                self._preview(investigation, plan.host, step.action)
                for plan in plans
                for step in plan.steps
            )
        )
        cards = [plan_card(self._clock, say, plan) for plan in plans]
        invitation = [say("ops.investigate.see_cards")] if cards else []
        parts = [conclusion.report, *access, *invitation, *previews, *cards]
        return "\n".join(part.strip("\n") for part in parts if part) + "\n"

    async def _preview(self, investigation: Investigation, host_name: str, action: str) -> str:
        """Such as the packages of an upgrade, in the server's words and not the model's."""
        host = self._hosts.find(host_name)
        template = actions_of(host).get(action)
        if not template or not template.preview:
            return ""
        reading = investigation.readings.get((host.name, template.preview, ""))
        reading = reading or await self._prober.probe(host, template.preview, {})
        title = self._say("ops.card.preview", host=host.name, action=action)
        return card(title, *quoted(reading.text))

    async def _end(
        self,
        investigation: Investigation,
        state: str,
        text: str,
        conclusion: Conclusion,
        plans: Sequence[Plan],
    ) -> None:
        report = Report(REPORT_KIND, text, requested=investigation.requested)
        ending = self._store.ending(investigation, state, conclusion, plans)
        silent = _nothing_to_report(investigation, conclusion)
        await self._outbox.post_without_fail(report, lambda db: ending(db) and not silent)
        await self._store.hide_report_if_hidden(investigation, text)
