"""One running Claude Code program, with a request's own tools and nothing of the owner's."""

import asyncio
import logging
import os
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.common.text import replace_surrogates
from bridge.coordinator.request import Image, ModelRequest, Output, Tool, Usage
from bridge.coordinator.workers.base import WorkerError
from bridge.coordinator.workers.claude.stream import StreamParser, total_usage
from bridge.coordinator.workers.programs import ScratchDirectory, flatten_messages, secret_variables
from bridge.coordinator.workers.reaper import Reaper
from bridge.settings.lanes import ClaudeSettings

TOOL_SERVER = "ops"
MAX_LINE_BYTES = 16_000_000
MAX_TURNS = 200
"""A process uses more memory with every turn, so it is replaced after this many."""
# Claude Code never deletes its temporary files, or the log that it keeps of each tool server.
_SCRATCH_VARIABLES = "CLAUDE_CODE_TMPDIR", "XDG_CACHE_HOME", "LOCALAPPDATA"
_ENVIRONMENT = {
    # Fail at once: the Coordinator has other models to try.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "DISABLE_COMPACT": "1",
    # Send the model nothing but the request.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "ENABLE_TOOL_SEARCH": "false",
}

REPLY_SECONDS = 2
"""How long a process may take over a request that involves no model."""
INTERRUPT_SECONDS = 0.3
"""An interrupt that arrives before its turn starts is lost. Past this, a restart is faster."""
_NO_ACCOUNT = {"tokenSource": "none", "apiProvider": "firstParty"}

log = logging.getLogger(__name__)


def options_for(
    request: ModelRequest, model: str, system_file: Path, settings: ClaudeSettings
) -> sdk.ClaudeAgentOptions:
    scratch = system_file.parent
    # The SDK lays these over the bridge's environment, so a variable can only be blanked.
    blanked = dict.fromkeys(secret_variables(os.environ), "")
    built_in = ["WebSearch"] if request.role == "search" else []
    servers: dict[str, sdk.McpServerConfig] = {}
    if request.tools:
        served = [_mcp_tool(tool) for tool in request.tools]
        servers[TOOL_SERVER] = sdk.create_sdk_mcp_server(TOOL_SERVER, tools=served)
    environment = blanked | _ENVIRONMENT | dict.fromkeys(_SCRATCH_VARIABLES, str(scratch))
    if request.role == "chat":
        # Claude Code would pay to cache the newest message too, which no later request repeats.
        # This turns off its own breakpoints, and leaves those of `_content`.
        environment["DISABLE_PROMPT_CACHING"] = "1"
    return sdk.ClaudeAgentOptions(
        model=model,
        effort=None if request.role == "investigate" else settings.effort,
        system_prompt={"type": "file", "path": str(system_file)},  # A string would go into argv.
        cwd=scratch.parent,  # The model is told of it, so it stays the same for the prompt cache.
        tools=built_in,
        allowed_tools=built_in + [f"mcp__{TOOL_SERVER}__{tool.name}" for tool in request.tools],
        mcp_servers=servers,
        strict_mcp_config=True,
        setting_sources=[],
        # A search stops at its results, which WebSearch has already summed up.
        max_turns=1 if request.role == "search" else request.max_steps,
        include_partial_messages=True,
        stderr=lambda line: log.warning("Claude Code: %s", line),
        max_buffer_size=MAX_LINE_BYTES,
        extra_args={"no-session-persistence": None},
        env=environment,
    )


def _mcp_tool(tool: Tool) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            text, failed = await tool.call(replace_surrogates(arguments)), False
        except BridgeError as error:
            text, failed = str(error), True
        return {"content": [{"type": "text", "text": text}], "is_error": failed}

    # Without these two keys the SDK would read the schema as a table of Python types.
    schema = {"type": "object", "properties": {}, **tool.schema}
    return sdk.SdkMcpTool(tool.name, tool.description, schema, handle)


