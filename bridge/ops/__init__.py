from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from bridge.coordinator import Coordinator
from bridge.core import Core


class Ops:
    def __init__(
        self,
        core: Core,
        coordinator: Coordinator,
        passages_about: Callable[[str], Awaitable[list[str]]],
    ) -> None:
        pass

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    def status(self) -> list[dict[str, Any]]:
        """Each host as last seen, for /api/status. It waits for nothing."""
        return []
