"""What the members are given to read, and what the owner is told of the result."""

import re
from collections.abc import Sequence

from bridge.chat.council.session import Member, Session, Verdict
from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.common.plan_ids import PLAN_ID
from bridge.common.text import fold
from bridge.ops.plans.cards import quoted
from bridge.ops.plans.store import Plan
from bridge.ops.service import Ops
from bridge.speech import card

MAX_PLANS = 5
SHOWN_TOPIC_CHARS = 200


def referenced_plans(ops: Ops, say: Phrases, words: str) -> list[Plan]:
    """The pending plans that the words point at: by id, by host, or by speaking of a plan."""
    words = fold(words)
    pending = ops.plans.pending()
    if ids := set(re.findall(PLAN_ID, words)):
        named = [plan for plan in pending if plan.id in ids]
        if len(named) < len(ids):
            raise InputError(say("council.no_such_plan"))
        return named[-MAX_PLANS:]
    hosts = {host.name for host in ops.hosts.named_in(words)}
    if on_those_hosts := [plan for plan in pending if plan.host in hosts]:
        return on_those_hosts[-MAX_PLANS:]
    of_a_plan = any(word in words for word in say("council.plan_words").split())
    return pending[-MAX_PLANS:] if of_a_plan and not hosts else []


def agenda(
    clock: Clock, say: Phrases, topic: str, owners_words: Sequence[str], plans: Sequence[Plan]
) -> str:
    parts = [say("chat.prompt.now", now=say.moment(clock.now()))]
    if owners_words:
        parts.append(say("council.prompt.words", words="\n".join(owners_words)))
    parts += (
        say("council.prompt.plan", host=plan.host, command=plan.command, reason=plan.reason)
        for plan in plans
    )
    return "\n\n".join([*parts, say("council.prompt.topic", topic=topic)])


def opinion(say: Phrases, member: Member) -> str:
    return say(
        "council.card.member",
        member=say(f"council.member.{member.viewpoint}"),
        vote=say(f"council.vote.{member.vote or 'abstain'}"),
        reason=member.reason,
    )


def receipt(say: Phrases, session: Session) -> str:
    return card(say("council.card.started"), *_subject(say, session))


def report(say: Phrases, session: Session, verdict: Verdict) -> str:
    ayes, noes = session.voters("approve"), session.voters("reject")
    said = [say(f"council.result.{verdict}", ayes=len(ayes), noes=len(noes))]
    lines = _subject(say, session)
    if verdict != "interrupted":
        majority, dissent = (noes, ayes) if verdict == "rejected" else (ayes, noes)
        absent = [member for member in session.members if not member.vote]
        said += (
            say(
                f"council.said.{member.vote or 'abstain'}",
                member=say(f"council.member.{member.viewpoint}"),
                reason=member.reason if member.vote else "",
            )
            for member in (*majority[:1], *dissent, *absent)
        )
        lines += (opinion(say, member) for member in session.members)
        lines += [say("council.card.second_round")] if session.round > 1 else []
        said += [say("council.said.only_an_opinion")] if session.plans else []
    headline = say(f"council.verdict.{verdict}")
    return "\n".join(said) + card(say("council.title"), *lines, headline=headline)


def _subject(say: Phrases, session: Session) -> list[str]:
    plans = (say("council.card.plan", plan=plan) for plan in session.plans)
    return [*quoted(session.topic[:SHOWN_TOPIC_CHARS]), *plans]
