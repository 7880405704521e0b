"""A thread for blocking work, which is finished before what it uses is closed."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class SideThread:
    def __init__(self, name: str) -> None:
        self._pool = ThreadPoolExecutor(1, name)

    def start(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> Future[T]:
        return self._pool.submit(work, *arguments)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.wrap_future(self.start(work, *arguments))

    async def aclose(self) -> None:
        await asyncio.to_thread(self._pool.shutdown)
