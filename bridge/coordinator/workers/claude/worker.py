"""Claude Code, through claude-agent-sdk."""

import asyncio
import importlib
from collections.abc import AsyncGenerator, Collection, Hashable
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.common.phrases import Phrases
from bridge.coordinator.request import ModelRequest, Output, Role
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.pool import ProcessPool
from bridge.coordinator.workers.reaper import Reaper
from bridge.settings.lanes import ClaudeSettings

if TYPE_CHECKING:
    from bridge.coordinator.workers.claude.process import ClaudeProcess

MAX_IDLE_PROCESSES = 3
IDLE_SECONDS = 600


class ClaudeWorker(Worker):
    roles: Collection[Role] = ("chat", "search", "investigate")

    def __init__(self, settings: ClaudeSettings, folder: Path, phrases: Phrases) -> None:
        self.models = settings.models
        self.concurrency = settings.concurrency
        self.timeout_seconds = settings.timeout_seconds
        self._settings = settings
        self._folder = folder
        self._phrases = phrases
        self._reaper: Reaper | None = None
        self._pool = ProcessPool(
            folder,
            self._start_process,
            key=_startup_options,
            max_idle=MAX_IDLE_PROCESSES,
            idle_seconds=IDLE_SECONDS,
        )

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        try:
            async with aclosing(self._pool.run(request, model)) as outputs:
                async for output in outputs:
                    yield output
        except WorkerError as error:
            if error.cause in ("login", "no_login"):  # Only a new process sees a new login.
                self._pool.discard_idle()
            raise

    async def warm(self, request: ModelRequest) -> None:
        if not (await self._pool.warm(request, self.models[0])).has_login:
            self._pool.discard_idle()  # Or the first turn after a login would still fail.
            raise WorkerError("no_login")

    async def reserve(self, request: ModelRequest, model: str) -> None:
        await self._pool.reserve(request, model)

    async def close(self) -> None:
        await self._pool.close()
        if self._reaper:
            await asyncio.to_thread(self._reaper.close)

    async def _start_process(self, request: ModelRequest, model: str) -> "ClaudeProcess":
        await asyncio.to_thread(importlib.import_module, "claude_agent_sdk")  # It takes a second.
        from bridge.coordinator.workers.claude.process import ClaudeProcess

        self._reaper = self._reaper or Reaper()
        process = ClaudeProcess(self._phrases, self._reaper)
        await process.start(request, model, self._folder, self._settings)
        return process


def _startup_options(request: ModelRequest) -> Hashable:
    """What cannot be changed once a process has started."""
    tools = tuple((tool.name, tool.description, repr(tool.schema)) for tool in request.tools)
    return request.role, request.system, request.max_steps, tools
