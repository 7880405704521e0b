"""Connects to each of the owner's MCP servers and lists its tools. No tool is called."""

import asyncio
import tempfile
from collections.abc import AsyncIterator

from bridge.chat.tools.schema import Tool, inert_line
from bridge.chat.tools.server import START_SECONDS, ToolServer, find_tool
from bridge.common.background import BackgroundTasks
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.install.doctor.finding import Finding, Topic
from bridge.settings import Settings
from bridge.settings.tools import ToolServerSettings

_STDERR_LINES = 5


async def list_tools(name: str, settings: ToolServerSettings, language: str) -> list[Tool]:
    """For a terminal: a failure's advice also has its cause, and the program's last output."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        async with BackgroundTasks() as background:
            server = ToolServer(name, settings, Phrases(language), background, stderr)
            try:
                return await server.list_tools(START_SECONDS if settings.command else None)
            except UnavailableError as error:
                failure = error
        stderr.seek(0)
        output = [str(failure.__cause__), *stderr.read().splitlines()[-_STDERR_LINES:]]
    details = [inert_line(server.without_secrets(line), 300) for line in output if line.strip()]
    raise UnavailableError(str(failure), "\n".join([*details, failure.advice])) from failure


async def check_tools(settings: Settings) -> AsyncIterator[Finding]:
    for finding in await asyncio.gather(*(_check(settings, name) for name in settings.tools)):
        yield finding


async def _check(settings: Settings, name: str) -> Finding:
    topic, server = Topic(settings, "tools", name=name), settings.tools[name]
    try:
        tools = await list_tools(name, server, settings.language)
    except UnavailableError as error:
        return topic.failure(error)
    if missing := [each for each in server.allowed if not find_tool(tools, each)]:
        return topic.finding("FAIL", "missing", missing=", ".join(missing))
    if not server.allowed:
        return topic.finding("warn", "none")
    counts = {"look": len(server.look), "act": len(server.act), "count": len(tools)}
    return topic.finding("ok", "allowed", **counts)
