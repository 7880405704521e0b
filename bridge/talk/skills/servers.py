"""`<investigate>`, and the typed commands that decide on a plan."""

import re

from bridge.core import Core
from bridge.errors import InputError
from bridge.ops import Ops
from bridge.ops.briefing import describe
from bridge.ops.cards import quoted
from bridge.speech import Request, card
from bridge.talk.skill import Command, Effect, Skill, WithOutsideText
from bridge.talk.turn import Turn

MAX_CARDS = 20

_APPROVE = re.compile(r"(?:承認|approve) (plan_[0-9a-f]{12})")
_REJECT = re.compile(r"(?:却下|reject) (plan_[0-9a-f]{12})")
_PENDING = re.compile(r"(?:承認待ち|pending)[。.?]?", re.IGNORECASE)
_VERB = r"(?:承認|しょうにん|証人|商人|却下|approve|reject)"
_LIKE_AN_ID = r"(?:plan[_ -]?[0-9a-f]{4}|[0-9a-f]{12})"
# The word and an id anywhere in a message, or either of them with nothing else.
# Asking the council about a plan is left to the model.
_NEAR_MISS = re.compile(
    rf"(?!.*(?:みんな|評議会|合議|council|vote))(?=.*{_VERB})(?=.*{_LIKE_AN_ID}).*"
    rf"|\W*+(?:{_VERB}(?:する|します|して|d)?(?:\W*+plan_?\w*+)?|plan_[0-9a-f]{{4,}}+)\W*+",
    re.IGNORECASE | re.DOTALL,
)


class ServerSkill(Skill):
    def __init__(self, core: Core, ops: Ops) -> None:
        self._core = core
        self._say = core.phrases
        self._ops = ops
        self.effects = [
            Effect(
                "investigate",
                "ops.investigate",
                self._investigate,
                WithOutsideText.USE_OWNERS_WORDS,
            )
        ]
        self.commands = [
            Command(_APPROVE, self._approve),
            Command(_REJECT, self._reject),
            Command(_PENDING, self._show_pending),
            Command(_NEAR_MISS, self._hint),
        ]

    def standing(self, lane: str) -> str:
        hosts = "\n".join(describe(host, self._say) for host in self._ops.hosts.all())
        return self._say("ops.chat.hosts", hosts=hosts or self._say("ops.host.none"))

    async def briefing(self, turn: Turn, lane: str) -> str:
        # Counts alone: the words of a plan or a request may be outside text.
        return "\n".join(self._count_work("ops.chat"))

    def status_lines(self) -> list[str]:
        say, lines = self._say, []
        for host in self._ops.status():
            state = {None: "unchecked", True: "up", False: "down"}[host["reachable"]]
            at = self._core.clock.local(host["checked_at"] or self._core.clock.time())
            line = say(f"ops.status.{state}", host=host["name"], at=at)
            figures = [key for key in ("disk", "load") if state == "up" and host[key] is not None]
            lines.append(" ".join([line, *(say(f"ops.status.{key}", **host) for key in figures)]))
        return lines + self._count_work("ops.status")

    def _count_work(self, table: str) -> list[str]:
        counts = {
            "investigating": len(self._ops.investigations()),
            "pending": len(self._ops.plans.pending()),
            "working": len(self._ops.plans.unfinished()),
        }
        return [self._say(f"{table}.{key}", count=n) for key, n in counts.items() if n]

    async def _investigate(self, turn: Turn, request: Request) -> str:
        newest = "" if turn.utterance.outside else turn.utterance.text
        await self._ops.investigate(request.argument, turn.thread.id, newest)
        return card(self._say("ops.investigate.started"), *quoted(request.argument[:200]))

    async def _approve(self, turn: Turn, match: re.Match[str]) -> str:
        if not turn.utterance.may_approve:
            raise InputError(self._say("ops.decision.not_from_here"))
        return await self._ops.approval.approve(match[1], f"typed in {turn.thread.id}")

    async def _reject(self, turn: Turn, match: re.Match[str]) -> str:
        return await self._ops.approval.reject(match[1], f"typed in {turn.thread.id}")

    async def _show_pending(self, turn: Turn, match: re.Match[str]) -> str:
        return self._with_pending_cards("ops.decision.pending")

    async def _hint(self, turn: Turn, match: re.Match[str]) -> str:
        typed = match[0].lower()
        meant = [plan for plan in self._ops.plans.pending() if plan.id[-12:] in typed]
        if not meant:
            return self._with_pending_cards("ops.decision.near_miss")
        verb = "reject" if re.search("却下|reject", typed) else "approve"
        lines = [
            line
            for plan in meant
            for line in (
                f"{plan.host}: {plan.command}",
                self._say(f"ops.card.{verb}", id=plan.id),
            )
        ]
        return self._say("ops.decision.near_miss") + card(self._say("ops.card.hint"), *lines)

    def _with_pending_cards(self, phrase: str) -> str:
        if not (plans := self._ops.plans.pending()):
            return self._say("ops.decision.none_pending")
        cards = [self._ops.card(plan).strip("\n") for plan in plans[-MAX_CARDS:]]
        more = [self._say("ops.decision.more", most=MAX_CARDS)] if len(plans) > MAX_CARDS else []
        return "\n".join([self._say(phrase, count=len(plans)), *more, *cards])
