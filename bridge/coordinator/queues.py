"""A worker's bounded queues."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.coordinator.task import Task
from bridge.workers.worker import Worker, WorkerError

MAX_WAITING = 256
WAIT_SECONDS = 30
"""How long a task that somebody is waiting for may stand in a queue."""


class Queues:
    """One for each role, in front and in the background, so chat waits only behind chat."""

    def __init__(self, worker: Worker) -> None:
        self.concurrency = worker.concurrency
        self._background_concurrency = worker.background_concurrency or worker.concurrency
        self._slots: dict[object, asyncio.Semaphore] = {}
        self._members: Counter[object] = Counter()
        self.running = 0

    @property
    def waiting(self) -> int:
        return self._members.total() - self.running

    def load(self, task: Task) -> float:
        return self._members[task.role, task.background] / self._width(task)

    @asynccontextmanager
    async def slot(self, task: Task) -> AsyncIterator[None]:
        kind = task.role, task.background
        if self._members[kind] >= self._width(task) + MAX_WAITING:
            raise WorkerError("busy")
        if kind not in self._slots:
            self._slots[kind] = asyncio.Semaphore(self._width(task))
        self._members[kind] += 1
        try:
            try:
                async with asyncio.timeout(None if task.background else WAIT_SECONDS):
                    await self._slots[kind].acquire()
            except TimeoutError as error:
                raise WorkerError("busy") from error
            self.running += 1
            try:
                yield
            finally:
                self.running -= 1
                self._slots[kind].release()
        finally:
            self._members[kind] -= 1

    def _width(self, task: Task) -> int:
        return self._background_concurrency if task.background else self.concurrency
