"""The data of each page. Changes go through the same routes as for any other client."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from bridge.ops.plans.wording import describe_event
from bridge.speech.cues import EMOTIONS
from bridge.web.console.charts import Chart, bars, chart
from bridge.web.console.render import Renderer
from bridge.web.console.setup import SetupPage
from bridge.web.services import Services

T = TypeVar("T")

PAGE_SIZE = 30
MAX_QUERY_CHARS = 500
MAX_TURNS = 10
MAX_INVESTIGATIONS = 5
MAX_COUNCILS = 3
CHART_SECONDS = 24 * 3600
# Each charted probe, and the value at which a host is full: percent, and load per core.
CHARTS = {"disk": 100, "load": 1}


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int = 1
    more: bool = False


def paged(request: Request, read: Callable[[int, int], Sequence[T]]) -> Paged[T]:
    """The page that `?page=` names, or the nearest one. `read` takes an offset and a limit."""
    asked = request.query_params.get("page", "").strip()
    number = max(int(asked[:9]), 1) if asked.isdecimal() else 1
    if not (items := read((number - 1) * PAGE_SIZE, PAGE_SIZE + 1)) and number > 1:
        number = bisect_left(range(number), True, 1, key=lambda n: not read(n * PAGE_SIZE, 1))
        items = read((number - 1) * PAGE_SIZE, PAGE_SIZE + 1)
    return Paged(items[:PAGE_SIZE], number, len(items) > PAGE_SIZE)


class Pages:
    def __init__(self, services: Services, renderer: Renderer) -> None:
        self._services = services
        self._renderer = renderer
        self.setup_page = SetupPage(services)

    async def talk(self, request: Request) -> Response:
        running, councils = (
            self._services.ops.investigations(),
            self._services.council.in_progress(),
        )
        return await self._page("talk", "/", investigations=running, councils=councils)

    async def plans(self, request: Request) -> Response:
        await self._services.ops.approval.refuse_beyond_access()
        plans = self._services.ops.plans
        history = paged(request, lambda offset, limit: plans.history(limit, offset))
        say = self._services.phrases
        trails = {
            plan.id: [(event.at, *describe_event(say, event)) for event in plans.trail(plan.id)]
            for plan in history.items
        }
        return await self._page("plans", "/plans", history=history, trails=trails)

    async def memory(self, request: Request) -> Response:
        memory = self._services.memory
        query = request.query_params.get("q", "").strip()[:MAX_QUERY_CHARS]
        if query:
            facts = Paged(await memory.search(query, PAGE_SIZE))
        else:
            facts = paged(request, memory.facts.page)
        shown = {"facts": facts, "total": memory.facts.count(), "used": memory.last_used()}
        return await self._page(
            "memory", "/memory", query=query, profile=memory.last_profile, **shown
        )

    async def diary(self, request: Request) -> Response:
        entries = paged(request, self._services.memory.facts.diary)
        waiting = await self._services.memory.diary_waiting()
        return await self._page("diary", "/memory", entries=entries, waiting=waiting)

    async def reminders(self, request: Request) -> Response:
        reminders = self._services.reminders
        due = paged(request, lambda offset, limit: reminders.pending(most=offset + limit)[offset:])
        return await self._page("reminders", "/memory", reminders=due, when_due=reminders.when)

    async def cancel_reminder(self, request: Request) -> Response:
        await self._services.reminders.cancel(request.path_params["id"])
        return Response(status_code=204)

    async def status(self, request: Request) -> Response:
        services, ops = self._services, self._services.ops
        running = ops.investigations()
        recent = ops.recent_investigations(MAX_INVESTIGATIONS)
        return await self._page(
            "status",
            "/status",
            lanes=services.coordinator.status(),
            memory_state=services.memory.state,
            memory_problem=services.memory.problem,
            skipped_documents=services.memory.documents.skipped(),
            hosts=ops.status(),
            problems=services.problems.open(),
            charts=await asyncio.to_thread(self._charts),
            investigations=running + [each for each in recent if each not in running],
            councils=services.council.sessions()[:MAX_COUNCILS],
            turns=bars([*reversed(services.chat.timelines)])[:MAX_TURNS],
        )

    async def setup(self, request: Request) -> Response:
        return await self._page("setup", "/setup", **self.setup_page.context(request))

    async def check_host(self, request: Request) -> Response:
        host = request.path_params["name"]
        await asyncio.gather(*(self._services.ops.probe(host, probe) for probe in CHARTS))
        return Response(status_code=204)

    def _charts(self) -> dict[tuple[str, str], Chart | None]:
        ops, since = self._services.ops, self._services.clock.time() - CHART_SECONDS
        return {
            (host.name, probe): chart(ops.samples(host.name, probe, since), full)
            for host in ops.hosts.all()
            for probe, full in CHARTS.items()
        }

    async def _page(self, name: str, section: str, **context: object) -> Response:
        has_model = self._services.coordinator.is_set_up()
        frame = {"section": section, "emotions": EMOTIONS, "has_model": has_model}
        pending = self._services.ops.plans.pending()
        return await self._renderer.page(name, pending=pending, **frame, **context)


def routes(services: Services, renderer: Renderer) -> list[BaseRoute]:
    pages = Pages(services, renderer)
    return [
        Route("/", pages.talk),
        Route("/plans", pages.plans),
        Route("/status", pages.status),
        Route("/hosts/{name}/check", pages.check_host, methods=["POST"]),
        Route("/setup", pages.setup),
        *pages.setup_page.routes(),
        Route("/memory", pages.memory),
        Route("/diary", pages.diary),
        Route("/reminders", pages.reminders),
        Route("/reminders/{id:int}", pages.cancel_reminder, methods=["DELETE"]),
    ]
