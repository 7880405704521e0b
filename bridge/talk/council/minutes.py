"""What the owner is told. Code writes the result from the count."""

from bridge.ops.cards import quoted
from bridge.prompts import Phrases
from bridge.speech import card
from bridge.talk.council.session import Member, Session, Verdict

SHOWN_TOPIC_CHARS = 200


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
