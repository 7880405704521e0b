"""One job on one seat: what the model may be sent, and what counts as an answer."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from bridge.coordinator.seat import Seat
from bridge.errors import BridgeError
from bridge.speech import hide_plan_ids
from bridge.workers.job import Job, Message, Source, Tool, Usage
from bridge.workers.worker import WorkerError

MAX_REPLY_CHARS = 200_000
# Multiples of a lane's `timeout_seconds`, since searches and probes are silent while they run.
PATIENCE = {"chat": 1, "search": 2, "investigate": 6}
BACKGROUND_PATIENCE = 6

log = logging.getLogger(__name__)


async def attempt(seat: Seat, job: Job, background: bool) -> AsyncGenerator[str | Source, None]:
    """Yields nothing until there is real text, so that a failure before it leaves no trace."""
    patience = BACKGROUND_PATIENCE if background else PATIENCE[job.role]
    seconds = seat.worker.timeout_seconds * patience
    sources: dict[str, Source] = {}
    written = 0
    try:
        async with aclosing(seat.worker.run(fit_to_send(job, background), seat.model)) as outputs:
            while True:
                async with asyncio.timeout(seconds):
                    output = await anext(outputs)
                if isinstance(output, str):
                    if text := output if written else output.lstrip():
                        if (written := written + len(text)) > MAX_REPLY_CHARS:
                            raise WorkerError("endless")
                        yield text
                elif isinstance(output, Usage):
                    seat.input_tokens += output.input
                    seat.output_tokens += output.output
                elif output:
                    sources.setdefault(output.url, output)
    except StopAsyncIteration:
        if not written:
            raise WorkerError("empty") from None
    except TimeoutError as error:
        raise WorkerError("silent", f"nothing came for {seconds:g} s") from error
    except WorkerError:
        raise
    except Exception as error:  # Such as a reply in a shape that no API documents.
        log.exception("%s/%s broke", seat.lane, seat.model)
        raise WorkerError("crashed", type(error).__name__) from error
    for source in sources.values():
        yield source


def fit_to_send(job: Job, background: bool = False) -> Job:
    """No plan id in anything that a model reads, and tools for the investigator alone."""
    messages = job.messages
    if hide_plan_ids(said := "\n".join([message.text for message in messages])) != said:
        messages = [Message(message.role, hide_plan_ids(message.text)) for message in messages]
    return replace(
        job,
        background=background,
        system=hide_plan_ids(job.system),
        messages=messages,
        query=hide_plan_ids(job.query),
        tools=[_guarded(tool) for tool in job.tools if job.role == "investigate"],
    )


def _guarded(tool: Tool) -> Tool:
    async def call(arguments: dict[str, Any]) -> str:
        try:
            return hide_plan_ids(await tool.call(arguments))
        except BridgeError as error:
            raise BridgeError(hide_plan_ids(str(error))) from error
        except Exception as error:  # The fault is the tool's, so the model must not rest for it.
            log.exception("The tool %s broke", tool.name)
            raise BridgeError(f"{tool.name} failed inside the bridge.") from error

    return replace(tool, description=hide_plan_ids(tool.description), call=call)
