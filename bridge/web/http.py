"""Reading a request's body, and writing a stream or an error."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from sse_starlette import EventSourceResponse, JSONServerSentEvent, ServerSentEvent
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import BridgeError, InputError, NotFoundError, TooLargeError
from bridge.common.phrases import phrased
from bridge.common.text import replace_surrogates

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY_BYTES = 1024**2
LINE_END = "\n"
"""In event streams. sse-starlette's default is CRLF."""
PING_SECONDS = 15
_TOO_DEEP = "The body is nested too deeply."
_STATUSES = [(NotFoundError, 404), (TooLargeError, 413), (InputError, 400)]


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    too_large = phrased(TooLargeError, "body_large", most=limit)
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect as error:
        raise InputError("The connection closed before the body had arrived.") from error
    return bytes(body)


def decode_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError as error:
        raise InputError(_TOO_DEEP) from error
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}") from error


def validate(data: Any, model: type[Model]) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"Bad request: {describe_invalid(error)}") from error


def parse_json(body: bytes, model: type[Model]) -> Model:
    """A lone surrogate is refused in a field with a constraint, and replaced in any other."""
    data = decode_json(body)
    validate(data, model)
    try:
        return validate(replace_surrogates(data), model)
    except RecursionError as error:
        raise InputError(_TOO_DEEP) from error


async def read_json(request: Request, model: type[Model], limit: int = MAX_BODY_BYTES) -> Model:
    return parse_json(await read_body(request, limit), model)


def error_json(status: int, body: dict[str, Any]) -> Response:
    """An error may quote input that was refused before it was cleaned."""
    challenge = {"www-authenticate": "Bearer"} if status == 401 else None
    return JSONResponse(replace_surrogates(body), status, challenge)


def error_response(status: int, message: str, advice: str = "") -> Response:
    return error_json(status, {"error": message} | ({"advice": advice} if advice else {}))


def status_of(error: BridgeError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 503)


def json_event(data: Any, name: str | None = None) -> ServerSentEvent:
    return JSONServerSentEvent(data, event=name, sep=LINE_END)


def event_stream(events: AsyncGenerator[ServerSentEvent, None]) -> EventSourceResponse:
    """The generator is closed as soon as the client disconnects."""
    return EventSourceResponse(events, sep=LINE_END)


class ReplyStream(StreamingResponse):
    """`event_stream` for a reply, which ends by itself when the bridge stops.

    It starts one task where sse-starlette starts four, and so saves a sixth of a turn's CPU time.
    """

    media_type = "text/event-stream"

    def __init__(self, events: AsyncGenerator[ServerSentEvent, None]) -> None:
        headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
        super().__init__((event.encode() async for event in events), headers=headers)
        self._events = events

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._events), asyncio.timeout(None) as deadline:
                watching = asyncio.create_task(self._watch_client(receive, send, deadline))
                try:
                    await self.stream_response(send)
                finally:
                    watching.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise

    async def _watch_client(self, receive: Receive, send: Send, deadline: asyncio.Timeout) -> None:
        """Ends the reply when the client leaves. Pings keep a proxy from closing a silent one."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(PING_SECONDS):
                    await self.listen_for_disconnect(receive)
                return deadline.reschedule(0)
            await send({"type": "http.response.body", "body": b": ping\n\n", "more_body": True})
