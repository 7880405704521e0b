"""`<search>`: a separate run, which sees the query and has no tool but web search."""

from bridge.chat.skills.base import LookUp, LookUpResult, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.settings import Settings
from bridge.speech import card, defang


class SearchSkill(Skill):
    def __init__(
        self, settings: Settings, clock: Clock, phrases: Phrases, coordinator: Coordinator
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._coordinator = coordinator
        self.lookups = [LookUp("search", "chat.search", self.look_up)]

    async def search(self, query: str, *, background: bool = False) -> LookUpResult:
        say, settings = self._say, self._settings
        if not query:
            raise InputError(say("chat.search.no_query"))
        # The date alone, so that the prompt, and with it a warm process, lasts the day.
        today = self._clock.now().date().isoformat()
        system = say("chat.search.system", today=today, location=settings.location or "-")
        messages = [Message("user", query)]
        request = ModelRequest("search", system, messages, query=query, background=background)
        try:
            result = await self._coordinator.complete(request)
        except UnavailableError as error:
            raise UnavailableError(say("chat.search.failed", why=error), error.advice) from error
        sources = [
            " ".join(f"{source.title[:80]} {source.url}".split()) for source in result.sources
        ]
        return LookUpResult(result.text, sources)

    async def look_up(self, turn: Turn, query: str) -> LookUpResult:
        """The query has left the machine and a page may have steered it, so it is always shown."""
        say = self._say
        asked = say("search.query", query=" ".join(query.split()))
        try:
            result = await self.search(query)
        except BaseException:
            if query:
                turn.reply.say_line(card(say("search.unfinished"), defang(asked)))
            raise
        return LookUpResult(result.text, [asked, *result.sources])
