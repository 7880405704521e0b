"""Reads a member's vote out of whatever its model wrapped it in."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel, field_validator

from bridge.speech import defang, words_of
from bridge.talk.council.session import Vote

MAX_ANSWER_CHARS = 8_000
MAX_REASON_CHARS = 200

_OBJECT = re.compile(r'\{\s*"')
_decoder = json.JSONDecoder(strict=False)  # Small models put raw line breaks inside strings.


def plain_line(text: str) -> str:
    """Model text as one short line that can be both spoken and put on a card."""
    line = " ".join(defang(words_of(text.encode(errors="replace").decode())).split())
    return line if len(line) <= MAX_REASON_CHARS else line[: MAX_REASON_CHARS - 1] + "…"


class Ballot(BaseModel):
    vote: Vote
    reason: str

    @field_validator("vote", mode="before")
    @classmethod
    def _in_any_case(cls, vote: object) -> object:
        return vote.strip().lower() if isinstance(vote, str) else vote

    @field_validator("reason")
    @classmethod
    def _plain(cls, reason: str) -> str:
        return plain_line(reason)


def read_ballot(answer: str) -> Ballot | None:
    """None unless the answer holds a vote, and no vote to the contrary."""
    # A server may leave out the opening tag, and a reply cut short lacks the closing one.
    conclusion = answer.rpartition("</think>")[2].partition("<think>")[0]
    ballots = list(_ballots(conclusion[:MAX_ANSWER_CHARS]))
    return ballots[-1] if len({ballot.vote for ballot in ballots}) == 1 else None


def _ballots(text: str) -> Iterator[Ballot]:
    for opening in _OBJECT.finditer(text):
        with suppress(ValueError, RecursionError):  # Other braces are only prose.
            yield Ballot.model_validate(_decoder.raw_decode(text, opening.start())[0])
