"""What each page is shown. Changes go through the same routes as for any other client."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from bridge.errors import InputError
from bridge.speech.cues import EMOTIONS
from bridge.web.console.render import Renderer
from bridge.web.services import Services

T = TypeVar("T")

PAGE_SIZE = 30
MAX_QUERY_CHARS = 500


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int = 1
    more: bool = False


def paged(request: Request, read: Callable[[int, int], Sequence[T]]) -> Paged[T]:
    """The page that `?page=` names. `read` takes an offset and a limit."""
    asked = request.query_params.get("page", "1")
    if not (asked.isdecimal() and len(asked) < 10 and (number := int(asked))):
        raise InputError("page must be a whole number, from 1.")
    items = read((number - 1) * PAGE_SIZE, PAGE_SIZE + 1)
    return Paged(items[:PAGE_SIZE], number, len(items) > PAGE_SIZE)


class Pages:
    def __init__(self, services: Services, renderer: Renderer) -> None:
        self._services = services
        self._renderer = renderer
        # The browser keeps one conversation for each home, so a demo's never mixes with it.
        self._store = hashlib.sha256(bytes(services.core.settings.home)).hexdigest()[:12]

    async def talk(self, request: Request) -> Response:
        return await self._page("talk", "/")

    async def memory(self, request: Request) -> Response:
        memory = self._services.memory
        query = request.query_params.get("q", "").strip()[:MAX_QUERY_CHARS]
        if query:
            facts = Paged(await memory.search(query, PAGE_SIZE))
        else:
            facts = paged(request, memory.facts.page)
        shown = {"facts": facts, "total": memory.facts.count(), "used": memory.last_used()}
        return await self._page("memory", "/memory", query=query, **shown)

    async def diary(self, request: Request) -> Response:
        entries = paged(request, self._services.memory.facts.diary)
        return await self._page("diary", "/memory", entries=entries)

    async def reminders(self, request: Request) -> Response:
        reminders = self._services.reminders
        due = paged(request, lambda offset, limit: reminders.pending(most=offset + limit)[offset:])
        return await self._page("reminders", "/memory", reminders=due, when_due=reminders.when)

    async def cancel_reminder(self, request: Request) -> Response:
        await self._services.reminders.cancel(request.path_params["id"])
        return Response(status_code=204)

    async def _page(self, name: str, section: str, **context: object) -> Response:
        frame = {"section": section, "store": self._store, "cues": EMOTIONS, "waiting": 0}
        return await self._renderer.page(name, **frame, **context)


def routes(services: Services, renderer: Renderer) -> list[BaseRoute]:
    pages = Pages(services, renderer)
    return [
        Route("/", pages.talk),
        Route("/memory", pages.memory),
        Route("/diary", pages.diary),
        Route("/reminders", pages.reminders),
        Route("/reminders/{id:int}", pages.cancel_reminder, methods=["DELETE"]),
    ]
