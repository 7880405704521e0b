"""Gives each task to the first lane that can take it."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from bridge.coordinator.task import Event, Result, Task
from bridge.core import Core
from bridge.workers.job import Job, Role


class Coordinator:
    def __init__(self, core: Core) -> None:
        self._core = core

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    def stream(self, task: Task) -> AsyncGenerator[Event, None]:
        """Closing or cancelling it cancels the work.

        With no lane left it raises UnavailableError, whose message is a sentence to speak.
        """
        raise NotImplementedError

    async def complete(self, task: Task) -> Result:
        raise NotImplementedError

    def require(self, role: Role) -> None:
        """Raises the UnavailableError that a task of this role would meet right now."""

    def warm(self, job_for: Callable[[str], Awaitable[Job]]) -> None:
        """Gets processes ready, in the background, for jobs with this system prompt."""

    def status(self) -> list[dict[str, Any]]:
        """Each lane, for `/api/status`."""
        return []

    def status_lines(self) -> list[str]:
        """Each lane, in the owner's language."""
        return []
