"""Which workers other machines offer to this bridge."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from bridge.background import Background
from bridge.settings.lanes import NatsSettings
from bridge.workers.remote import frames
from bridge.workers.remote.link import Link
from bridge.workers.remote.worker import RemoteWorker

START_SECONDS = 0.7
"""The most that start-up waits for NATS, so that the first turn finds the workers there."""
ROLL_CALL_SECONDS = 0.25
MAX_OVERDUE_HELLOS = 3
MAX_WORKERS = 256

log = logging.getLogger(__name__)


class Fleet:
    def __init__(
        self, settings: NatsSettings, lanes: Collection[str], on_change: Callable[[], None]
    ) -> None:
        self.link = Link(settings)
        self._lanes = lanes
        self._on_change = on_change
        self._workers: dict[str, RemoteWorker] = {}
        self._answered = asyncio.Event()
        self._warned = False

    def workers(self, lane: str) -> list[RemoteWorker]:
        """Those that have left are among them, so that the owner can be told who is missing."""
        return [worker for worker in self._workers.values() if worker.offer.lane == lane]

    def is_manned(self) -> bool:
        return any(worker.is_present() for worker in self._workers.values())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        background = Background()
        background.spawn(self.link.keep(self._follow))
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.link.tried.wait(), START_SECONDS)
                if not self.link.trouble:
                    await asyncio.wait_for(self._answered.wait(), ROLL_CALL_SECONDS)
            yield
        finally:
            await background.stop()

    async def _follow(self, client: Client) -> None:
        await client.subscribe(frames.HELLO, cb=self._greet)
        await client.publish(frames.ROLL_CALL)
        while True:
            await asyncio.sleep(frames.HELLO_SECONDS)
            for worker in self._workers.values():
                for process in list(worker.members):
                    worker.members[process] += 1
                    if worker.members[process] > MAX_OVERDUE_HELLOS:
                        self._dismiss(worker, process)

    async def _greet(self, message: Msg) -> None:
        try:
            hello = frames.Hello.model_validate_json(message.data)
        except ValidationError:
            if not self._warned:
                log.warning("A worker is passed over: run the same version on both machines")
            self._warned = True
            return
        if not hello.offers:
            for worker in self._workers.values():
                self._dismiss(worker, hello.process)
        changed = [self._admit(hello, offer) for offer in hello.offers if offer.lane in self._lanes]
        if any(changed):
            self._on_change()
            self._answered.set()

    def _admit(self, hello: frames.Hello, offer: frames.Offer) -> bool:
        """Whether its group has changed."""
        if offer.group not in self._workers:
            self._workers = {  # Without what the machine offered before its settings changed.
                group: worker
                for group, worker in self._workers.items()
                if worker.members or worker.machine != hello.machine
            }
            if len(self._workers) >= MAX_WORKERS:
                return False
            self._workers[offer.group] = RemoteWorker(self.link, hello.machine, offer)
        worker = self._workers[offer.group]
        new = hello.process not in worker.members
        worker.members[hello.process] = 0
        if new:
            log.info("%s has joined the lane %s", hello.machine, offer.lane)
        size = worker.concurrency
        worker.resize()
        return new or worker.concurrency != size

    def _dismiss(self, worker: RemoteWorker, process: str) -> None:
        if worker.members.pop(process, None) is not None:
            log.warning("%s has left the lane %s", worker.machine, worker.offer.lane)
