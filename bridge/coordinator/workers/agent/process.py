"""One running agent program. Each turn is a new session, and all that it asks for is refused."""

import asyncio
import importlib
import re
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from bridge.common.phrases import Phrases
from bridge.common.text import replace_surrogates
from bridge.coordinator.request import ModelRequest, Output, Usage
from bridge.coordinator.workers.agent.launch import AgentProgram
from bridge.coordinator.workers.base import DETAIL_CHARS, Cause, WorkerError, classify_error
from bridge.coordinator.workers.endpoint import Json
from bridge.coordinator.workers.programs import ScratchDirectory, flatten_messages

AUTH_REQUIRED = -32000
START_SECONDS = 60
MAX_TURNS = 30
"""A program keeps every session in memory until it exits."""
# Gemini CLI retries for minutes, whatever its settings say. The Coordinator has other models.
_RETRY = re.compile(r"\[Retry \d+/\d+\]")
_LIMIT = re.compile(r"\b429\b|quota|exhausted|rate.?limit", re.I)
_FAILED_STOP_REASONS: dict[str, Cause] = {
    "max_turn_requests": "tools",  # Only a tool call leads to a second request.
    "max_tokens": "too_long",
    "refusal": "blocked",
    "cancelled": "cut",
}
_INITIALIZE_PARAMS = {
    "protocolVersion": 1,
    "clientInfo": {"name": "avatar-bridge", "version": "1"},
    "clientCapabilities": {
        "fs": {"readTextFile": False, "writeTextFile": False},
        "terminal": False,
    },
}


def _prompt_blocks(request: ModelRequest, system: str, phrases: Phrases) -> list[Json]:
    # Our own words come first, since a prompt that starts with / or $ is run as a command.
    opening = phrases("lanes.agent.opening", system=system).lstrip()
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "mimeType": part.media_type, "data": part.base64}
        for part in (opening, *flatten_messages(request, phrases))
    ]


def _parse_update(update: Json) -> str | None:
    if (update.get("_meta") or {}).get("retry"):  # It would say it all again.
        raise WorkerError("cut", "the stream ended before the reply did")
    kind = update["sessionUpdate"]
    text: str = update["content"].get("text", "") if kind.endswith("_chunk") else ""
    if kind == "agent_thought_chunk" and _RETRY.match(text):
        raise WorkerError("limit" if _LIMIT.search(text) else "down", text)
    return text if kind == "agent_message_chunk" else None


def _usage_or_error(response: Json) -> Usage:
    if (reason := response.get("stopReason", "")) in _FAILED_STOP_REASONS:
        raise WorkerError(_FAILED_STOP_REASONS[reason], reason)
    usage = response.get("usage") or {}
    return Usage(usage.get("inputTokens") or 0, usage.get("outputTokens") or 0)


def _worker_error(code: int, message: str, request: ModelRequest | None) -> WorkerError:
    """Gemini CLI passes the API's status on as the code."""
    if code == AUTH_REQUIRED:
        return WorkerError("login", message)
    return WorkerError(
        classify_error(code, message, request) if request and code >= 400 else "down", message
    )


