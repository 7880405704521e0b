"""`<investigate>`, and the typed commands that decide on a plan."""

import re

from bridge.chat.skills.base import Command, Effect, Skill, WithOutsideText
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.common.plan_ids import PLAN_ID
from bridge.ops.investigations.prompt import describe
from bridge.ops.plans.cards import plan_lines, quoted
from bridge.ops.plans.store import Plan
from bridge.ops.service import Ops
from bridge.speech import Tag, card

MAX_CARDS = 20

_APPROVE = re.compile(rf"(?:承認|approve) ({PLAN_ID})")
_REJECT = re.compile(rf"(?:却下|reject) ({PLAN_ID})")
_UNDO = re.compile(rf"(?:元に戻す|undo) ({PLAN_ID})")
_PENDING = re.compile(r"(?:承認待ち|pending)[。.?]?", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"却下|reject|ない(?!と)|ません|やめ|止め|取り?消|撤回|中止|キャンセル|見送|保留|待って|不要|だめ|ダメ|するな|せず"
    r"|n['’]t|dont|\b(?:no|not|never|cancel|stop|wait|hold|undo|(?:dis|un)approve)\b"
)
_VERB = r"(?:承認|しょうにん|証人|商人|却下|approve|reject)"
_ENDING = r"(?:する|します|して(?:ください)?|しない(?:で(?:ください)?)?|しません|e?d)?[よね]?"
# The word or an id, with nothing else.
_DECISION_ALONE = re.compile(
    rf"\W*+(?:(?:don['’]?t |do not )?{_VERB}{_ENDING}(?:\W*+plan(?:_\w*+|[ -]?[0-9a-f]*+))?"
    rf"|plan_[0-9a-f]{{4,}}+)\W*+",
    re.IGNORECASE,
)
# The word anywhere, which counts only beside a plan's id. Asking the council is left to the model.
_DECISION_IN_SENTENCE = re.compile(
    rf"(?!.*(?:みんな|評議会|合議|council|vote))(?=.*{_VERB}).*", re.IGNORECASE | re.DOTALL
)
_DIGITS = re.compile(r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])")
_MISTYPED_ID = re.compile(r"(?<![a-z0-9_])plan_[0-9a-f]{10,14}(?![0-9a-z_])")


class ServerSkill(Skill):
    def __init__(self, clock: Clock, phrases: Phrases, ops: Ops) -> None:
        self._clock = clock
        self._say = phrases
        self._ops = ops
        self.effects = [
            Effect(
                "investigate",
                "ops.investigate",
                self._investigate,
                WithOutsideText.ALLOW_WITH_HOME_TEXT,
            )
        ]
        self.commands = [
            Command(_APPROVE, self._approve),
            Command(_REJECT, self._reject),
            Command(_UNDO, self._undo),
            Command(_PENDING, self._show_pending),
            Command(_DECISION_ALONE, self._hint),
            Command(_DECISION_IN_SENTENCE, self._hint, applies=self._names_a_plan),
        ]

    def system_prompt(self, lane: str) -> str:
        hosts = "\n".join(describe(host, self._say) for host in self._ops.hosts.all())
        return self._say("ops.chat.hosts", hosts=hosts or self._say("ops.host.none"))

    async def turn_context(self, turn: Turn, lane: str) -> str:
        # Counts alone: the words of a plan or a request may be outside text.
        return "\n".join(self._count_work("ops.chat"))

    def status_lines(self) -> list[str]:
        say, lines = self._say, []
        for host in self._ops.status():
            state = {None: "unchecked", True: "up", False: "down"}[host["reachable"]]
            at = self._clock.local(host["checked_at"] or self._clock.time())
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

    async def _investigate(self, turn: Turn, tag: Tag) -> str:
        newest = "" if turn.utterance.outside else turn.utterance.text
        await self._ops.investigate(tag.argument, turn.thread.id, newest)
        return card(self._say("ops.investigate.started"), *quoted(tag.argument[:200]))

    async def _approve(self, turn: Turn, match: re.Match[str]) -> str:
        if not turn.utterance.may_approve:
            raise InputError(self._say("ops.decision.not_from_here"))
        return await self._ops.approval.approve(match[1], f"typed in {turn.thread.id}")

    async def _reject(self, turn: Turn, match: re.Match[str]) -> str:
        return await self._ops.approval.reject(match[1], f"typed in {turn.thread.id}")

    async def _undo(self, turn: Turn, match: re.Match[str]) -> str:
        return await self._ops.planning.undo(match[1], f"typed in {turn.thread.id}")

    async def _show_pending(self, turn: Turn, match: re.Match[str]) -> str:
        await self._ops.approval.refuse_beyond_access()
        return self._with_pending_cards("ops.decision.pending")

    def _names_a_plan(self, match: re.Match[str]) -> bool:
        typed = match[0].lower()
        return bool(_MISTYPED_ID.search(typed) or self._plans_in(typed))

    def _plans_in(self, typed: str) -> list[Plan]:
        """Twelve hex digits are as often a container's id, so only those of a stored plan count."""
        ids = dict.fromkeys(_DIGITS.findall(typed))
        return [plan for digits in ids if (plan := self._ops.plans.get(f"plan_{digits}"))]

    async def _hint(self, turn: Turn, match: re.Match[str]) -> str:
        """Decides nothing. Someone who seems to be saying no is never handed the approval line."""
        say, typed = self._say, match[0].lower()
        negative = _NEGATIVE.search(typed)
        named = self._plans_in(typed)
        undecided = ("pending", "approved") if negative else ("pending",)
        plans = [plan for plan in named if plan.state in undecided]
        if named and not plans:
            return self._ops.approval.why_closed(named[0])
        if not (plans := plans or (self._ops.plans.pending() if negative else [])):
            return self._with_pending_cards("ops.decision.near_miss")
        verb, phrase = ("reject", "near_reject") if negative else ("approve", "near_miss")
        lines = [
            line
            for plan in plans[-MAX_CARDS:]
            for line in (plan.host, *plan_lines(say, plan), say(f"ops.card.{verb}", id=plan.id))
        ]
        return say(f"ops.decision.{phrase}") + card(say("ops.card.hint"), *lines)

    def _with_pending_cards(self, phrase: str) -> str:
        if not (plans := self._ops.plans.pending()):
            return self._say("ops.decision.none_pending")
        cards = [self._ops.card(plan).strip("\n") for plan in plans[-MAX_CARDS:]]
        more = [self._say("ops.decision.more", most=MAX_CARDS)] if len(plans) > MAX_CARDS else []
        return "\n".join([self._say(phrase, count=len(plans)), *more, *cards])
