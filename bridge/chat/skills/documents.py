"""`<kb>`: the owner's documents. What they say is outside text."""

from collections import defaultdict
from collections.abc import Sequence

from bridge.chat.skills.base import LookUp, LookUpResult, Skill
from bridge.chat.turn import Turn
from bridge.common.errors import UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.memory.service import Memory
from bridge.speech import card, defang

_MAX_REASONS = 12
_MAX_NAMES = 10


class DocumentSkill(Skill):
    def __init__(self, phrases: Phrases, memory: Memory) -> None:
        self._say = phrases
        self._documents = memory.documents
        self.lookups = [LookUp("kb", "documents.kb", self._look_up)]

    def system_prompt(self, lane: str) -> str:
        return "" if self._documents.paths else self._say("documents.kb.none")

    def status_lines(self) -> Sequence[str]:
        if not self._documents.paths:
            return ()
        count = self._say("documents.status.documents", count=self._documents.count())
        return [count, *self._skipped_lines()]

    def _skipped_lines(self) -> list[str]:
        """One line for each reason."""
        by_reason = defaultdict[str, list[str]](list)
        for name, reason in self._documents.skipped():
            by_reason[reason].append(name)
        lines, listed = [], 0
        for reason, names in list(by_reason.items())[:_MAX_REASONS]:
            listed += len(shown := names[:_MAX_NAMES])
            line = self._say("documents.status.skipped", names=", ".join(shown), reason=reason)
            lines.append(defang(line))
        if more := sum(map(len, by_reason.values())) - listed:
            lines.append(self._say("documents.status.more_skipped", count=more))
        return lines

    async def _look_up(self, turn: Turn, query: str) -> LookUpResult:
        if not self._documents.paths:
            raise UnavailableError(
                self._say("documents.kb.unconfigured"), self._say("documents.kb.how")
            )
        passages = await self._documents.search(query)
        if away := self._documents.away():
            turn.reply.say_line(self._say("documents.away.said"))
            turn.reply.say_line(card(self._say("documents.away.title"), *map(defang, away)))
        if not passages and (skipped := self._skipped_lines()):  # The answer may be in those.
            turn.reply.say_line(card(self._say("documents.kb.unread"), *skipped))
        parts = [] if self._documents.all_read else [self._say("documents.kb.unfinished")]
        text = "\n\n".join([*parts, *map(str, passages)])
        return LookUpResult(
            text,
            [passage.source for passage in passages],
            outside=Mark.HOME if passages else Mark.NONE,
        )
