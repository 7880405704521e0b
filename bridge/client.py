"""Calling the running bridge from another process on this machine."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.http import http_client, read_sse
from bridge.common.keys import Keys
from bridge.common.phrases import phrased
from bridge.settings import Settings
from bridge.settings.address import find_bridge

LINK_SECONDS = 3600


def console_link(settings: Settings, url: str) -> str:
    """Signs a browser in to the console."""
    ticket = Keys(settings.token.get_secret_value()).issue("link", time.time() + LINK_SECONDS)
    return f"{url}/login#{ticket}"


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[httpx.AsyncClient]:
    """A client that raises BridgeError for an error status, and UnavailableError for no answer."""
    url = await asyncio.to_thread(find_bridge, settings)
    try:
        async with http_client(
            base_url=url,
            headers={"authorization": f"Bearer {settings.token.get_secret_value()}"},
            timeout=httpx.Timeout(settings.turn_seconds + 10, connect=2),
            event_hooks={"response": [_raise_for_error]},
        ) as client:
            yield client
    except httpx.TransportError as error:
        cause = type(error).__name__
        raise phrased(UnavailableError, "bridge.no_answer", url=url, cause=cause) from error


async def read_events(response: httpx.Response) -> AsyncIterator[tuple[str, Any]]:
    """The name and data of each event in one of the bridge's own streams."""
    async for events in read_sse(response):
        for event in events:
            yield event.name, json.loads(event.data)


async def _raise_for_error(response: httpx.Response) -> None:
    if response.is_error:
        await response.aread()
        is_json = response.headers.get("content-type") == "application/json"
        body = response.json() if is_json else {}
        error = body.get("error", f"HTTP {response.status_code}")
        message = error["message"] if isinstance(error, dict) else error  # OpenAI's shape, on /v1.
        raise BridgeError(message, body.get("advice", ""))
