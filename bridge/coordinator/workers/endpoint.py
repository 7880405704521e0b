"""One HTTP server that a worker talks to."""

import json
import logging
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache
from typing import Any

import httpx

from bridge.common.errors import TooLargeError
from bridge.common.http import PerOriginTransport, network_failure, read_lines, read_sse
from bridge.common.text import replace_surrogates
from bridge.coordinator.workers.base import WorkerError

log = logging.getLogger(__name__)

Json = dict[str, Any]

MAX_BODY_BYTES = 4_000_000
_TIMEOUT = httpx.Timeout(None, connect=5)  # The Coordinator decides how long silence may last.
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD]")
_parsed_url = lru_cache(httpx.URL)  # Parsing is 5% of the function calls before the first text.


class ApiError(Exception):
    """An error status, or an error in the middle of a stream."""

    def __init__(self, status: int, error: Json, retry_after: str = "") -> None:
        super().__init__(f"HTTP {status}: {error.get('message', '')}")
        self.status = status
        self.error = error
        self.retry_in = float(retry_after) if retry_after.isdecimal() else None


class Endpoint:
    """Uses one transport per concurrent request, since httpcore's pool slows down as it grows.

    With 50 clients in `bench.peers`, that saves a quarter of a turn's CPU time. One shared client
    reaches only 1.35 times aiavatar's throughput. There is no `AsyncClient` around it, since
    a model server needs no cookies, and it adds 26 µs to the 1 ms before the first text.
    """

    def __init__(self, url: str, headers: Mapping[str, str] | None = None, key: str = "") -> None:
        self._url = url
        self._key = key
        self._headers = {"user-agent": "avatar-bridge", **(headers or {})}
        self.native_callers: set[str] = set()
        """The models that have made a tool call through this API."""
        self._idle: list[PerOriginTransport] = []

    async def events(self, path: str, body: Json) -> AsyncGenerator[list[Json], None]:
        """Posts `body`, and yields the server-sent events in batches, as they arrive."""
        request = self._request("POST", path, json=body)
        async with self._stream(request) as response:
            async for events in read_sse(response):
                batch = []
                for name, data in events:
                    if name == "error":
                        raise self._api_error(data)
                    if data not in (b"", b"[DONE]"):
                        batch.append(self._parse(data))
                if batch:
                    yield batch

    async def json_lines(self, path: str, body: Json) -> AsyncGenerator[list[Json], None]:
        """Like `events`, for a stream with one JSON object on each line."""
        request = self._request("POST", path, json=body)
        async with self._stream(request) as response:
            async for lines in read_lines(response):
                if batch := [self._parse(line) for line in lines if line.strip()]:
                    yield batch

    async def get(self, path: str, query: Mapping[str, str]) -> Json:
        return await self._json("GET", path, params=query)

    async def post(self, path: str, body: Json) -> Json:
        return await self._json("POST", path, json=body)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _request(self, method: str, path: str, **content: Any) -> httpx.Request:
        url, extensions = _parsed_url(self._url + path), {"timeout": _TIMEOUT.as_dict()}
        return httpx.Request(method, url, headers=self._headers, extensions=extensions, **content)

    async def _json(self, method: str, path: str, **content: Any) -> Json:
        request = self._request(method, path, **content)
        async with self._stream(request) as response:
            return self._parse(await _read_body(response))

    @asynccontextmanager
    async def _stream(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        reused = bool(self._idle)
        transport = self._idle.pop() if reused else PerOriginTransport()
        try:
            async with aclosing(await _send(transport, request, reused)) as response:
                if not response.is_success:
                    error = self._error_details(await _read_body(response))
                    retry_after = response.headers.get("retry-after", "")
                    raise ApiError(response.status_code, error, retry_after)
                yield response
        except TooLargeError as error:
            raise WorkerError("endless") from error
        except httpx.RequestError as error:
            log.info("%s: %r", self._url, error)
            kind, why = network_failure(error)
            detail = f"{self._url} {why}".rstrip()
            raise WorkerError("cut" if kind == "cut" else "unreachable", detail) from error
        finally:
            self._idle.append(transport)

    def _parse(self, data: bytes) -> Json:
        event = _json_object(data)
        if event is None:
            raise WorkerError("down", f"{self._url} answered with something that is not JSON")
        if event.get("error"):
            raise self._api_error(data)
        return event

    def _api_error(self, data: bytes) -> ApiError:
        error = self._error_details(data)
        return ApiError(code if isinstance(code := error.get("code"), int) else 500, error)

    def _error_details(self, body: bytes) -> Json:
        if self._key:  # Some servers quote the key that they refuse.
            body = body.replace(self._key.encode(), b"***")
        found = _json_object(body) or {"message": body.decode(errors="replace")}
        error = found.get("error", found)
        return error if isinstance(error, dict) else {"message": error}


async def _send(
    transport: PerOriginTransport, request: httpx.Request, reused: bool
) -> httpx.Response:
    try:
        return await transport.handle_async_request(request)
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
        if not reused:
            raise
        # A server may close a keep-alive connection just as it is reused.
        return await transport.handle_async_request(request)


async def _read_body(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise WorkerError("endless")
    return bytes(body)


def _json_object(data: bytes) -> Json | None:
    try:
        value = json.loads(data.decode(errors="replace"))
        if _SURROGATE_ESCAPE.search(data):  # Walking an event takes 3.5 µs, for every word.
            value = replace_surrogates(value)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
