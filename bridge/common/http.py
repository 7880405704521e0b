"""Every HTTP client in the package is made here, so that they share one proxy and TLS policy.

Proxy variables apply only to `https` addresses outside the owner's network. A certificate is
trusted if httpx's own roots (or `SSL_CERT_FILE`) or the system's roots vouch for it.
"""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx

from bridge.common.errors import TooLargeError

MAX_EVENT_BYTES = 4_000_000
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=120)


def http_client(**options: Any) -> httpx.AsyncClient:
    """`options` are those of `httpx.AsyncClient`."""
    return httpx.AsyncClient(transport=PerOriginTransport(), **options)


def blocking_http_client(url: str, **options: Any) -> httpx.Client:
    """For a command with no event loop. `url` decides whether the client uses a proxy."""
    return httpx.Client(
        transport=httpx.HTTPTransport(**transport_options(httpx.URL(url))), **options
    )


class PerOriginTransport(httpx.AsyncBaseTransport):
    """Applies the policy to each origin, since httpx's `mounts` cannot match an address range."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str, str], httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.host
        if origin not in self._transports:
            route = await asyncio.to_thread(transport_options, request.url)
            self._transports.setdefault(origin, httpx.AsyncHTTPTransport(limits=_LIMITS, **route))
        return await self._transports[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def transport_options(url: httpx.URL) -> dict[str, Any]:
    """Transport options for `url`. It blocks, to read certificates and the system's settings."""
    if url.scheme != "https":
        return {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}  # No roots: it trusts nobody.
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return {"verify": context, "proxy": _proxy_for(url.host)}


def _proxy_for(host: str) -> str | None:
    proxies = getproxies()
    proxy = proxies.get("https") or proxies.get("all")
    if not proxy or _is_private(host) or proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".home.arpa"))


async def read_lines(response: httpx.Response) -> AsyncIterator[list[bytes]]:
    """The whole lines of each network read."""
    partial_line = b""
    async for chunk in response.aiter_bytes():
        # Bytes are split, because httpx's line reader also splits at U+2028, which JSON may hold.
        *lines, partial_line = (partial_line + chunk).split(b"\n")
        if len(partial_line) > MAX_EVENT_BYTES:
            raise TooLargeError(f"A streamed event is longer than {MAX_EVENT_BYTES} bytes.")
        yield lines


class SseEvent(NamedTuple):
    name: str
    data: bytes


async def read_sse(response: httpx.Response) -> AsyncIterator[list[SseEvent]]:
    """The server-sent events of each network read. Every `data` line is one event.

    Batching them saves a fifth of a turn's CPU time in `bench.peers`.
    httpx-sse does not fit: it has no size limit, and drops the `error` field of llama.cpp.
    """
    name = "message"
    async for lines in read_lines(response):
        events = []
        for line in lines:
            field, _, value = line.partition(b":")
            if field == b"event":
                name = value.strip().decode(errors="replace")
            elif field in (b"data", b"error"):
                events.append(SseEvent("error" if field == b"error" else name, value.strip()))
                name = "message"
        if events:
            yield events


def network_failure(error: httpx.HTTPError) -> tuple[str, str]:
    """Its kind, as named in `errors.network`, and what TLS or a proxy gave as the reason."""
    if isinstance(error, httpx.ProxyError):
        return "unreachable", str(error)
    if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return "cut", ""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, socket.gaierror):
            return "name", ""
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "certificate", cause.verify_message
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLWantReadError):
            return "tls", cause.reason or ""
        cause = cause.__cause__ or cause.__context__
    return "unreachable", ""
