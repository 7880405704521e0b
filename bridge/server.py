"""The bridge as a process: one per home, on its port, until it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from logging.handlers import RotatingFileHandler

import uvicorn
from filelock import Timeout

from bridge.app import open_bridge
from bridge.client import console_link
from bridge.common.clock import Clock
from bridge.common.errors import ConfigError
from bridge.common.invocation import localize
from bridge.common.phrases import phrased
from bridge.desktop.processes import POLL_SECONDS, PidFile
from bridge.desktop.systemd import SystemdNotifier
from bridge.settings import Settings
from bridge.settings.address import listen, lock_home, recording_url, running_url
from bridge.web.services import Services
from bridge.web.site import build_site

log = logging.getLogger(__name__)

STOP_SIGNALS = {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}
"""No system has them all. SIGHUP stays ignored under `nohup`."""


class _Server(uvicorn.Server):
    """Listens again when its socket is closed under it.

    Windows' event loop closes the socket after any failed accept, which a client that resets its
    connection is enough to cause: https://github.com/python/cpython/issues/93821
    """

    def __init__(self, config: uvicorn.Config, settings: Settings, listener: socket.socket) -> None:
        super().__init__(config)
        self._settings, self._listener = settings, listener

    async def on_tick(self, counter: int) -> bool:
        if self._listener.fileno() == -1:
            try:
                self._listener = listen(self._settings.host, self._settings.port)
            except ConfigError as error:
                log.error("%s Trying again.", error)
                await asyncio.sleep(1)
            else:
                await self.startup([self._listener])
                log.warning("The listening socket was closed. Listening again.")
        return await super().on_tick(counter)


@asynccontextmanager
async def serving(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Services]:
    """A running bridge. With port 0, the settings of the services say which port it took."""
    with _lock_home(settings), closing(listen(settings.host, settings.port)) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        async with open_bridge(settings, clock) as services:
            config = uvicorn.Config(
                build_site(services),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
            server = _Server(config, settings, listener)
            # The caller handles signals, since replies must be ended before the server stops.
            server.capture_signals = nullcontext  # type: ignore[assignment, method-assign]
            running = asyncio.create_task(server.serve([listener]))
            try:
                with recording_url(settings):
                    yield services
            finally:
                services.chat.interrupt()
                services.delivery.dismiss_listeners()
                server.should_exit = True
                await running


def serve(settings: Settings, clock: Clock | None = None) -> None:
    _start_logging(settings)
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(_serve(settings, clock))


async def _serve(settings: Settings, clock: Clock | None) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for name in signal.Signals.__members__.keys() & STOP_SIGNALS:
        if signal.getsignal(number := signal.Signals[name]) != signal.SIG_IGN or name != "SIGHUP":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    systemd, pid_file = SystemdNotifier(), PidFile(settings.home, "serve")
    async with serving(settings, clock) as services:
        # Fewer and shorter collections: up to a fifth less CPU a turn in `bench.peers`.
        gc.freeze()
        gc.set_threshold(20_000)
        with pid_file.of_this_process():
            print(_banner(services.settings), flush=True)
            systemd.send("READY=1")
            while not (stop.is_set() or pid_file.asked_to_stop):
                systemd.still_alive()  # From the event loop, so that a blocked one is noticed.
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), POLL_SECONDS)
            systemd.send("STOPPING=1")


def _banner(settings: Settings) -> str:
    """The sign-in link is left out of a file or the journal, which others may read."""
    if sys.stdout and (sys.stdout.isatty() or stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)):
        return f"avatar-bridge is running. Open {console_link(settings, settings.url)}"
    advice = localize("`avatar-bridge console` signs you in.")
    return f"avatar-bridge is running at {settings.url}. {advice}"


@contextmanager
def _lock_home(settings: Settings) -> Iterator[None]:
    try:
        lock = lock_home(settings.home)
    except Timeout as error:
        url = running_url(settings.home) or settings.url
        raise phrased(ConfigError, "bridge.second", home=settings.home, url=url) from error
    with lock:
        yield


def _start_logging(settings: Settings) -> None:
    folder = settings.home / "logs"
    folder.mkdir(exist_ok=True)
    file = RotatingFileHandler(folder / "bridge.log", "a", 2 * 1024**2, 2, "utf-8")
    logging.raiseExceptions = False  # On a full disk, each line would bring a traceback.
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[logging.StreamHandler(), file],
    )
    logging.getLogger("bridge").setLevel(logging.INFO)
