"""Serves this machine's lanes to the bridges on a NATS server."""

import asyncio
import hashlib
import logging
import re
import socket
from collections import Counter
from contextlib import AsyncExitStack, suppress
from functools import partial

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from bridge.background import Background
from bridge.errors import ConfigError
from bridge.settings import Settings
from bridge.workers.lanes import configured_workers
from bridge.workers.remote import frames
from bridge.workers.remote.errand import Errand
from bridge.workers.remote.line import LineLostError, open_line
from bridge.workers.remote.link import Link
from bridge.workers.worker import Worker

PATIENCE_SECONDS = 5
"""How long work goes on for a bridge that has frozen, or gone to sleep."""

log = logging.getLogger(__name__)


class Host:
    def __init__(self, settings: Settings) -> None:
        self.link = Link(settings.nats)
        self.machine = re.sub(r"[^\w.-]", "-", socket.gethostname())[:64] or "worker"
        self.offers = [
            (_offer(lane, worker, f"{self.machine} {settings.home}"), worker)
            for lane, workers in configured_workers(settings).items()
            for worker in workers
        ]
        if not self.offers:
            raise ConfigError("This machine has no lane to serve.", "Set one up in config.toml.")
        self._running: Counter[str] = Counter()

    async def serve(self) -> None:
        """Until it is cancelled. It waits for a server that is down, but not one that refuses."""
        async with AsyncExitStack() as stack:
            for _, worker in self.offers:
                stack.push_async_callback(worker.close)
            background = Background()
            stack.push_async_callback(background.stop)
            keeping = background.spawn(self.link.keep(self._attend))
            await self.link.tried.wait()
            if self.link.refused:
                raise ConfigError(
                    f"Cannot join NATS at {self.link.server}: {self.link.trouble}",
                    "Check the credentials and certificates under [nats] in config.toml.",
                )
            await asyncio.shield(keeping)

    async def _attend(self, client: Client) -> None:
        tasks = Background()

        async def accept(offer: frames.Offer, worker: Worker, knock: Msg) -> None:
            tasks.spawn(self._answer(client, offer, worker, knock))

        async def say_hello(_: Msg | None = None) -> None:
            await client.publish(frames.HELLO, self._hello([offer for offer, _ in self.offers]))

        subscriptions = [await client.subscribe(frames.ROLL_CALL, cb=say_hello)]
        try:
            for offer, worker in self.offers:
                subject, take = f"{frames.WORK}.{offer.group}.*", partial(accept, offer, worker)
                subscriptions.append(await client.subscribe(subject, queue=offer.group, cb=take))
            while True:
                await say_hello()
                await asyncio.sleep(frames.HELLO_SECONDS)
        finally:
            with suppress(nats.errors.Error, OSError):  # The connection may be what has ended.
                for subscription in subscriptions:
                    await subscription.unsubscribe()
                await client.publish(frames.HELLO, self._hello([]))
            await tasks.stop()

    def _hello(self, offers: list[frames.Offer]) -> bytes:
        process = self.link.process
        return frames.Hello(
            version=1, process=process, machine=self.machine, offers=offers
        ).encode()

    async def _answer(
        self, client: Client, offer: frames.Offer, worker: Worker, knock: Msg
    ) -> None:
        kind = knock.subject.rpartition(".")[2]
        slots = offer.background_concurrency if "background" in kind else offer.concurrency
        try:
            async with open_line(client, self.link.process, knock.reply, PATIENCE_SECONDS) as line:
                await line.take(knock)
                if kind != frames.WARM and self._running[knock.subject] >= slots:
                    return await line.send(frames.Full(full=True))
                self._running[knock.subject] += 1
                try:
                    order = frames.Order.model_validate_json(await line.receive())
                    ending = await Errand(line, offer.lane, worker, order).run(kind == frames.WARM)
                finally:
                    self._running[knock.subject] -= 1
                await line.send(ending)
        except ValidationError:
            log.warning("A task cannot be read: run the same version on both machines")
        except LineLostError as error:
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
