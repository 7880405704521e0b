"""Runs requests on child programs, and keeps some of them warm between requests."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from bridge.common.background import BackgroundTasks
from bridge.coordinator.request import ModelRequest, Output
from bridge.coordinator.workers.base import WorkerError
from bridge.coordinator.workers.programs import ScratchDirectory


class PooledProcess(Protocol):
    @property
    def reusable(self) -> bool:
        """Whether it may serve another request, after `reset`."""

    @property
    def needs_replacement(self) -> bool:
        """Whether to start another in advance, once this one is no longer reusable."""

    def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]: ...

    async def reset(self) -> None:
        """Removes every trace of the last request, or raises."""

    async def stop(self) -> None: ...


P = TypeVar("P", bound=PooledProcess)


@dataclass(eq=False)
class _Entry(Generic[P]):
    key: Hashable
    ready: asyncio.Task[P | WorkerError]
    """Pending while the process starts or resets. A failure is raised by whoever takes it."""
    expired: bool = False
    timer: asyncio.TimerHandle | None = None
    """Runs only while it is idle, since a timer keeps its entry, and so the process, in memory."""


class ProcessPool(Generic[P]):
    """Requests with the same `key` can share a process. Making a pool starts nothing."""

    def __init__(
        self,
        folder: Path,
        start: Callable[[ModelRequest, str], Awaitable[P]],
        *,
        key: Callable[[ModelRequest], Hashable] = lambda request: "any",
        max_idle: int = 1,
        idle_seconds: float | None = None,
    ) -> None:
        self._folder = folder
        self._start_process = start
        self._key = key
        self._max_idle = max_idle
        self._idle_seconds = idle_seconds
        self._idle: list[_Entry[P]] = []
        self._pinned_key: Hashable = None
        """The key given to `warm`. One idle process with it never expires."""
        self._reserved: Counter[Hashable] = Counter()
        self._running: Counter[Hashable] = Counter()
        self._starts = BackgroundTasks()  # `close` cancels these,
        self._cleanups = BackgroundTasks()  # and waits for these.
        self._sweep: asyncio.Task[None] | None = None
        self._in_use: set[P] = set()
        self._closed = False

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        """If an idle process has failed while it waited, the request moves to another."""
        key = self._key(request)
        self._running[key] += 1
        try:
            while True:
                idle = self._take(key)
                entry = idle or self._start(request, model)
                process, has_output = None, False
                try:
                    process = await self._wait_for(entry)
                    self._in_use.add(process)
                    async with aclosing(process.run(request, model)) as outputs:
                        async for output in outputs:
                            has_output = True
                            yield output
                    return
                except WorkerError as error:
                    if not idle or has_output or (process and error.cause != "crashed"):
                        raise
                finally:  # Nothing is awaited here, so a second cancellation cannot lose it.
                    if process and process in self._in_use:  # Otherwise `close` stopped it.
                        self._release(entry, process, request, model)
        finally:
            self._running -= Counter([key])

    async def warm(self, request: ModelRequest, model: str) -> P:
        """Keeps one process ready for such requests, in place of the last kind that was warmed."""
        key, previous = self._key(request), self._pinned_key
        self._pinned_key = key
        while previous != key and (outdated := self._take(previous)):
            self._discard(outdated)
        entry = self._take(key) or self._start(request, model)
        self._put(entry)
        if isinstance(outcome := await asyncio.shield(entry.ready), WorkerError):
            raise outcome
        return outcome

    async def reserve(self, request: ModelRequest, model: str) -> None:
        """Until it is cancelled, keeps one more process ready for such requests."""
        key = self._key(request)
        self._reserved[key] += 1
        try:
            if len(self._idle_with(key)) + self._running[key] < self._reserved[key]:
                entry = self._start(request, model)
                entry.expired = True  # Unless a request uses it, it ends with the reservation.
                self._put(entry)
            await asyncio.Future()
        finally:
            self._reserved -= Counter([key])
            self._trim()

    def discard_idle(self) -> None:
        for entry in list(self._idle):
            self._remove(entry)
            self._discard(entry)

    async def close(self) -> None:
        self._closed = True
        await self._starts.stop()
        self.discard_idle()
        while self._in_use:
            self._cleanups.spawn(self._in_use.pop().stop())
        await self._cleanups.join()

    def _start(self, request: ModelRequest, model: str) -> _Entry[P]:
        async def start(sweep: Awaitable[None]) -> P | WorkerError:
            try:
                await asyncio.shield(sweep)
                return await self._start_process(request, model)
            except WorkerError as error:
                return error
            except Exception as error:  # noqa: BLE001 - raised by whoever takes the entry
                return WorkerError("crashed", str(error))

        self._sweep = self._sweep or self._cleanups.spawn(
            asyncio.to_thread(ScratchDirectory.sweep, self._folder)
        )
        return _Entry(self._key(request), self._starts.spawn(start(self._sweep)))

    async def _wait_for(self, entry: _Entry[P]) -> P:
        try:
            outcome = await asyncio.shield(entry.ready)
        except asyncio.CancelledError:  # The start goes on, for the next request.
            self._put(entry)
            raise
        if isinstance(outcome, WorkerError):
            raise outcome
        return outcome

    def _release(self, entry: _Entry[P], process: P, request: ModelRequest, model: str) -> None:
        self._in_use.remove(process)
        if process.reusable:
            self._put(_Entry(entry.key, self._cleanups.spawn(self._reset(process))))
            return
        self._discard(entry)
        if process.needs_replacement and not self._closed and not self._idle_with(entry.key):
            self._put(self._start(request, model))

    async def _reset(self, process: P) -> P | WorkerError:
        try:
            await process.reset()
        except Exception as error:  # noqa: BLE001 - raised by whoever takes the entry
            self._cleanups.spawn(process.stop())
            return WorkerError("crashed", str(error))
        return process

    def _idle_with(self, key: Hashable) -> list[_Entry[P]]:
        """Newest first."""
        return [entry for entry in reversed(self._idle) if entry.key == key]

    def _remove(self, entry: _Entry[P]) -> None:
        self._idle.remove(entry)
        if entry.timer:
            entry.timer.cancel()

    def _take(self, key: Hashable) -> _Entry[P] | None:
        if entry := max(self._idle_with(key), key=lambda entry: entry.ready.done(), default=None):
            self._remove(entry)
        return entry

    def _put(self, entry: _Entry[P]) -> None:
        if self._closed:
            self._discard(entry)
            return
        self._idle.append(entry)
        if self._idle_seconds:
            loop = asyncio.get_running_loop()
            entry.timer = loop.call_later(self._idle_seconds, self._expire, entry)
        self._trim()

    def _expire(self, entry: _Entry[P]) -> None:
        entry.expired = True
        self._trim()

    def _trim(self) -> None:
        needed = self._idle_with(self._pinned_key)[:1]
        for key, count in self._reserved.items():
            needed += self._idle_with(key)[:count]
        others = [entry for entry in self._idle if entry not in needed]
        for entry in sorted(others, key=lambda entry: not entry.expired):
            if entry.expired or len(self._idle) > self._max_idle + self._reserved.total():
                self._remove(entry)
                self._discard(entry)

    def _discard(self, entry: _Entry[P]) -> None:
        async def stop() -> None:
            if not isinstance(outcome := await entry.ready, WorkerError):
                await outcome.stop()

        self._cleanups.spawn(stop())
