"""The connection to one MCP server: made on demand, kept, and made again after a failure."""

import asyncio
import importlib
import json
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from bridge.chat.tools.schema import Tool
from bridge.common.background import BackgroundTasks
from bridge.common.errors import TooLargeError, UnavailableError
from bridge.common.masking import MASK, mask
from bridge.common.phrases import Phrases
from bridge.common.text import replace_surrogates
from bridge.settings.tools import TOOL_NAME, ToolServerSettings
from bridge.speech import hide_plan_ids

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

log = logging.getLogger(__name__)

# `npx` and `uvx` download a server before they first start it.
START_SECONDS = 90
MAX_PAGES = 50
MAX_RESULT_CHARS = 8_000
MAX_RECEIVED_CHARS = 1_000_000
_MIN_SECRET_CHARS = 8


class UnauthorizedError(Exception):
    """The server answered 401 or 403."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    """Outside text, with secrets masked."""
    failed: bool
    truncated: bool


class ToolServer:
    """Every failure is an UnavailableError that names the server and quotes nothing from it."""

    def __init__(
        self,
        name: str,
        settings: ToolServerSettings,
        phrases: Phrases,
        background: BackgroundTasks,
        stderr: TextIO | None = None,
    ) -> None:
        self.name = name
        self.settings = settings
        self._say = phrases
        self._background = background
        self._stderr = stderr
        self._connection: _Connection | None = None
        self.problem = ""
        """Why the last request failed, if it did."""

    async def list_tools(self, seconds: float | None = None) -> list[Tool]:
        """All that it has, allowed or not. This also replaces a connection that has gone stale."""
        async with self._request(seconds or self.settings.timeout_seconds):
            if (kept := self._connection) and kept.is_open:
                try:
                    return await self._list(kept)
                except Exception as error:  # noqa: BLE001
                    log.info("Reconnecting to %s after %s", self.name, type(error).__name__)
                    kept.task.cancel()
            if not self._connection or self._connection.is_closed:
                self._connection = _Connection(self.settings, self._stderr, self._background)
            return await self._list(self._connection)

    async def call(self, tool: Tool, arguments: dict[str, Any]) -> ToolResult:
        """For a tool that was just listed. It is sent once, since it may have had its effect."""
        connection = self._connection
        assert connection
        async with self._request(self.settings.timeout_seconds):
            client = await connection.client()
            from mcp.shared.exceptions import ConnectionClosedError, MCPError

            try:
                result = await client.call_tool(tool.name, arguments)
            except ConnectionClosedError:
                raise await connection.failure() from None
            except MCPError as error:
                return await asyncio.to_thread(self._result, error.message, True)
            return await asyncio.to_thread(self._result, self._text(result), result.is_error)

    def without_secrets(self, text: str) -> str:
        for secret in filter(None, [self.settings.token, *self.settings.env.values()]):
            if len(value := secret.get_secret_value()) >= _MIN_SECRET_CHARS:
                text = text.replace(value, MASK)
        return hide_plan_ids(mask(text))

    async def _list(self, connection: "_Connection") -> list[Tool]:
        client, cursor = await connection.client(), None
        tools: list[Tool] = []
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            for each in page.tools:
                if TOOL_NAME.fullmatch(each.name):
                    read_only = bool(each.annotations and each.annotations.read_only_hint)
                    tools.append(
                        Tool(each.name, each.description or "", each.input_schema, read_only)
                    )
            if not (cursor := page.next_cursor):
                return tools
        raise TooLargeError("The list of tools does not end.")

    def _text(self, result: "CallToolResult") -> str:
        parts = []
        for block in result.content:
            text = getattr(getattr(block, "resource", block), "text", None)
            parts.append(self._say("tools.not_text", kind=block.type) if text is None else text)
        if not parts and result.structured_content is not None:
            return json.dumps(result.structured_content)
        return "\n".join(parts)

    def _result(self, text: str, failed: bool) -> ToolResult:
        if len(text) > MAX_RECEIVED_CHARS:
            raise TooLargeError(f"A result is longer than {MAX_RECEIVED_CHARS} characters.")
        # Many servers send JSON in which each Japanese character is a six-letter escape.
        with suppress(ValueError, RecursionError):
            if "\\u" in text:
                text = json.dumps(json.loads(text), ensure_ascii=False)
        # With a margin, so that the cut leaves no unrecognised half of a secret.
        kept = self.without_secrets(replace_surrogates(text[: 2 * MAX_RESULT_CHARS]))
        return ToolResult(kept[:MAX_RESULT_CHARS], failed, len(text) > MAX_RESULT_CHARS)

    @asynccontextmanager
    async def _request(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        # A server can make the client raise almost anything.
        except Exception as error:  # noqa: BLE001
            cause = _root_cause(error)
            kind = _failure_kind(cause)
            if kind == "slow" and self._connection and self._connection.is_open:
                self._connection.task.cancel()  # A program that hangs is started afresh.
            self.problem = self._say(f"tools.failure.{kind}", server=self.name, seconds=seconds)
            log.warning("Tool server %s: %s (%s)", self.name, kind, type(cause).__name__)
            advice = self._say(f"tools.advice.{kind}", server=self.name)
            raise UnavailableError(self.problem, advice) from cause
        self.problem = ""


class _Connection:
    """A task of its own holds the client, which must be closed by the task that opened it."""

    def __init__(
        self, settings: ToolServerSettings, stderr: TextIO | None, background: BackgroundTasks
    ) -> None:
        self._client: Client | None = None
        self._error: Exception = ConnectionError("The connection was closed.")
        self._settled = asyncio.Event()
        self.task = background.spawn(self._hold(settings, stderr))

    @property
    def is_closed(self) -> bool:
        return self.task.done() or bool(self.task.cancelling())

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self.is_closed

    async def client(self) -> "Client":
        await self._settled.wait()
        if self._client is None:
            raise self._error
        return self._client

    async def failure(self) -> Exception:
        """Why it closed. A request is only told that it did."""
        await asyncio.wait([self.task], timeout=0.5)
        return self._error

    async def _hold(self, settings: ToolServerSettings, stderr: TextIO | None) -> None:
        try:
            module = await asyncio.to_thread(importlib.import_module, "bridge.chat.tools.transport")
            with ExitStack() as files:
                stderr = stderr or files.enter_context(Path(os.devnull).open("w", encoding="utf-8"))  # noqa: ASYNC230
                async with (
                    asyncio.timeout(START_SECONDS) as starting,
                    module.open_client(settings, stderr) as self._client,
                ):
                    starting.reschedule(None)
                    self._settled.set()
                    await asyncio.Future()
        except Exception as error:  # noqa: BLE001 (`client` and `failure` hand it to the caller.)
            self._error = error
        finally:
            self._client = None
            self._settled.set()


def _root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _failure_kind(error: BaseException) -> str:
    match error:
        case TimeoutError():
            return "slow"
        case TooLargeError():
            return "huge"
        case UnauthorizedError():
            return "unauthorized"
        case FileNotFoundError() | PermissionError():
            return "no_program"
    return "down"


def find_tool(tools: Sequence[Tool], name: str) -> Tool | None:
    """Newer Home Assistant adds a prefix, as in `intent__HassTurnOn`. Either name finds it."""
    exact = [tool for tool in tools if tool.name == name]
    found = exact[:1] or [tool for tool in tools if tool.name.partition("__")[2] == name]
    return found[0] if len(found) == 1 else None
