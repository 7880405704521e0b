"""`/health` and `/api/status`."""

from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.web.services import Services


def routes(services: Services) -> list[BaseRoute]:
    started = {"version": version("avatar-bridge"), "started_at": services.clock.time()}

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def status(request: Request) -> Response:
        problem = services.memory.problem
        return JSONResponse(
            {
                **started,
                "character": services.characters.active.id,
                "lanes": services.coordinator.status(),
                "hosts": services.ops.status(),
                "memory": services.memory.state,
                "memory_problem": problem and services.phrases.explain(problem),
                "listening": services.delivery.has_listeners,
            }
        )

    return [Route("/health", health), Route("/api/status", status)]
