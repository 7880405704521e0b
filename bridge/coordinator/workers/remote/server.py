"""Serves this machine's lanes to the bridges on a NATS server."""

import asyncio
import hashlib
import itertools
import logging
import re
import socket
from collections import Counter
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from bridge.common.background import BackgroundTasks
from bridge.common.errors import BridgeError, ConfigError
from bridge.common.phrases import phrased
from bridge.coordinator.registry import configured_workers
from bridge.coordinator.request import Tool
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.remote import frames
from bridge.coordinator.workers.remote.channel import Channel, ChannelLostError, open_channel
from bridge.coordinator.workers.remote.connection import NatsConnection
from bridge.settings import Settings

log = logging.getLogger(__name__)

PEER_TIMEOUT_SECONDS = 5
"""How long work goes on for a bridge that has frozen, or gone to sleep."""


class ServedRequest:
    """Its tools only send the call back to the bridge."""

    def __init__(
        self, channel: Channel, lane: str, worker: Worker, frame: frames.RequestFrame
    ) -> None:
        self._channel = channel
        self._lane = lane
        self._worker = worker
        self._model = frame.model
        tools = [
            Tool(tool.name, tool.description, tool.parameters, partial(self._call, tool.name))
            for tool in frame.tools
        ]
        self._request = replace(frame.request, tools=tools)
        self._numbers = itertools.count()
        self._results: dict[int, asyncio.Queue[frames.ToolResult]] = {}

    async def run(self, warm_only: bool) -> frames.Done | frames.Failure:
        async with BackgroundTasks() as tasks:
            working = tasks.spawn(self._work(warm_only))
            listening = tasks.spawn(self._receive_tool_results())
            await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
            if working.done():
                return working.result()
            raise listening.result()

    async def _work(self, warm_only: bool) -> frames.Done | frames.Failure:
        try:
            if self._model not in self._worker.models:
                raise WorkerError("missing")
            if warm_only:
                await self._worker.warm(self._request)
            else:
                async with aclosing(self._worker.run(self._request, self._model)) as outputs:
                    async for output in outputs:
                        await self._channel.send(frames.OutputFrame(output=output))
        except WorkerError as error:
            log.warning("%s/%s failed (%s)", self._lane, self._model, error)
            return frames.Failure(cause=error.cause, detail=error.detail, retry_in=error.retry_in)
        except Exception as error:
            log.exception("%s/%s broke", self._lane, self._model)
            return frames.Failure(cause="crashed", detail=type(error).__name__)
        return frames.Done(done=True)

    async def _receive_tool_results(self) -> Exception:
        """Returns the error that ends it. Closing the channel is how a bridge cancels a request."""
        try:
            while True:
                result = frames.ToolResult.model_validate_json(await self._channel.receive())
                self._results.pop(result.number).put_nowait(result)
        except (ChannelLostError, ValidationError) as error:
            return error

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        number = next(self._numbers)
        answer = self._results[number] = asyncio.Queue()
        await self._channel.send(frames.ToolCall(number=number, name=name, arguments=arguments))
        if (result := await answer.get()).failed:
            raise BridgeError(result.text)
        return result.text


class WorkerServer:
    def __init__(self, settings: Settings) -> None:
        self.connection = NatsConnection(settings.nats)
        self.machine = re.sub(r"[^\w.-]", "-", socket.gethostname())[:64] or "worker"
        self.offers = [
            (_offer(lane, worker, f"{self.machine} {settings.home}"), worker)
            for lane, workers in configured_workers(settings).items()
            for worker in workers
        ]
        if not self.offers:
            raise phrased(ConfigError, "worker.no_lane")
        self._running: Counter[str] = Counter()

    async def serve(self) -> None:
        """Until it is cancelled. It waits for a server that is down, but not one that refuses."""
        async with AsyncExitStack() as stack:
            for _, worker in self.offers:
                stack.push_async_callback(worker.close)
            background = await stack.enter_async_context(BackgroundTasks())
            connecting = background.spawn(self.connection.maintain(self._serve_connection))
            await self.connection.attempted.wait()
            if self.connection.refused:
                server, cause = self.connection.server, self.connection.error
                raise phrased(ConfigError, "worker.refused", server=server, cause=cause)
            await asyncio.shield(connecting)

    async def _serve_connection(self, client: Client) -> None:
        tasks = BackgroundTasks()

        async def accept(offer: frames.Offer, worker: Worker, first_message: Msg) -> None:
            tasks.spawn(self._handle_request(client, offer, worker, first_message))

        async def publish_hello(_: Msg | None = None) -> None:
            await client.publish(frames.HELLO, self._hello([offer for offer, _ in self.offers]))

        subscriptions = [await client.subscribe(frames.DISCOVER, cb=publish_hello)]
        try:
            for offer, worker in self.offers:
                subject, take = f"{frames.WORK}.{offer.group}.*", partial(accept, offer, worker)
                subscriptions.append(await client.subscribe(subject, queue=offer.group, cb=take))
            while True:
                await publish_hello()
                await asyncio.sleep(frames.HELLO_SECONDS)
        finally:
            with suppress(nats.errors.Error, OSError):  # The connection may be what has ended.
                for subscription in subscriptions:
                    await subscription.unsubscribe()
                await client.publish(frames.HELLO, self._hello([]))
            await tasks.stop()

    def _hello(self, offers: list[frames.Offer]) -> bytes:
        process = self.connection.process
        return frames.Hello(
            version=2, process=process, machine=self.machine, offers=offers
        ).encode()

    async def _handle_request(
        self, client: Client, offer: frames.Offer, worker: Worker, first_message: Msg
    ) -> None:
        kind = first_message.subject.rpartition(".")[2]
        slots = offer.background_concurrency if "background" in kind else offer.concurrency
        try:
            async with open_channel(
                client, self.connection.process, first_message.reply, PEER_TIMEOUT_SECONDS
            ) as channel:
                await channel.on_message(first_message)
                if kind != frames.WARM and self._running[first_message.subject] >= slots:
                    return await channel.send(frames.Full(full=True))
                self._running[first_message.subject] += 1
                try:
                    frame = frames.RequestFrame.model_validate_json(await channel.receive())
                    ending = await ServedRequest(channel, offer.lane, worker, frame).run(
                        kind == frames.WARM
                    )
                finally:
                    self._running[first_message.subject] -= 1
                await channel.send(ending)
        except ValidationError:
            log.warning("A task cannot be read: run the same version on both machines")
        except ChannelLostError as error:
            log.info("A task was dropped, since its bridge no longer waits (%s)", error)


def _offer(lane: str, worker: Worker, origin: str) -> frames.Offer:
    terms = {
        "lane": lane,
        "models": list(worker.models),
        "roles": sorted(worker.roles),
        "concurrency": worker.concurrency,
        "background_concurrency": worker.background_concurrency or worker.concurrency,
        "timeout_seconds": worker.timeout_seconds,
    }
    group = hashlib.sha256(ascii((origin, terms)).encode()).hexdigest()[:16]
    return frames.Offer.model_validate(terms | {"group": group})
