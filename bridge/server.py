"""The bridge as a process: one per home, on its port, until it is told to stop."""

import asyncio
import gc
import logging
import os
import signal
import socket
import stat
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from logging.handlers import RotatingFileHandler

import uvicorn
from filelock import FileLock, Timeout

from bridge.app import open_bridge
from bridge.avatar.processes import GLANCE_SECONDS, Record
from bridge.avatar.service import Notifier
from bridge.clock import Clock
from bridge.errors import ConfigError
from bridge.keys import Keys
from bridge.settings import Settings
from bridge.web.services import Services
from bridge.web.site import build_site

LINK_SECONDS = 3600
STOP_SIGNALS = {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}
"""No system has them all. SIGHUP stays ignored under `nohup`."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to `serve`: uvicorn would raise the signal again before the bridge has closed."""
        yield


@asynccontextmanager
async def serving(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Services]:
    """A running bridge. With port 0, the settings of the services say which port it took."""
    with _only_bridge_of(settings), closing(_listen(settings)) as listener:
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
            server = _Server(config)
            running = asyncio.create_task(server.serve([listener]))
            try:
                yield services
            finally:
                services.core.outbox.dismiss_listeners()
                server.should_exit = True
                await running


def serve(settings: Settings, clock: Clock | None = None) -> None:
    _start_logging(settings)
    loop_factory = uvicorn.Config("", log_config=None).get_loop_factory()
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(_serve(settings, clock))


def console_link(settings: Settings, url: str) -> str:
    """Signs a browser in to the console."""
    ticket = Keys(settings.token.get_secret_value()).issue("link", time.time() + LINK_SECONDS)
    return f"{url}/login#{ticket}"


async def _serve(settings: Settings, clock: Clock | None) -> None:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for name in signal.Signals.__members__.keys() & STOP_SIGNALS:
        if signal.getsignal(number := signal.Signals[name]) != signal.SIG_IGN or name != "SIGHUP":
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    systemd, record = Notifier(), Record(settings.home, "serve")
    async with serving(settings, clock) as services:
        # What start-up made lives for ever, and walking it again and again would stall replies.
        gc.freeze()
        gc.set_threshold(20_000)
        with record.of_this_process():
            print(_greeting(services.core.settings), flush=True)
            systemd.send("READY=1")
            while not (stop.is_set() or record.asked_to_stop):
                systemd.still_alive()  # From the event loop, so that a blocked one is noticed.
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), GLANCE_SECONDS)
            systemd.send("STOPPING=1")


def _greeting(settings: Settings) -> str:
    """A file or the journal would keep the link, and others may read those."""
    if sys.stdout and (sys.stdout.isatty() or stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)):
        return f"avatar-bridge is running. Open {console_link(settings, settings.url)}"
    return f"avatar-bridge is running at {settings.url}. `avatar-bridge console` signs you in."


@contextmanager
def _only_bridge_of(settings: Settings) -> Iterator[None]:
    try:
        lock = FileLock(settings.home / "bridge.lock").acquire(blocking=False)
    except Timeout as error:
        raise ConfigError(
            f"Another bridge is already running on {settings.home}.",
            "Stop it with `avatar-bridge stop`, or set BRIDGE_HOME to another folder.",
        ) from error
    with lock:
        yield


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=512)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.",
            "Set another `host` or `port` in config.toml.",
        ) from error
    # Connections inherit it. Without it a streamed reply waits 40 ms for each acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _start_logging(settings: Settings) -> None:
    folder = settings.home / "logs"
    folder.mkdir(exist_ok=True)
    file = RotatingFileHandler(folder / "bridge.log", "a", 2 * 1024**2, 2, "utf-8")
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[logging.StreamHandler(), file],
    )
    logging.getLogger("bridge").setLevel(logging.INFO)
