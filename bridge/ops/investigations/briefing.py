"""What the investigator is told at the start. None of it can come from the web (trust rule 3)."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC

from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases, templates
from bridge.memory.service import Memory
from bridge.ops.findings import Findings
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.investigations.investigation import Investigation
from bridge.ops.investigations.prompt import system_prompt
from bridge.ops.investigations.tools import as_result
from bridge.ops.probes.prober import Prober, shorten
from bridge.settings.characters import Characters

RECENT_FINDINGS = 6
MATCHING_FACTS = 5
MAX_CHARS_EACH = 6_000
MAX_OVERVIEWS = 4
# A host that is slow or down must not hold up the start. The model can still probe it.
OVERVIEW_SECONDS = 8

Sections = dict[str, Sequence[str]]


class Briefing:
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        characters: Characters,
        hosts: Hosts,
        prober: Prober,
        findings: Findings,
        memory: Memory,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._characters = characters
        self._hosts = hosts
        self._prober = prober
        self._findings = findings
        self._memory = memory

    @property
    def retractions(self) -> str | None:
        """Changes whenever a fact that a briefing may hold is forgotten or corrected."""
        return self._memory.facts.retractions

    def system_prompt(self) -> str:
        return system_prompt(self._say, self._characters, self._hosts.all())

    async def gather(self, investigation: Investigation) -> Sections:
        """Everything that is the same for every lane."""
        request, plan = investigation.request, investigation.previous_plan
        hosts = self._hosts_concerned(investigation)
        passages, facts, matches, overviews = await asyncio.gather(
            self._memory.passages_about(request),
            self._memory.search(request, MATCHING_FACTS),
            self._findings.search(request),
            asyncio.gather(*(self._overview(investigation, host) for host in hosts)),
        )
        sections: Sections = {
            "owners_facts": [fact.text for fact in facts if not fact.day],
            "documents": passages,
            "earlier_findings": [*dict.fromkeys(matches + self._findings.latest(RECENT_FINDINGS))],
            "open_findings": [
                f"{it.investigation}. ({self._clock.local(it.at).date()}) {it.text}"
                for it in self._findings.open()
            ],
            "owners_recent_words": [
                it for it in investigation.words if it.strip() != request.strip()
            ],
            "overview": [text for text in overviews if text],
        }
        if investigation.routine:
            sections["routine"] = [self._say(f"routines.investigator.{investigation.routine}")]
        if plan:
            most = self._hosts.limits.investigation_rounds
            sections["previous_plan"] = [
                self._say("investigator.round", round=investigation.round, most=most),
                f"{plan.host}: {plan.state} ({plan.cause})\n{plan.reason}",
                plan.transcript,
            ]
        return sections

    def message(self, investigation: Investigation, sections: Sections, lane: str) -> str:
        """The owner's profile is limited for each lane, as it is in chat."""
        profile = self._memory.profile(lane).text
        others = [fact for fact in sections["owners_facts"] if fact not in profile]
        sections = sections | {"owners_facts": [*profile.splitlines(), *others]}
        parts = [self._section(tag, texts) for tag, texts in sections.items() if texts]
        at = self._clock.now()
        now = self._say("investigator.now", now=self._say.moment(at), at=at, utc=at.astimezone(UTC))
        return "\n\n".join([now, *parts, f"<request>\n{investigation.request}\n</request>"])

    def _section(self, tag: str, texts: Sequence[str]) -> str:
        """Its guide comes with it, so the model reads of no section that is absent."""
        key = f"investigator.section.{tag}"
        guide = [self._say(key)] if key in templates(self._say.language) else []
        body = (shorten(it, MAX_CHARS_EACH) for it in texts)
        return "\n".join([*guide, f"<{tag}>", *body, f"</{tag}>"])

    def _hosts_concerned(self, investigation: Investigation) -> list[Host]:
        """Those that are named, or else the owner's only server."""
        plan = investigation.previous_plan
        servers = [host for host in self._hosts.all() if host.settings.ssh]
        named = self._hosts.named_in(plan.host if plan else investigation.request)
        return named[:MAX_OVERVIEWS] or (servers if len(servers) == 1 else [])

    async def _overview(self, investigation: Investigation, host: Host) -> str:
        # An InputError means that the owner's own `overview` takes arguments.
        with suppress(TimeoutError, InputError):
            async with asyncio.timeout(OVERVIEW_SECONDS):
                reading = await self._prober.probe(
                    await self._prober.discover(host), "overview", {}
                )
            investigation.readings[host.name, reading.probe, ""] = reading
            return as_result(reading)
        return ""
