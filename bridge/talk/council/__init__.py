from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.coordinator import Coordinator
from bridge.core import Core
from bridge.ops import Ops


class Council:
    def __init__(self, core: Core, coordinator: Coordinator, ops: Ops) -> None:
        pass

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
