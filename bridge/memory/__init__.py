"""What the avatar knows: facts about its owner, its diary, and the owner's documents."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bridge.coordinator import Coordinator
from bridge.core import Core
from bridge.memory.fact import Fact
from bridge.memory.facts import Facts
from bridge.memory.words import share_of, words_in


class Memory:
    def __init__(self, core: Core, coordinator: Coordinator) -> None:
        self.state = "words-only"
        self.facts = Facts(core.db, core.clock)
        self.on_profile_change: list[Callable[[], None]] = []
        self._last_used: list[int] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    async def search(self, query: str, limit: int = 10) -> list[Fact]:
        """Facts and diary entries, best first."""
        words = words_in(query)
        return [fact for fact in self.facts.page() if share_of(words, fact.text)][:limit]

    def last_used(self) -> list[Fact]:
        """What recall brought into the latest turn, besides the profile."""
        return self.facts.among(self._last_used)

    async def passages_about(self, query: str) -> list[str]:
        """The best passages of the owner's documents, each headed by its file and heading."""
        return []
