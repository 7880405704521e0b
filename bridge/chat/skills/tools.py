"""`<tool>`: the owner's MCP tools. A `look` tool is a look-up, and an `act` tool is an effect."""

import asyncio
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bridge.chat.skills.base import Effect, GuardedLookUp, LookUpResult, Skill
from bridge.chat.tools.schema import (
    Tool,
    check_arguments,
    describe,
    inert_line,
    read_arguments,
    write_arguments,
)
from bridge.chat.tools.server import MAX_RESULT_CHARS, START_SECONDS, ToolServer, find_tool
from bridge.chat.turn import Turn
from bridge.common.errors import BridgeError, InputError, NotFoundError, UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.common.text import fold
from bridge.reports.failures import apology
from bridge.settings import Settings
from bridge.speech import Tag, card, defang

RETRY_SECONDS = 120
MAX_QUOTED_CHARS = 200


@dataclass(slots=True)
class _AllowedTool:
    server: ToolServer
    name: str
    looks: bool
    description: str = ""
    """Set once, so that neither an outage nor the server changes the cached prompt later."""

    def __str__(self) -> str:
        return f"{self.server.name}.{self.name}"


@dataclass(frozen=True, slots=True)
class _Call:
    """A request that has passed every check."""

    allowed: _AllowedTool
    tool: Tool
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return defang(f"{self.allowed} {write_arguments(self.arguments)}")


class ToolSkill(Skill):
    def __init__(self, settings: Settings, phrases: Phrases, scheduler: Scheduler) -> None:
        self._say = phrases
        self._clock = scheduler.clock
        self._servers = [
            ToolServer(name, each, phrases, scheduler.background)
            for name, each in settings.tools.items()
            if each.allowed
        ]
        self._allowed = {
            fold(f"{server.name}.{name}"): _AllowedTool(server, name, name in server.settings.look)
            for server in self._servers
            for name in server.settings.allowed
        }
        self._prompt = self._write_prompt()
        self.on_prompt_change: list[Callable[[], None]] = []
        lookup = GuardedLookUp(self._looks, self._look)
        self.effects = [
            Effect(
                "tool",
                "tools",
                self._act,
                resolve=self._resolve,
                hold_if_pasted=True,
                lookup=lookup,
            )
        ]
        for server in self._servers:
            scheduler.add(partial(self._connect, server))

    def system_prompt(self, lane: str) -> str:
        return self._prompt

    def status_lines(self) -> Sequence[str]:
        lines = []
        for server in self._servers:
            tools = self._tools_of(server)
            ready = sum(bool(tool.description) for tool in tools)
            state = server.problem or self._say("tools.ready", ready=ready, listed=len(tools))
            lines.append(self._say("tools.status", server=server.name, state=state))
        return lines

    def _tools_of(self, server: ToolServer) -> list[_AllowedTool]:
        return [tool for tool in self._allowed.values() if tool.server is server]

    def _write_prompt(self) -> str:
        def lines(looks: bool) -> str:
            tools = [tool for tool in self._allowed.values() if tool.looks == looks]
            return "\n".join(f"- {tool} {tool.description}".rstrip() for tool in tools) or "-"

        if not self._allowed:
            return ""
        notes = [
            f"{server.name}: {server.settings.description}"
            for server in self._servers
            if server.settings.description
        ]
        return "\n".join([self._say("tools.prompt", look=lines(True), act=lines(False)), *notes])

    async def _connect(self, server: ToolServer) -> float:
        """Until the server first answers, the prompt has only its tools' names."""
        try:
            await self._list_tools(server, START_SECONDS)
        except UnavailableError:  # It has been logged, and 状態 shows it.
            return self._clock.time() + RETRY_SECONDS
        return math.inf

    async def _list_tools(self, server: ToolServer, seconds: float | None = None) -> list[Tool]:
        tools = await server.list_tools(seconds)
        for allowed in self._tools_of(server):
            if not allowed.description and (tool := find_tool(tools, allowed.name)):
                allowed.description = await asyncio.to_thread(describe, tool)
        if (prompt := self._write_prompt()) != self._prompt:
            self._prompt = prompt
            for notify in self.on_prompt_change:
                notify()
        return tools

    def _find(self, tag: Tag) -> _AllowedTool | None:
        return self._allowed.get(fold(tag.attributes.get("name", "")))

    def _looks(self, tag: Tag) -> bool:
        return bool((allowed := self._find(tag)) and allowed.looks)

    async def _check(self, tag: Tag) -> _Call:
        say = self._say
        if not (allowed := self._find(tag)):
            name = inert_line(tag.attributes.get("name", ""), 80)
            raise NotFoundError(say("tools.not_allowed"), say("tools.how_to_allow", tool=name))
        arguments = read_arguments(tag.argument, str(allowed), say)
        if not (tool := find_tool(await self._list_tools(allowed.server), allowed.name)):
            advice = say("tools.advice.down", server=allowed.server.name)
            raise UnavailableError(say("tools.missing", tool=allowed), advice)
        await asyncio.to_thread(check_arguments, tool, arguments, str(allowed), say)
        return _Call(allowed, tool, arguments)

    async def _resolve(self, turn: Turn, tag: Tag) -> Tag:
        call = await self._check(tag)
        return Tag(tag.tag, write_arguments(call.arguments), {"name": str(call.allowed)})

    async def _look(self, turn: Turn, tag: Tag) -> LookUpResult:
        say = self._say
        try:
            call = await self._check(tag)
        except InputError as error:  # The model may correct them in its next round.
            refusal = f"{error} {error.advice}"
            return LookUpResult(refusal, [refusal], outside=Mark.NONE)
        try:
            result = await call.allowed.server.call(call.tool, call.arguments)
        except BridgeError:  # What has left the bridge is always shown.
            turn.reply.say_line(card(say("tools.unfinished"), str(call)))
            raise
        notes = []
        if result.failed:
            notes.append(say("tools.failed", tool=call.allowed))
            turn.reply.say_line(apology(BridgeError(notes[0]), say))
        if result.truncated:
            notes.append(say("tools.truncated", tool=call.allowed, most=MAX_RESULT_CHARS))
        text = "\n".join([*notes, result.text])
        return LookUpResult(text, [str(call), *notes], max_chars=len(text))

    async def _act(self, turn: Turn, tag: Tag) -> str:
        """The server's answer is shown to the owner, and no model sees it."""
        say = self._say
        if turn.handed_over:  # The reply is to be a report, which a later prompt will hold.
            turn.mark_outside_text(Mark.WEB)
        call = await self._check(tag)
        try:
            result = await call.allowed.server.call(call.tool, call.arguments)
        except UnavailableError as error:
            advice = f"{call}\n{error.advice}"
            raise UnavailableError(say("tools.unknown_outcome", why=error), advice) from error
        answer = inert_line(result.text, MAX_QUOTED_CHARS)
        lines = [str(call), *([say("tools.answer", text=answer)] if answer else [])]
        if result.failed:
            raise BridgeError(say("tools.failed", tool=call.allowed), "\n".join(lines))
        return card(say("tools.done"), *lines)
