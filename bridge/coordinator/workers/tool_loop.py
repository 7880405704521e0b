"""The tool loop for a model that is reached over HTTP, with native or written tool calls."""

import asyncio
import json
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.common.text import replace_surrogates
from bridge.coordinator.request import Message, ModelRequest, Output
from bridge.coordinator.workers.base import WorkerError, classify_error
from bridge.coordinator.workers.endpoint import ApiError, Endpoint

MAX_CALLS = 16
_MARKER = r"TOOL_CALL\s*[:：]|\[assistant/tool_call\]|<tool_call>"
_CALL_MARKER = re.compile(_MARKER, re.I)
_CALL_START = re.compile(
    rf"(?:{_MARKER}|```\w{{0,20}}|\A)[\s:：*]{{0,40}}(?:`{{1,3}}\w{{0,20}}\s{{0,40}})?(?=[{{\[])",
    re.I,
)
_decoder = json.JSONDecoder(strict=False)  # Small models put raw line breaks inside strings.

MAX_RETRIES = 2
_TOOLS_UNSUPPORTED = re.compile(r"support tools|tools? (param|choice|call|use)|function call", re.I)


@dataclass(frozen=True, slots=True)
class FunctionCall:
    name: str
    arguments: Any
    """An object, or the JSON text of one, if the model got it right."""
    id: str = ""


def read_calls(text: str, tools: Collection[str]) -> list[FunctionCall]:
    """Only JSON that names one of `tools` is a call, since a report may quote other JSON."""
    calls: list[FunctionCall] = []
    position = 0
    for _ in range(4 * MAX_CALLS):
        if not (opening := _CALL_START.search(text, position)):
            break
        try:
            value, position = _decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            position = opening.end() + 1
            continue
        found = map(_as_call, value if isinstance(value, list) else [value])
        calls += [call for call in found if call and call.name in tools]
    return calls[:MAX_CALLS]


def has_call_marker(text: str) -> bool:
    return bool(_CALL_MARKER.search(text))


def _as_call(value: object) -> FunctionCall | None:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict):
        return None
    # `tool` comes first: beside it, `name` is an argument of the tool `probe`.
    naming = next((key for key in ("tool", "tool_name", "name") if key in value), "")
    if not isinstance(name := value.pop(naming, None), str):
        return None
    wrappers = value.keys() & {"arguments", "parameters", "input"} or (
        value.keys() == {"args"} and {"args"}
    )
    return FunctionCall(
        name.rpartition("__")[2].lower(), value[min(wrappers)] if wrappers else value
    )


class MalformedCallError(WorkerError):
    """The API has thrown away a call that the model wrote badly. Asking again usually works."""


class ChatSession(ABC):
    """The messages of one request, in one API's format."""

    def __init__(self, endpoint: Endpoint, request: ModelRequest, model: str) -> None:
        self.endpoint = endpoint
        self.request = request
        self.model = model
        self.start(_alternating(request.messages))

    @abstractmethod
    def start(self, messages: Sequence[Message]) -> None: ...

    @abstractmethod
    def generate(self) -> AsyncGenerator[Output | FunctionCall, None]:
        """Streams the model's next message, and adds it to the session."""

    @abstractmethod
    def add_tool_results(self, results: Sequence[tuple[FunctionCall, str]]) -> None:
        """Adds the results of native tool calls."""

    @abstractmethod
    def add_user_message(self, text: str) -> None:
        """Adds a user message."""

    def sees_tools(self) -> bool:
        """Whether the request's tools are known to reach the model."""
        return self.model in self.endpoint.native_callers

    def shorten_results(self, gap: str) -> bool:
        """Puts `gap` in place of the middle of the longest tool results. False if it cannot."""
        return False

    def worker_error(self, error: ApiError) -> WorkerError:
        cause = classify_error(error.status, str(error), self.request)
        return WorkerError(cause, str(error), error.retry_in)