class ClaudeProcess:
    def __init__(self, phrases: Phrases, reaper: Reaper) -> None:
        self._phrases = phrases
        self._reaper = reaper
        self._limit_resets_at: float | None = None
        self._in_turn = False
        self._first_message_id: str | None = None
        self._tools: dict[str, Tool] = {}
        self._used = Usage(0, 0)
        self._single_use = False
        self._turns = 0
        self._inbox: asyncio.Queue[sdk.Message | Exception] = asyncio.Queue()

    async def start(
        self, request: ModelRequest, model: str, folder: Path, settings: ClaudeSettings
    ) -> None:
        self._model = model
        # The process may be started ahead, so a call goes to the tool of the request being run.
        tools = [replace(tool, call=partial(self._call_tool, tool.name)) for tool in request.tools]
        request = replace(request, tools=tools)
        self._scratch = ScratchDirectory.make(folder)
        try:
            system_file = self._scratch.path / "system.md"
            system_file.write_bytes(request.system.encode())
            self._client = sdk.ClaudeSDKClient(options_for(request, model, system_file, settings))
            await self._client.connect()
            system_file.unlink()  # It holds the owner's profile, and is read only at start.
            server_info = await self._client.get_server_info() or {}
            self._pid: int = server_info["pid"]
        except BaseException:
            self._scratch.remove()
            raise
        account = server_info.get("account") or {}
        self.has_login: bool = account != _NO_ACCOUNT
        self._on_subscription = self.has_login and not _is_billed_by_use(account)
        self._reader = asyncio.create_task(self._read_messages())

    @property
    def reusable(self) -> bool:
        return not self._single_use and self._turns < MAX_TURNS

    @property
    def needs_replacement(self) -> bool:
        return not self._single_use

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        if self._on_subscription and not request.may_use_subscription:
            raise WorkerError("subscription")
        self._single_use = bool(request.tools)
        self._reaper.watch(self._pid)
        self._tools = {tool.name: tool for tool in request.tools}
        try:
            async with aclosing(self._answer(request, model)) as outputs:
                async for output in outputs:
                    yield output
        except WorkerError as error:
            if error.cause == "limit" and self._limit_resets_at:
                error.retry_in = self._limit_resets_at - time.time()
            elif error.cause == "login":
                self._single_use = True
                if not self.has_login:
                    raise WorkerError("no_login") from error
            raise
        except Exception as error:  # The SDK raises plain Exceptions too.
            self._single_use = True
            raise WorkerError("crashed", str(error)) from error
        finally:
            self._reaper.release(self._pid)

    async def _answer(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        parser, content, resent = StreamParser(request), self._content(request), False
        while True:
            try:
                async with aclosing(self._query(content, model)) as messages:
                    async for message in messages:
                        if isinstance(message, sdk.ResultMessage):
                            yield self._new_usage(message)
                        for output in parser.read(message):
                            yield output
            except WorkerError as error:
                if resent or parser.model_responded or error.cause != "unreachable":
                    raise
                # A kept-alive connection may have died unnoticed, as it does during sleep.
                resent = True
                await self.reset()
                continue
            if parser.answered:
                return
            content = [_content_block(self._phrases("lanes.tools.spent"))]

    def _content(self, request: ModelRequest) -> list[dict[str, Any]]:
        blocks = [_content_block(part) for part in flatten_messages(request, self._phrases)]
        if request.role == "chat" and (history_length := len(request.messages) - 1):
            # The lifetimes that Claude Code itself chooses.
            cache = {"type": "ephemeral"} | ({"ttl": "1h"} if self._on_subscription else {})
            # The first breakpoint keeps the system prompt cached when the history's start moves.
            blocks[0]["cache_control"] = blocks[history_length]["cache_control"] = cache
        return blocks

    def _new_usage(self, result: sdk.ResultMessage) -> Usage:
        """Only the process's running total includes the model call inside WebSearch."""
        before, now = self._used, total_usage(result)
        self._used = now
        return Usage(
            now.input - before.input, now.output - before.output, now.cached - before.cached
        )

    async def _call_tool(self, name: str, arguments: dict[str, Any]) -> str:
        return await self._tools[name].call(arguments)

    async def _query(
        self, content: list[dict[str, Any]], model: str
    ) -> AsyncGenerator[sdk.Message, None]:
        message_id = str(uuid.uuid4())

        async def message() -> AsyncIterator[dict[str, Any]]:
            # `client_composed` keeps `@file` and `/command` as plain text.
            body = {"role": "user", "content": content}
            yield {"type": "user", "uuid": message_id, "message": body, "client_composed": True}

        if model != self._model:
            self._model = ""  # Unknown, should this be cancelled.
            await self._client.set_model(model)
            self._model = model
        self._turns += 1
        self._in_turn = True
        self._first_message_id = self._first_message_id or message_id
        await self._client.query(message())
        while self._in_turn:
            yield await self._next()

    async def reset(self) -> None:
        """Rewinds to before the first message. `/clear` would leave its own text for the model."""
        if not self._first_message_id:
            return
        rewind = {"subtype": "rewind_conversation", "target_message_uuid": self._first_message_id}
        async with asyncio.timeout(REPLY_SECONDS):
            await asyncio.wait_for(self._end_turn(), INTERRUPT_SECONDS)
            assert self._client._query  # The SDK has no public method for this request.
            outcome = await self._client._query._send_control_request(rewind)
        if not outcome.get("rewound") or outcome.get("lastKeptUuids"):
            raise sdk.ClaudeSDKError("the conversation was not emptied")
        self._first_message_id = None

    async def stop(self) -> None:
        try:  # Otherwise the model goes on writing while the SDK waits for an exit.
            await asyncio.wait_for(self._end_turn(), REPLY_SECONDS)
        except Exception as error:  # noqa: BLE001 - it is stopped below, by force if need be
            log.debug("Claude Code was not interrupted: %r", error)
        await self._client.disconnect()
        await self._reader
        await asyncio.to_thread(self._scratch.remove)

    async def _end_turn(self) -> None:
        """Reads up to the turn's result, or the next request would be given this one's messages."""
        if self._in_turn:
            await self._client.interrupt()
        while self._in_turn:
            await self._next()

    async def _next(self) -> sdk.Message:
        message = await self._inbox.get()
        if isinstance(message, Exception):
            self._inbox.put_nowait(message)
            raise message
        if isinstance(message, sdk.RateLimitEvent):  # Sent on a change only, so it is kept.
            limit = message.rate_limit_info
            self._limit_resets_at = limit.resets_at if limit.status == "rejected" else None
        self._in_turn = not isinstance(message, sdk.ResultMessage)
        return message

    async def _read_messages(self) -> None:
        """A task of its own, since the SDK's reader does not outlive a cancelled turn."""
        try:
            async for message in self._client.receive_messages():
                self._inbox.put_nowait(message)
            raise sdk.CLIConnectionError("Claude Code has exited")
        except Exception as error:  # noqa: BLE001 - raised by `_next`
            self._inbox.put_nowait(error)


def _is_billed_by_use(account: dict[str, str]) -> bool:
    """An API key, a gateway or a cloud provider. An unknown login counts as a subscription."""
    return "subscriptionType" not in account and (
        "apiKeySource" in account
        or account.get("tokenSource") == "ANTHROPIC_AUTH_TOKEN"
        or account.get("apiProvider", "firstParty") != "firstParty"
    )


def _content_block(part: str | Image) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    return {"type": "image", "source": source}
