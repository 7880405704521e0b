"""`<memory>`, `<forget>`, `<recall>` and `覚えて：…`, with the profile and recall in the prompt."""

import re
from collections.abc import Sequence

from bridge.chat.skills.base import Command, Effect, LookUp, LookUpResult, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError, NotFoundError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.memory.facts.fact import (
    MAX_CHARS,
    MAX_CUE_CHARS,
    MAX_KIND_CHARS,
    Fact,
    corrects_case,
    key_of,
    one_line,
)
from bridge.memory.facts.provenance import TurnKey, earlier_source, key_of_turn, without_tags
from bridge.memory.facts.recall import MAX_QUOTED_CHARS
from bridge.memory.facts.store import ChangedFact
from bridge.memory.service import Memory
from bridge.speech import Tag, card, defang
from bridge.storage.transcript import Transcript

_REMEMBER = re.compile(r"(覚えて|おぼえて|remember)\s*:.*", re.IGNORECASE | re.DOTALL)
_COLON = re.compile("[:：﹕︓]")
_REPLACES = re.compile(r""" replaces=("[^"]*"|'[^']*')""")
# Forgetting a fact withdraws the replies linked to it, so only the best matches are linked. The
# others are background, like the profile, and a reply that repeats one is told by its words.
_LINKED_FACTS = 3
_QUOTE_CHARS = 200
_MAX_SEARCH_RESULTS = 6
_RECALL_CHARS = 4_000