async def run_session(session: ChatSession, phrases: Phrases) -> AsyncGenerator[Output, None]:
    outputs = _with_tools(session, phrases) if session.request.tools else session.generate()
    try:
        async with aclosing(outputs):
            async for output in outputs:
                yield None if isinstance(output, FunctionCall) else output
    except ApiError as error:
        raise session.worker_error(error) from error


async def _with_tools(
    session: ChatSession, phrases: Phrases
) -> AsyncGenerator[Output | FunctionCall, None]:
    request = session.request
    names = [tool.name for tool in request.tools]
    instructions = _tool_instructions(request, phrases)
    steps = retries = 0
    while steps <= request.max_steps:
        pieces: list[str] = []
        native: list[FunctionCall] = []
        try:
            async with aclosing(session.generate()) as outputs:
                async for output in outputs:
                    if isinstance(output, str):
                        pieces.append(output)
                    elif isinstance(output, FunctionCall):
                        native.append(output)
                    yield None if isinstance(output, str) else output
        except MalformedCallError:
            if (retries := retries + 1) > MAX_RETRIES:
                raise
            continue
        except (ApiError, WorkerError) as error:
            failure = session.worker_error(error) if isinstance(error, ApiError) else error
            if failure.cause == "too_long" and session.shorten_results(phrases("lanes.tools.gap")):
                continue
            if steps or not session.request.tools or not _TOOLS_UNSUPPORTED.search(str(error)):
                raise
            session.request = replace(
                request, tools=(), system=f"{request.system}\n\n{instructions}"
            )
            continue
        text = "".join(pieces).rpartition("</think>")[2].strip()
        if native:
            session.endpoint.native_callers.add(session.model)
        if not (calls := native or read_calls(text, names)):
            broken = has_call_marker(text)
            # A local server may drop the tools unseen. Its model then needs the instructions.
            knows_tools = session.sees_tools() or not session.request.tools
            informed = steps or (request.has_readings and knows_tools)
            if not broken and (informed or retries or not text):
                yield text
                return
            if (retries := retries + 1) > MAX_RETRIES:
                break
            manual = "" if session.sees_tools() and not broken else instructions
            session.add_user_message(phrases("lanes.tools.missing", manual=manual))
            continue
        if (steps := steps + 1) > request.max_steps:
            break
        results = await asyncio.gather(*(_call_tool(call, request) for call in calls))
        if steps == request.max_steps:
            results[-1] += "\n\n" + phrases("lanes.tools.spent")
        if native:
            session.add_tool_results(list(zip(calls, results, strict=True)))
        else:
            session.add_user_message("\n".join(map(_written_result, calls, results)))
    raise WorkerError("endless", "the model kept calling tools, or could not write a call")


async def _call_tool(call: FunctionCall, request: ModelRequest) -> str:
    tool = next((tool for tool in request.tools if tool.name == call.name), None)
    if tool is None:
        return f"Error: there is no tool named {call.name}."
    arguments = call.arguments
    try:
        arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        return f"Error: the arguments are not JSON: {error}"
    if not isinstance(arguments, dict):
        return "Error: the arguments must be a JSON object."
    try:
        return await tool.call(replace_surrogates(arguments))
    except BridgeError as error:
        return f"Error: {error}"


def _written_result(call: FunctionCall, result: str) -> str:
    # As JSON, so that a server's output cannot pass for the owner's words.
    return "TOOL_RESULT: " + json.dumps({"tool": call.name, "result": result}, ensure_ascii=False)


def _tool_instructions(request: ModelRequest, phrases: Phrases) -> str:
    tools = (
        {"tool": tool.name, "description": tool.description, "arguments": dict(tool.schema)}
        for tool in request.tools
    )
    listed = "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools)
    return phrases("lanes.tools.manual", tools=listed)


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Many chat templates refuse a history that does not go user, assistant, user."""
    spoken = [*(message for message in messages[:-1] if message.text), messages[-1]]
    merged = [
        Message(role, "\n\n".join(message.text for message in run) or "…")
        for role, run in groupby(spoken, lambda message: message.role)
    ]
    return merged if merged[0].role == "user" else [Message("user", "…"), *merged]
