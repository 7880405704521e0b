"""A model server of the owner's: Ollama, llama.cpp, or any other that is OpenAI-compatible."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bridge.common.phrases import Phrases
from bridge.coordinator.request import ModelRequest, Output, Role
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.endpoint import ApiError, Endpoint, Json
from bridge.coordinator.workers.local_sessions import LocalSession, OllamaSession, OpenAiSession
from bridge.coordinator.workers.preemption import Preemption, Priority
from bridge.coordinator.workers.tool_loop import run_session
from bridge.settings.lanes import LocalSettings

BACKGROUND_CONCURRENCY = 3
"""Leaves a slot to chat on a server that has four."""
_STILL_STARTING = (502, 503, 504)


@dataclass(frozen=True, slots=True)
class ServerInfo:
    kind: Literal["ollama", "llama.cpp", "other"] = "other"
    slots: int | None = None
    loaded_context: int = 0
    """The context with which Ollama already runs the model."""


class LocalWorker(Worker):
    roles: Collection[Role] = ("chat", "investigate")

    def __init__(self, settings: LocalSettings, model: str, phrases: Phrases) -> None:
        self.models = [model]
        self.concurrency = settings.concurrency
        self.background_concurrency = min(settings.concurrency, BACKGROUND_CONCURRENCY)
        self.timeout_seconds = settings.timeout_seconds
        self._context_tokens = settings.context_tokens
        self._phrases = phrases
        key = settings.api_key.get_secret_value() if settings.api_key else ""
        headers = {"authorization": f"Bearer {key}"} if key else {}
        # Both servers have their own API beside `/v1`.
        root = settings.base_url.removesuffix("/v1")
        self._openai_path = settings.base_url.removeprefix(root) + "/chat/completions"
        self._server = None if root != settings.base_url else ServerInfo()
        self._endpoint = Endpoint(root, headers, key)
        self._preemption = Preemption()

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        session = self._session(await self._identify(), request, model)
        async with aclosing(run_session(session, self._phrases)) as outputs:
            async for output in outputs:
                yield output

    async def close(self) -> None:
        await self._endpoint.close()

    def _session(self, server: ServerInfo, request: ModelRequest, model: str) -> LocalSession:
        priority = self._priority(server, request)
        spoken = request.role == "chat" and not request.background
        options: Json = {}
        if server.kind == "ollama":
            context = max(self._context_tokens, server.loaded_context)
            # By default Ollama drops the oldest text without a word, before or during the reply.
            options = {"truncate": False, "shift": False, "options": {"num_ctx": context}}
            options |= {"think": False} if spoken else {}
            return OllamaSession(self._endpoint, request, model, "/api/chat", options, priority)
        if server.kind == "llama.cpp" and spoken:
            options = {"chat_template_kwargs": {"enable_thinking": False}}
        return OpenAiSession(self._endpoint, request, model, self._openai_path, options, priority)

    def _priority(self, server: ServerInfo, request: ModelRequest) -> Priority:
        if request.guest:  # A guest must never delay the owner, whatever the server.
            return partial(self._preemption.preemptible, streamed=True)
        if not request.background:
            return self._preemption.urgent
        slots = min(self.concurrency, server.slots or self.concurrency)
        may_fill_every_slot = slots <= BACKGROUND_CONCURRENCY
        return self._preemption.preemptible if may_fill_every_slot else lambda send: send()

    async def _identify(self) -> ServerInfo:
        """Asks the server what it is, until it has answered once."""
        if self._server:
            return self._server
        if isinstance(slots := (await self._ask("/props")).get("total_slots"), int):
            self._server = ServerInfo("llama.cpp", slots)
        elif isinstance(loaded := (await self._ask("/api/ps")).get("models"), list):
            names = self.models[0], f"{self.models[0]}:latest"
            contexts = [it.get("context_length", 0) for it in loaded if it.get("name") in names]
            # Ollama does not tell its number of slots. The default is one.
            self._server = ServerInfo("ollama", 1, max(contexts, default=0))
        else:
            self._server = ServerInfo()
        return self._server

    async def _ask(self, path: str) -> Json:
        """Empty when the server has no such page."""
        try:
            return await self._endpoint.get(path, {})
        except ApiError as error:
            if error.status in _STILL_STARTING:
                raise WorkerError("down", str(error)) from error
        except WorkerError as error:
            if error.cause in ("unreachable", "cut"):
                raise
        return {}