class AgentProcess:
    def __init__(
        self,
        program: AgentProgram,
        scratch: ScratchDirectory,
        child: asyncio.subprocess.Process,
        phrases: Phrases,
    ) -> None:
        from acp.connection import Connection

        assert child.stdin and child.stdout
        self._program = program
        self._scratch = scratch
        self._child = child
        self._phrases = phrases
        self._connection = Connection(self._handle, child.stdin, child.stdout)
        self._updates: asyncio.Queue[Json | WorkerError | None] = asyncio.Queue()
        self._session = ""
        self._stderr_tail = b""
        self._stderr_reader = asyncio.create_task(self._read_stderr())
        self._tried_tools = False
        self._turns = 0
        self._in_turn = False
        self.needs_replacement = False
        """True once it has answered, since a program that never does is not worth restarting."""

    @classmethod
    async def start(cls, program: AgentProgram, folder: Path, phrases: Phrases) -> Self:
        await asyncio.to_thread(importlib.import_module, "acp.connection")  # It takes a second.
        scratch = ScratchDirectory.make(folder)
        try:
            (empty := scratch.path / "empty").mkdir()
            launch = await asyncio.to_thread(program.prepare, scratch.path)
            child = await asyncio.create_subprocess_exec(
                *launch.argv,
                env=launch.environment,
                cwd=empty,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
            )
        except BaseException:
            scratch.remove()
            raise
        process = cls(program, scratch, child, phrases)
        try:
            await process._initialize()
        except BaseException:
            await process.stop()
            raise
        return process

    @property
    def reusable(self) -> bool:
        """Stopping it is the only way to be sure that an unfinished turn does nothing more."""
        return not self._in_turn and self._turns < MAX_TURNS

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        self._in_turn, self._turns = True, self._turns + 1
        if self._child.returncode is not None or self._tried_tools:
            raise WorkerError("crashed")
        folder = self._scratch.path
        system = await asyncio.to_thread(self._program.before_turn, folder, request.system)
        session = await self._call(request, "session/new", cwd=str(folder / "empty"), mcpServers=[])
        self._session, self._updates = session["sessionId"], asyncio.Queue()
        yield None
        updates, prompt = self._updates, _prompt_blocks(request, system, self._phrases)
        prompting = asyncio.create_task(
            self._call(request, "session/prompt", sessionId=self._session, prompt=prompt)
        )
        prompting.add_done_callback(lambda _: updates.put_nowait(None))
        try:
            while (update := await updates.get()) is not None:
                if isinstance(update, WorkerError):
                    raise update
                output = _parse_update(update)
                self.needs_replacement |= bool(output)
                yield output
            usage = _usage_or_error(prompting.result())
        except BaseException:
            self._kill()  # At once, in case it is in the middle of a tool call.
            raise
        finally:
            prompting.cancel()
            await asyncio.gather(prompting, return_exceptions=True)
        await asyncio.to_thread(self._program.after_turn, folder)
        self._in_turn = False
        yield usage

    async def reset(self) -> None:
        """There is nothing to do, since each turn has a session of its own."""

    def _kill(self) -> None:
        if self._child.returncode is None:
            with suppress(psutil.NoSuchProcess):  # `npx`, or a .cmd file, stands in between.
                for child in psutil.Process(self._child.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            with suppress(ProcessLookupError):
                self._child.kill()

    async def stop(self) -> None:
        self._kill()
        with suppress(ConnectionError):
            await self._connection.close()
        assert self._child.stdin and self._child.stdout
        self._child.stdin.close()
        await asyncio.gather(self._child.stdout.read(), self._stderr_reader, self._child.wait())
        await asyncio.to_thread(self._scratch.remove)

    async def _initialize(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                response = await self._call(None, "initialize", **_INITIALIZE_PARAMS)
        except TimeoutError as error:
            raise WorkerError("silent", self._stderr_text()) from error
        info = response.get("agentInfo") or {}
        if self._program.name not in f"{info.get('name')} {info.get('title')}".lower():
            raise WorkerError("tools", f"the command is not {self._program.name}")

    async def _call(self, request: ModelRequest | None, method: str, **params: Any) -> Json:
        from acp import RequestError

        try:
            response: Json = await self._connection.send_request(method, params)
        except RequestError as error:
            raise _worker_error(error.code, f"{error} {error.data or ''}", request) from error
        except ConnectionError as error:
            await asyncio.wait([self._stderr_reader], timeout=0.5)
            raise WorkerError("crashed", self._stderr_text()) from error
        return response

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        from acp import RequestError

        if is_notification:
            if method == "session/update":
                if params["update"]["sessionUpdate"].startswith("tool_call"):
                    self._reject_tool_use("it called a tool")
                elif params["sessionId"] == self._session:
                    self._updates.put_nowait(replace_surrogates(params["update"]))
            return None
        self._reject_tool_use(f"it asked for {method}")
        if method == "session/request_permission":
            return {"outcome": {"outcome": "cancelled"}}
        raise RequestError.method_not_found(method)

    def _reject_tool_use(self, detail: str) -> None:
        self._tried_tools = True
        self._updates.put_nowait(WorkerError("tools", detail))

    async def _read_stderr(self) -> None:
        assert self._child.stderr
        while more := await self._child.stderr.read(4096):
            self._stderr_tail = (self._stderr_tail + more)[-DETAIL_CHARS:]

    def _stderr_text(self) -> str:
        return re.sub(r"\x1b\[[\d;?]*\w", "", self._stderr_tail.decode(errors="replace"))
