from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.core import Core


class Reminders:
    def __init__(self, core: Core) -> None:
        pass

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
