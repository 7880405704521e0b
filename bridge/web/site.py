"""All the routes behind authentication, as one ASGI application."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response

from bridge.common.errors import BridgeError
from bridge.reports.failures import for_owner
from bridge.web import (
    audio,
    characters,
    chat,
    conversation,
    events,
    mcp,
    memories,
    servers,
    status,
    tasks,
)
from bridge.web.auth import LOOPBACK_ORIGIN, AuthMiddleware, error_for
from bridge.web.console import routes as console
from bridge.web.http import error_response, status_of
from bridge.web.openai import routes as openai
from bridge.web.retro import routes as retro
from bridge.web.services import Services

# Routes are tried in order, so the busiest come first.
_MODULES = (
    chat,
    openai,
    events,
    conversation,
    status,
    tasks,
    characters,
    memories,
    mcp,
    servers,
    audio,
    retro,
    console,
)


def build_site(services: Services) -> Starlette:
    async def handle_error(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return error_response(error.status_code, error.detail)
        assert isinstance(error, BridgeError)
        worded = for_owner(error, services.phrases)
        return error_for(request, status_of(error), str(worded), worded.advice)

    cors = Middleware(
        CORSMiddleware,
        allow_origins=services.settings.allowed_origins,
        allow_origin_regex=LOOPBACK_ORIGIN,
        allow_methods=["*"],
        allow_headers=["*"],
    )
    auth = Middleware(AuthMiddleware, services.settings, services.keys, services.clock, services.db)
    return Starlette(
        routes=[route for module in _MODULES for route in module.routes(services)],
        middleware=[cors, auth],
        exception_handlers={BridgeError: handle_error, HTTPException: handle_error},
    )
