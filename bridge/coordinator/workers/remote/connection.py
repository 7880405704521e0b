"""The connection to NATS, made again whenever it is lost."""

import asyncio
import logging
import secrets
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import nats.errors
from nats.aio.client import Client, RawCredentials

from bridge.common.errors import ConfigError
from bridge.common.phrases import phrased
from bridge.settings.lanes import NatsSettings

RETRY_SECONDS = 0.25
REFUSED_RETRY_SECONDS = 5
PING_SECONDS = 3

log = logging.getLogger(__name__)


class NatsConnection:
    """nats-py's own reconnection would send old tasks late, and stops at a refused login."""

    def __init__(self, settings: NatsSettings) -> None:
        assert settings.url
        url = urlsplit(settings.url.get_secret_value())
        self._scheme = url.scheme
        self._login = _login(settings, url)
        self._tls = _tls(settings)
        self._last_client_error = ""
        self.server = url.netloc.rpartition("@")[2]
        """Host and port, without credentials."""
        self.process = secrets.token_hex(8)
        self.client = Client()
        self.error = "still connecting"
        """Empty while connected."""
        self.refused = False
        """The trouble is with credentials or certificates, so waiting will not mend it."""
        self.attempted = asyncio.Event()

    async def maintain(self, use: Callable[[Client], Awaitable[None]]) -> None:
        """Runs `use` on each new connection, and cancels it when that ends."""
        while True:
            self.client, self._last_client_error = Client(), ""
            try:
                await self._connect()
                log.info("Connected to NATS at %s", self.server)
                self.error, self.refused = "", False
                self.attempted.set()
                await self._while_connected(use)
            except Exception as error:  # noqa: BLE001 - reported, and tried again
                self._record_failure(error)
            finally:
                with suppress(OSError):
                    await self.client.close()
            self.attempted.set()
            await asyncio.sleep(REFUSED_RETRY_SECONDS if self.refused else RETRY_SECONDS)

    async def _while_connected(self, use: Callable[[Client], Awaitable[None]]) -> None:
        using = asyncio.ensure_future(use(self.client))
        try:
            while self.client.is_connected and not using.done():
                await asyncio.wait([using], timeout=RETRY_SECONDS)
            raise (using.done() and using.exception()) or ConnectionError("connection lost")
        finally:
            using.cancel()
            await asyncio.wait([using])

    async def _connect(self) -> None:
        await self.client.connect(
            f"{self._scheme}://{self.server}",
            name="avatar-bridge",
            **self._login,
            tls=self._tls,
            error_cb=self._on_client_error,
            allow_reconnect=False,
            # Even then it repeats a first attempt 60 times, and takes 0 to mean "for ever".
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            ping_interval=PING_SECONDS,
            pending_size=0,  # Otherwise a busy `publish` waits, and swallows a cancellation.
        )

    async def _on_client_error(self, error: Exception) -> None:
        repeated, self._last_client_error = (
            self._last_client_error == _describe(error),
            _describe(error),
        )
        if "permissions violation" in self._last_client_error.lower() and not repeated:
            log.warning("NATS at %s: %s", self.server, self._last_client_error)

    def _record_failure(self, error: Exception) -> None:
        unreachable = isinstance(error, nats.errors.NoServersError)
        trouble = self._last_client_error if unreachable else _describe(error)
        self.refused = (
            isinstance(error, ssl.SSLError | nats.errors.SecureConnWantedError)
            or "authorization" in trouble.lower()
        )
        if trouble != self.error:
            log.warning("No connection to NATS at %s (%s)", self.server, trouble)
        self.error = trouble


def _describe(error: Exception) -> str:
    return str(error).removeprefix("nats: ").strip("'") or type(error).__name__


def _login(settings: NatsSettings, url: SplitResult) -> dict[str, Any]:
    """nats-py itself would keep the CR of a CRLF in a file, and `%40` in an address."""
    if file := settings.credentials_file:
        return {"user_credentials": RawCredentials(file.read_text(encoding="utf-8-sig"))}
    if settings.password:
        return {"user": settings.user, "password": settings.password.get_secret_value()}
    if settings.token:
        return {"token": settings.token.get_secret_value()}
    if url.password:
        return {"user": unquote(url.username or ""), "password": unquote(url.password)}
    return {"token": unquote(url.username)} if url.username else {}


def _tls(settings: NatsSettings) -> ssl.SSLContext | None:
    """With a context, or a `tls://` address, nats-py refuses a server that offers no TLS."""
    if not (settings.ca_file or settings.cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:  # The empty password keeps OpenSSL from asking at the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise phrased(ConfigError, "worker.certificates", cause=error) from error
    return context
