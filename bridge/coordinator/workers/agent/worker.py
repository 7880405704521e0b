"""Gemini through an agent program, over the Agent Client Protocol. It only ever chats."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from pathlib import Path

from bridge.common.phrases import Phrases
from bridge.coordinator.request import ModelRequest, Output, Role
from bridge.coordinator.workers.agent.launch import Antigravity, GeminiCli
from bridge.coordinator.workers.agent.process import AgentProcess
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.pool import ProcessPool
from bridge.settings.lanes import AgentSettings


class AgentWorker(Worker):
    roles: Collection[Role] = frozenset({"chat"})

    def __init__(self, settings: AgentSettings, folder: Path, phrases: Phrases) -> None:
        kind = GeminiCli if settings.program == "gemini" else Antigravity
        self._program = kind(settings)
        self.models = [self._program.model]
        self.concurrency = settings.concurrency
        self.timeout_seconds = settings.timeout_seconds
        self._pool = ProcessPool(
            folder, lambda request, model: AgentProcess.start(self._program, folder, phrases)
        )

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        if not request.may_use_subscription:  # These programs run on the owner's own login.
            raise WorkerError("subscription")
        for last_try in False, True:
            try:
                async with aclosing(self._pool.run(request, model)) as outputs:
                    async for output in outputs:
                        yield output
                return
            except WorkerError as error:
                if last_try or not self._program.adapts_to(error):
                    raise
                self._pool.discard_idle()  # They were started in the way that failed.

    async def warm(self, request: ModelRequest) -> None:
        await self._pool.warm(request, self.models[0])

    async def close(self) -> None:
        await self._pool.close()
