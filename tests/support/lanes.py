"""A Coordinator on real workers, without the rest of the bridge."""

from contextlib import AsyncExitStack, aclosing
from typing import NamedTuple

import psutil
import pytest

from bridge.common.background import BackgroundTasks
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest, Tool
from bridge.settings.home import load_settings
from tests.support.bridge import write_config


@pytest.fixture
async def start_lanes(home, model, clock):
    async with AsyncExitStack() as stack:

        async def start(*lanes, workers=None, **config):
            write_config(home, model.url, {"lanes": list(lanes), **config})
            settings, background = (
                load_settings(home),
                await stack.enter_async_context(BackgroundTasks()),
            )
            coordinator = Coordinator(
                settings, clock, Phrases(settings.language), background, workers
            )
            await stack.enter_async_context(coordinator.running())
            return coordinator

        start.stop = stack.aclose
        yield start


class Answering(NamedTuple):
    lane: str
    model: str


class Notice(NamedTuple):
    text: str


def task(text="こんにちは", role="chat", *, system="SYSTEM", history=(), **fields):
    return ModelRequest(role, system, [*history, Message("user", text)], **fields)


async def stream(coordinator, request, *, notices=False):
    """Each attempt's outputs, after an `Answering` that says whose they are."""
    async with aclosing(coordinator.attempts(request)) as attempts:
        async for attempt in attempts:
            async with aclosing(attempt.stream(request)) as outputs:
                if (first := await anext(outputs, None)) is None:
                    continue
                if notices and (notice := coordinator.notice(attempt)):
                    yield Notice(notice)
                yield Answering(attempt.lane, attempt.slot.model)
                yield first
                async for output in outputs:
                    yield output


async def heard(coordinator, request=None):
    """Every event of a request that the owner listens to."""
    return [event async for event in stream(coordinator, request or task(), notices=True)]


def investigation(calls, **fields):
    """A request with one tool, which notes its arguments in `calls`."""

    async def probe(arguments):
        calls.append(arguments)
        if arguments.get("host") == "venus":
            raise InputError("No host venus, see plan_6489039c7d82.")
        return "disk 91% plan_6489039c7d82"

    schema = {"type": "object", "properties": {"host": {"type": "string"}}}
    return task("調べて", "investigate", tools=[Tool("probe", "Looks.", schema, probe)], **fields)


def claude_processes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        try:
            if "--input-format" in child.cmdline():
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found
