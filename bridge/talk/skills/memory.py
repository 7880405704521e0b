"""`<memory>`, `<forget>`, `<recall>` and `覚えて：…`, with the profile and recall in the prompt."""

import re
from collections.abc import Sequence

from bridge.core import Core
from bridge.errors import InputError, NotFoundError
from bridge.memory import Memory
from bridge.memory.fact import MAX_CHARS, MAX_CUE_CHARS, MAX_KIND_CHARS, Fact, key_of, one_line
from bridge.memory.forgetting import without_tags
from bridge.speech import Request, card, defang
from bridge.talk.skill import Command, Effect, Findings, LookUp, Skill
from bridge.talk.turn import Turn

_REMEMBER = re.compile(r"(覚えて|おぼえて|remember)\s*:.*", re.IGNORECASE | re.DOTALL)
_COLON = re.compile("[:：﹕︓]")
_RECALLED_CHARS = 900
_QUOTE_CHARS = 200
_DUG_UP = 6


class MemorySkill(Skill):
    def __init__(self, core: Core, memory: Memory) -> None:
        self._core = core
        self._say = core.phrases
        self._memory = memory
        self._facts = memory.facts
        self.lookups = [LookUp("recall", "memory.recall", self._dig)]
        self.effects = [
            Effect("memory", "memory.remember", self._remember, pin=self._pin_memory),
            Effect("forget", "memory.forget", self._forget, pin=self._pin_forgetting),
        ]
        self.commands = [Command(_REMEMBER, self._dictated)]

    def standing(self, lane: str) -> str:
        facts = self._memory.profile(lane).text
        return facts and self._say("memory.profile", facts=facts)

    async def briefing(self, turn: Turn, lane: str) -> str:
        first_round = not turn.entries
        facts = await self._memory.recall(
            turn.utterance.text, turn.history, lane, count=first_round
        )
        return self._say("memory.recalled", facts=self._dated(facts)) if facts else ""

    def status_lines(self) -> Sequence[str]:
        lines = [self._say(f"memory.status.{self._memory.state}", count=self._facts.count())]
        if problem := self._memory.problem:
            lines += [defang(str(problem)), problem.advice]
        return lines

    async def _dig(self, turn: Turn, query: str) -> Findings:
        facts = await self._memory.search(query, _DUG_UP)
        exchanges = await self._memory.conversations_about(query, turn.thread)
        parts = [self._dated(facts, _QUOTE_CHARS * 2)] if facts else []
        for exchange in exchanges:
            moment = self._say.moment(self._core.clock.local(exchange.at))
            parts.append(self._say("memory.recall.conversation", moment=moment, text=exchange.text))
        return Findings("\n\n".join(parts), outside=any(each.outside for each in exchanges))

    def _dated(self, facts: Sequence[Fact], most: int = _RECALLED_CHARS) -> str:
        return "\n".join(
            self._say(
                "memory.dated_diary" if fact.day else "memory.dated",
                day=fact.day or self._core.clock.local(fact.updated_at).date(),
                text=one_line(fact.text)[:most],
            )
            for fact in facts
        )

    async def _dictated(self, turn: Turn, match: re.Match[str]) -> str | Request:
        request = Request("memory", _COLON.split(turn.utterance.text, 1)[-1].strip())
        if turn.utterance.outside:
            return request
        receipt = await self._remember(turn, request)
        return f"{self._say('memory.remember.said')}\n{receipt}"

    async def _remember(self, turn: Turn, request: Request) -> str:
        text, kind, cues = self._checked(request)
        if (old := self._replaced(request)) and key_of(old.text) != key_of(text):
            fact = await self._facts.edit(old.id, text, kind, cues=cues or None)
            before = self._say("memory.remember.before", text=_quoted(old))
            return card(self._say("memory.remember.replaced"), _quoted(fact), before)
        known = any(key_of(fact.text) == key_of(text) for fact in self._facts.meant_by(text))
        fact = await self._facts.add(text, kind, cues=cues)
        return card(self._say(f"memory.remember.{'known' if known else 'stored'}"), _quoted(fact))

    async def _pin_memory(self, turn: Turn, request: Request) -> Request:
        text, kind, cues = self._checked(request)
        details = {"kind": kind, "cues": cues}
        if old := self._replaced(request):
            details |= {"replaces": _quoted(old), "id": str(old.id)}
        return Request(request.tag, text, {name: value for name, value in details.items() if value})

    def _checked(self, request: Request) -> tuple[str, str, str]:
        if len(request.argument) > MAX_CHARS:
            raise InputError(self._say("memory.too_long", most=MAX_CHARS))
        if not key_of(request.argument):
            raise InputError(self._say("memory.empty"))
        kind, cues = request.attributes.get("kind", ""), request.attributes.get("cues", "")
        return request.argument, kind[:MAX_KIND_CHARS], cues[:MAX_CUE_CHARS]

    def _replaced(self, request: Request) -> Fact | None:
        """Unless it is clear which fact is meant, both are kept."""
        meant = self._meant(request, request.attributes.get("replaces", ""))
        return meant[0] if len(meant) == 1 else None

    async def _forget(self, turn: Turn, request: Request) -> str:
        fact = await self._facts.forget(self._to_forget(request).id, during=turn.thread)
        # This reply is not saved yet, and its own tag quotes the fact.
        turn.entries[:] = [
            entry._replace(text=without_tags(entry.text).replace(fact.text, "…"))
            for entry in turn.entries
        ]
        return card(self._say("memory.forget.done"), _quoted(fact))

    async def _pin_forgetting(self, turn: Turn, request: Request) -> Request:
        fact = self._to_forget(request)
        return Request(request.tag, _quoted(fact), {"id": str(fact.id)})

    def _to_forget(self, request: Request) -> Fact:
        meant = self._meant(request, request.argument)
        if not meant:
            raise NotFoundError(self._say("memory.forget.unknown"))
        if len(meant) > 1:
            choices = "\n".join(map(_quoted, meant[:5]))
            raise InputError(self._say("memory.forget.ambiguous"), choices)
        return meant[0]

    def _meant(self, request: Request, description: str) -> list[Fact]:
        """A held request names its fact by id, and touches it only if it still reads as shown."""
        if re.fullmatch(r"[0-9]{1,18}", pinned := request.attributes.get("id", "")):
            return [
                fact for fact in self._facts.among([int(pinned)]) if _quoted(fact) == description
            ]
        return self._facts.meant_by(description)


def _quoted(fact: Fact) -> str:
    text = one_line(fact.text)
    return defang(text if len(text) <= _QUOTE_CHARS else f"{text[:_QUOTE_CHARS]}…")
