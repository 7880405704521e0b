"""One order from a bridge, on the machine that serves it."""

import asyncio
import itertools
import logging
from contextlib import aclosing
from functools import partial
from typing import Any, NoReturn

from bridge.errors import BridgeError
from bridge.workers.job import Job, Tool
from bridge.workers.remote import frames
from bridge.workers.remote.line import Line
from bridge.workers.worker import Worker, WorkerError

log = logging.getLogger(__name__)


class Errand:
    """Its tools only send the call back to the bridge."""

    def __init__(self, line: Line, lane: str, worker: Worker, order: frames.Order) -> None:
        self._line = line
        self._lane = lane
        self._worker = worker
        self._model = order.model
        tools = [
            Tool(tool.name, tool.description, tool.parameters, partial(self._call, tool.name))
            for tool in order.tools
        ]
        self._job = Job(tools=tools, **{k: v for k, v in order if k not in ("model", "tools")})
        self._numbers = itertools.count()
        self._results: dict[int, asyncio.Queue[frames.ToolResult]] = {}

    async def run(self, warm_only: bool) -> frames.Done | frames.Failure:
        working = asyncio.create_task(self._work(warm_only))
        listening = asyncio.create_task(self._listen())
        try:
            await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
            return working.result() if working.done() else listening.result()
        finally:
            working.cancel()
            listening.cancel()
            await asyncio.gather(working, listening, return_exceptions=True)

    async def _work(self, warm_only: bool) -> frames.Done | frames.Failure:
        try:
            if self._model not in self._worker.models:
                raise WorkerError("missing")
            if warm_only:
                await self._worker.warm(self._job)
            else:
                async with aclosing(self._worker.run(self._job, self._model)) as outputs:
                    async for output in outputs:
                        await self._line.send(frames.Piece(output=output))
        except WorkerError as error:
            log.warning("%s/%s failed (%s)", self._lane, self._model, error)
            return frames.Failure(cause=error.cause, detail=error.detail, retry_in=error.retry_in)
        except Exception as error:
            log.exception("%s/%s broke", self._lane, self._model)
            return frames.Failure(cause="crashed", detail=type(error).__name__)
        return frames.Done(done=True)

    async def _listen(self) -> NoReturn:
        """Raises when the line is lost, which is also how a task is cancelled."""
        while True:
            result = frames.ToolResult.model_validate_json(await self._line.receive())
            self._results.pop(result.number).put_nowait(result)

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        number = next(self._numbers)
        answer = self._results[number] = asyncio.Queue()
        await self._line.send(frames.ToolCall(number=number, name=name, arguments=arguments))
        if (result := await answer.get()).failed:
            raise BridgeError(result.text)
        return result.text
