"""Stopping investigations, what each host allows, and the findings that are still open."""

import re

from bridge.chat.skills.base import Command, Effect, Skill
from bridge.chat.turn import Turn
from bridge.common.errors import NotFoundError
from bridge.common.phrases import Phrases
from bridge.ops.plans.cards import quoted
from bridge.ops.service import Ops
from bridge.speech import Tag, card

_STOP = re.compile(r"(?:中止|stop)[。.!]?", re.IGNORECASE)


class InvestigationSkill(Skill):
    def __init__(self, phrases: Phrases, ops: Ops) -> None:
        self._say = phrases
        self._ops = ops
        self.effects = [Effect("cancel", "investigator.cancel", self._cancel)]
        self.commands = [Command(_STOP, self._typed_stop)]

    def system_prompt(self, lane: str) -> str:
        return self._ops.abilities()

    async def turn_context(self, turn: Turn, lane: str) -> str:
        self._ops.expect_investigation(turn.utterance.text)
        return ""

    def status_lines(self) -> list[str]:
        return self._ops.findings.open_lines()

    async def _cancel(self, turn: Turn, tag: Tag) -> str:
        if not (receipt := await self._stop_all()):
            raise NotFoundError(self._say("investigator.cancel.nothing"))
        return receipt + self._about_plans()

    async def _typed_stop(self, turn: Turn, match: re.Match[str]) -> str:
        receipt = await self._stop_all()
        said = self._say(f"investigator.cancel.{'done' if receipt else 'nothing'}")
        return said + receipt + self._about_plans()

    async def _stop_all(self) -> str:
        stopped = await self._ops.cancel_investigations()
        lines = [line for each in stopped for line in quoted(each.request[:200])]
        return card(self._say("investigator.cancel.stopped"), *lines) if stopped else ""

    def _about_plans(self) -> str:
        return self._say("investigator.cancel.plans_go_on") if self._ops.plans.unfinished() else ""
