"""`GET /events`: reports and character changes, for an open window."""

from collections.abc import AsyncGenerator

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.errors import NotFoundError
from bridge.outbox import Report, Signal
from bridge.web.http import event_stream, frame
from bridge.web.services import Services


def routes(services: Services) -> list[BaseRoute]:
    outbox, characters = services.core.outbox, services.core.characters

    async def frames(standby: bool) -> AsyncGenerator[bytes, None]:
        with outbox.listen(standby=standby) as listener:
            yield b": listening\n\n"
            while (news := await listener.inbox.get()) is not Signal.CLOSING:
                if isinstance(news, Report):
                    data = {"id": news.id, "text": news.text, "character": characters.active.id}
                    yield frame(data, "report")
                else:
                    yield frame(await services.voices.describe(characters.active), "character")

    async def events(request: Request) -> Response:
        return event_stream(frames(standby="standby" in request.query_params))

    async def acknowledge(request: Request) -> Response:
        report_id = request.path_params["id"]
        if not report_id.isdecimal() or len(report_id) > 18:
            raise NotFoundError("There is no such report.")
        return JSONResponse({"first": await outbox.close(int(report_id))})

    return [Route("/events", events), Route("/events/{id}/ack", acknowledge, methods=["POST"])]
