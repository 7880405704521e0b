"""The bridge's stand-in for a queue group on another machine."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from pydantic import ValidationError

from bridge.background import Background
from bridge.errors import BridgeError
from bridge.workers.job import Job, Output
from bridge.workers.remote import frames
from bridge.workers.remote.line import Line, LineLostError, open_line
from bridge.workers.remote.link import Link
from bridge.workers.worker import Worker, WorkerError

PATIENCE_SECONDS = 2
"""How long a worker that has frozen, or lost its power, holds up a task."""
FULL_PAUSES = [0.0] * 16 + [0.01] * 20 + [0.1] * 50
"""NATS picks a member at random, so a free one is soon found. Another bridge may fill them all."""
MAX_TOOL_CALLS = 1000


class _FullError(Exception):
    pass


class RemoteWorker(Worker):
    def __init__(self, link: Link, machine: str, offer: frames.Offer) -> None:
        self._link = link
        self.offer = offer
        self.machine = machine
        self.models = offer.models
        self.roles = offer.roles
        self.timeout_seconds = offer.timeout_seconds
        self.members: dict[str, int] = {}
        """Each process of the group, and how many of its hellos are overdue."""
        self.resize()

    def resize(self) -> None:
        size = len(self.members) or 1
        self.concurrency = self.offer.concurrency * size
        self.background_concurrency = self.offer.background_concurrency * size

    def is_present(self) -> bool:
        return bool(self.members) and self._link.client.is_connected

    async def run(self, job: Job, model: str) -> AsyncGenerator[Output, None]:
        for pause in FULL_PAUSES:
            try:
                async with aclosing(self._order(job, model, frames.kind_of(job))) as outputs:
                    async for output in outputs:
                        yield output
                return
            except _FullError:
                await asyncio.sleep(pause)
        raise WorkerError("busy")

    async def warm(self, job: Job) -> None:
        async for _ in self._order(job, self.models[0], frames.WARM):
            pass

    async def close(self) -> None:
        """The connection is the fleet's."""

    async def _order(self, job: Job, model: str, kind: str) -> AsyncGenerator[Output, None]:
        link, subject = self._link, f"{frames.WORK}.{self.offer.group}.{kind}"
        line = None
        try:
            async with open_line(link.client, link.process, subject, PATIENCE_SECONDS) as line:
                await line.send(frames.Order.of(job, model))
                async with aclosing(_listen(line, job)) as outputs:
                    async for output in outputs:
                        yield output
        except LineLostError as error:
            if line and line.process:
                self.members.pop(line.process, None)
            else:  # Nobody took it. Whoever is alive will say hello again.
                self.members.clear()
            raise WorkerError("gone", str(error)) from error
        except ValidationError as error:
            raise WorkerError("down", "the worker's reply cannot be read") from error


async def _listen(line: Line, job: Job) -> AsyncGenerator[Output, None]:
    tools, calls = Background(), 0
    try:
        while True:
            match frame := frames.FROM_WORKER.validate_json(await line.receive()):
                case frames.Piece():
                    yield frame.output
                case frames.ToolCall():
                    if (calls := calls + 1) > MAX_TOOL_CALLS:
                        raise WorkerError("endless")
                    tools.spawn(_carry_out(frame, job, line))
                    yield None
                case frames.Failure():
                    raise WorkerError(frame.cause, frame.detail, frame.retry_in)
                case frames.Full():
                    raise _FullError
                case frames.Done():
                    return
    finally:
        await tools.stop()


async def _carry_out(call: frames.ToolCall, job: Job, line: Line) -> None:
    """This job's tools, for as long as it runs, are all that a worker can reach in the bridge."""
    try:
        if not (tool := next((tool for tool in job.tools if tool.name == call.name), None)):
            raise BridgeError("This task has no such tool.")
        text, failed = await tool.call(call.arguments), False
    except BridgeError as error:
        text, failed = str(error), True
    await line.send(frames.ToolResult(number=call.number, text=text, failed=failed))
