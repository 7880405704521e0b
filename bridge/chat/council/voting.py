"""Asks a member's model for its vote, and reads the vote out of its answer."""

import asyncio
import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel, field_validator

from bridge.chat.council.session import Member, Viewpoint, Vote
from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, ConfigError
from bridge.common.phrases import Phrases
from bridge.common.text import replace_surrogates
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.coordinator.workers.local import LocalWorker
from bridge.settings import Settings
from bridge.settings.lanes import LocalSettings, MemberSettings
from bridge.speech import defang, words_of

MAX_ANSWER_CHARS = 8_000
MAX_REASON_CHARS = 200

_OBJECT = re.compile(r'\{\s*"')
_decoder = json.JSONDecoder(strict=False)  # Small models put raw line breaks inside strings.

log = logging.getLogger(__name__)


def plain_line(text: str) -> str:
    """Model text as one short line that can be both spoken and put on a card."""
    # A ballot is JSON inside the model's text, so its escapes can still give a lone surrogate.
    line = " ".join(defang(words_of(replace_surrogates(text))).split())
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


class Voter:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        background: BackgroundTasks,
        shared: Coordinator,
        viewpoint: Viewpoint,
    ) -> None:
        config: MemberSettings = getattr(settings.council, viewpoint)
        if config.lane and config.lane not in settings.lanes:
            raise ConfigError(f"council.{viewpoint}.lane: {config.lane} is not one of `lanes`.")
        self._say = phrases
        self._seconds = settings.council.vote_seconds
        self._lanes = [config.lane] if config.lane else None
        self.own_coordinator = _own_server(settings, clock, phrases, background, config)
        self._coordinator = self.own_coordinator or shared

    async def reserve(self) -> None:
        await self._coordinator.reserve(self._request(""))

    async def vote(self, member: Member, agenda: str) -> None:
        """Fills in the member's vote. Whatever goes wrong, it abstains and says why."""
        say = self._say
        viewpoint = say(f"council.prompt.{member.viewpoint}")
        try:
            async with asyncio.timeout(self._seconds):
                answer = await self._coordinator.complete(self._request(f"{agenda}\n\n{viewpoint}"))
        except TimeoutError:
            reason = say("council.abstained.slow", seconds=self._seconds)
        except BridgeError as error:
            reason = plain_line(str(error))
        else:
            if ballot := read_ballot(answer.text):
                member.state, member.vote, member.reason = "voted", ballot.vote, ballot.reason
                return
            reason = say("council.abstained.unreadable")
        log.warning("The council's %s member abstains: %s", member.viewpoint, reason)
        member.state, member.reason = "abstained", reason

    def _request(self, question: str) -> ModelRequest:
        # The viewpoint is not in the system prompt, so any member can take over a warm process.
        system, messages = self._say("council.prompt.system"), [Message("user", question)]
        return ModelRequest(
            "chat", system, messages, job="council", lanes=self._lanes, background=True
        )


def _own_server(
    settings: Settings,
    clock: Clock,
    phrases: Phrases,
    background: BackgroundTasks,
    config: MemberSettings,
) -> Coordinator | None:
    """A Coordinator whose only lane is that server, so that nothing else is sent there."""
    if not config.base_url or not config.model:
        return None
    server = LocalSettings(base_url=config.base_url, model=config.model)
    server = server.model_copy(update={"api_key": config.api_key})
    settings = settings.model_copy(update={"lanes": ["local"]})
    workers = {"local": [LocalWorker(server, config.model, phrases)]}
    return Coordinator(settings, clock, phrases, background, workers)
