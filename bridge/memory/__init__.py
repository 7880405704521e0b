from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bridge.coordinator import Coordinator
from bridge.core import Core


class Memory:
    def __init__(self, core: Core, coordinator: Coordinator) -> None:
        self.state = "words-only"
        self.on_profile_change: list[Callable[[], None]] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    async def passages_about(self, query: str) -> list[str]:
        """The best passages of the owner's documents, each headed by its file and heading."""
        return []