class MemorySkill(Skill):
    def __init__(
        self, clock: Clock, phrases: Phrases, transcript: Transcript, memory: Memory
    ) -> None:
        self._clock = clock
        self._transcript = transcript
        self._say = phrases
        self._memory = memory
        self._facts = memory.facts
        self._offered: tuple[TurnKey, list[int]] = (("", 0), [])
        """The candidates last listed. The model sees no receipt, and must quote the one chosen."""
        self.lookups = [LookUp("recall", "memory.recall", self._recall)]
        self.effects = [
            Effect("memory", "memory.remember", self._remember, resolve=self._resolve_memory),
            Effect(
                "forget",
                "memory.forget",
                self._forget,
                resolve=self._resolve_forget,
                hold_if_pasted=True,
            ),
        ]
        self.commands = [Command(_REMEMBER, self._typed_remember)]

    def system_prompt(self, lane: str) -> str:
        facts = self._memory.profile(lane).text
        return facts and self._say("memory.profile", facts=facts)

    async def turn_context(self, turn: Turn, lane: str) -> str:
        first_round = not turn.entries
        facts = await self._memory.recall(
            turn.utterance.text, turn.history, lane, count=first_round
        )
        turn.recalled |= {fact.id for fact in facts[:_LINKED_FACTS]}
        turn.recalled |= {fact.id for fact in facts if fact.day}
        if self._offered[0] == (turn.thread.id, turn.thread.turn - 1):
            facts = list(dict.fromkeys([*self._facts.among(self._offered[1]), *facts]))
            turn.recalled |= set(self._offered[1])
        return self._say("memory.recalled", facts=self._dated(facts)) if facts else ""

    def status_lines(self) -> Sequence[str]:
        lines = [self._say(f"memory.status.{self._memory.state}", count=self._facts.count())]
        if problem := self._memory.problem:
            lines += [defang(str(problem)), problem.advice]
        if days := self._memory.diary_backlog:
            lines.append(self._say("memory.diary.backlog", count=len(days), day=days[0]))
        return lines

    async def _recall(self, turn: Turn, query: str) -> LookUpResult:
        facts = await self._memory.search(query, _MAX_SEARCH_RESULTS)
        turn.recalled |= {fact.id for fact in facts}
        exchanges = await self._memory.conversations_about(query, turn.thread)
        parts = [self._dated(facts, _QUOTE_CHARS * 2)] if facts else []
        for exchange in exchanges:
            moment = self._say.moment(self._clock.local(exchange.at))
            parts.append(self._say("memory.recall.conversation", moment=moment, text=exchange.text))
        records = [text for search in self._memory.record_searches for text in await search(query)]
        outside = Mark.HOME if records else Mark.NONE
        for exchange in exchanges:
            outside |= exchange.outside
        found = "\n\n".join([*parts, *records])[:_RECALL_CHARS]
        listed = await self._memory.messages_of_days_named(query, turn.thread)
        text = f"{found}\n\n{listed}".strip()
        return LookUpResult(text, outside=outside, max_chars=len(text))

    def _dated(self, facts: Sequence[Fact], most: int = MAX_QUOTED_CHARS) -> str:
        """Each date is written once, and that of the best match comes first."""
        groups: dict[tuple[str, object], list[str]] = {}
        for fact in facts:
            day = fact.day or self._clock.local(fact.updated_at).date()
            heading = "memory.dated_diary" if fact.day else "memory.dated"
            groups.setdefault((heading, day), []).append(one_line(fact.text)[:most])
        return "\n".join(
            "\n".join([self._say(heading, day=day), *lines])
            for (heading, day), lines in groups.items()
        )

    async def _typed_remember(self, turn: Turn, match: re.Match[str]) -> str | Tag:
        tag = Tag("memory", _COLON.split(turn.utterance.text, 1)[-1].strip())
        if turn.utterance.outside:
            return tag
        receipt = await self._remember(turn, tag)
        return f"{self._say('memory.remember.said')}\n{receipt}"

    async def _remember(self, turn: Turn, tag: Tag) -> str:
        text, kind, cues = self._validate(tag)
        known, told_in = self._facts.with_text(text), self._sources(turn, text)
        old = self._replaced(tag)
        if not old and known and corrects_case(known.text, text):
            old = known
        if old and old.text != text:
            changed = await self._facts.edit(old.id, text, kind, cues=cues or None, told_in=told_in)
            turn.entries[:] = [e._replace(text=_REPLACES.sub("", e.text)) for e in turn.entries]
            before = self._say("memory.remember.before", text=_quoted(old))
            return self._receipt(turn, "memory.remember.replaced", changed, before)
        described = "" if old else tag.attributes.get("replaces", "")
        similar = [each for each in self._facts.candidates(described) if each != known]
        fact = await self._facts.add(text, kind, cues=cues, told_in=told_in)
        self._offer(turn, similar)
        return card(
            self._say(f"memory.remember.{'known' if known else 'stored'}"),
            _quoted(fact),
            *(self._say("memory.remember.not_replaced", text=_quoted(each)) for each in similar),
        )

    def _sources(self, turn: Turn, text: str) -> list[TurnKey]:
        """Oldest first. A typed command is no turn of the transcript, so it is no source."""
        if not turn.entries:
            return []
        earlier = earlier_source(text, turn.utterance.text, turn.history)
        return [(turn.thread.id, each) for each in (earlier, turn.thread.turn) if each]

    def _offer(self, turn: Turn, candidates: Sequence[Fact]) -> None:
        if candidates:
            self._offered = key_of_turn(turn.thread), [fact.id for fact in candidates]

    def _receipt(self, turn: Turn, title: str, fact: ChangedFact, *lines: str) -> str:
        # The model may be asked again in this turn, after a look-up.
        window = self._transcript.window(turn.thread)
        turn.history = [e for e in window if e.turn < turn.thread.turn or e.role == "report"]
        return card(self._say(title), _quoted(fact), *lines, *fact.touched.lines(self._say))

    async def _resolve_memory(self, turn: Turn, tag: Tag) -> Tag:
        text, kind, cues = self._validate(tag)
        details = {"kind": kind, "cues": cues}
        if old := self._replaced(tag):
            details |= {"replaces": _quoted(old), "id": str(old.id)}
        return Tag(tag.tag, text, {name: value for name, value in details.items() if value})

    def _validate(self, tag: Tag) -> tuple[str, str, str]:
        if len(tag.argument) > MAX_CHARS:
            raise InputError(self._say("memory.too_long", most=MAX_CHARS))
        if not key_of(tag.argument):
            raise InputError(self._say("memory.empty"))
        kind, cues = tag.attributes.get("kind", ""), tag.attributes.get("cues", "")
        return tag.argument, kind[:MAX_KIND_CHARS], cues[:MAX_CUE_CHARS]

    def _replaced(self, tag: Tag) -> Fact | None:
        """Unless it is clear which fact is meant, both are kept."""
        return self._named(tag, tag.attributes.get("replaces", ""))

    async def _forget(self, turn: Turn, tag: Tag) -> str:
        named = await self._to_forget(turn, tag)
        fact = await self._facts.forget(named.id, asked_in=key_of_turn(turn.thread))
        # This reply is not saved yet, and its own tag quotes the fact.
        turn.entries[:] = [
            entry._replace(text=without_tags(entry.text).replace(fact.text, "…"))
            for entry in turn.entries
        ]
        return self._receipt(turn, "memory.forget.done", fact)

    async def _resolve_forget(self, turn: Turn, tag: Tag) -> Tag:
        fact = await self._to_forget(turn, tag)
        return Tag(tag.tag, _quoted(fact), {"id": str(fact.id)})

    async def _to_forget(self, turn: Turn, tag: Tag) -> Fact:
        if fact := self._named(tag, tag.argument):
            return fact
        candidates = [] if "id" in tag.attributes else self._facts.candidates(tag.argument)
        if not candidates:
            raise NotFoundError(self._say("memory.forget.unknown"))
        # This request speaks of the fact too, so it goes when the one that was meant does.
        await self._facts.link_turn(candidates, key_of_turn(turn.thread))
        self._offer(turn, candidates)
        raise InputError(self._say("memory.forget.uncertain"), "\n".join(map(_quoted, candidates)))

    def _named(self, tag: Tag, description: str) -> Fact | None:
        """A held request names its fact by id, and touches it only if it still reads as shown."""
        if re.fullmatch(r"[0-9]{1,18}", fact_id := tag.attributes.get("id", "")):
            facts = self._facts.among([int(fact_id)])
            return next((fact for fact in facts if _quoted(fact) == description), None)
        return self._facts.named_by(description)


def _quoted(fact: Fact) -> str:
    text = one_line(fact.text)
    return defang(text if len(text) <= _QUOTE_CHARS else f"{text[:_QUOTE_CHARS]}…")
