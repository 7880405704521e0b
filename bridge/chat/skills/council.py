"""`<council>`: the turn ends at once, and the result comes as a report."""

import re

from bridge.chat.council import messages
from bridge.chat.council.service import Council
from bridge.chat.skills.base import Effect, Skill, WithOutsideText
from bridge.chat.turn import Turn
from bridge.common.phrases import Phrases
from bridge.speech import Tag


class CouncilSkill(Skill):
    def __init__(self, phrases: Phrases, council: Council) -> None:
        self._say = phrases
        self._council = council
        self._asking = re.compile(phrases("council.asking"), re.IGNORECASE)
        self.effects = [
            Effect("council", "council", self._convene, WithOutsideText.ALLOW_WITH_HOME_TEXT)
        ]

    async def turn_context(self, turn: Turn, lane: str) -> str:
        if self._asking.search(turn.utterance.typed):
            self._council.warm_up()  # While the chat model is still writing its tag.
        return "\n".join(self.status_lines())

    def status_lines(self) -> list[str]:
        count = len(self._council.in_progress())
        return [self._say("council.sitting", count=count)] if count else []

    async def _convene(self, turn: Turn, tag: Tag) -> str:
        newest = "" if turn.utterance.outside else turn.utterance.text
        session = await self._council.convene(tag.argument, turn.thread.id, newest)
        return messages.receipt(self._say, session)
