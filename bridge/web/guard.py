"""Who may call which route (trust rule 8)."""

import re
import socket

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.core import Core
from bridge.keys import same_secret
from bridge.web.http import refusal

COOKIE = "bridge_session"
LOOPBACK_ORIGIN = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"

# A name can be pointed at this machine by whoever owns it. An address cannot.
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]")
_PORT = re.compile(r":\d+\Z")
# /login and /retro ask for a secret of their own.
_OPEN = re.compile(r"/health|/login|/static/.*|/retro(/.*)?")


class Guard:
    def __init__(self, app: ASGIApp, core: Core) -> None:
        self._app = app
        self._core = core
        machine = socket.gethostname()
        names = ["localhost", machine, f"{machine}.local", core.settings.host]
        self._names = {name.lower() for name in [*names, *core.settings.allowed_hosts]}
        self._scoped = {"/mcp": core.keys.scoped("mcp"), "/api/alerts": core.keys.scoped("alerts")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = scope["type"] == "http" and self._refusal(HTTPConnection(scope))
        await (refused or self._app)(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name = _PORT.sub("", host)
        if name and name not in self._names and not _ADDRESS.fullmatch(name):
            return refusal(403, "Unknown Host header.", "Add the name to allowed_hosts.")
        own_origin = origin is None or origin.lower().partition("://")[2] == host
        if origin and not own_origin and not self._welcome(origin):
            return refusal(403, "Foreign origin.", "Add it to allowed_origins.")
        path = request.scope["path"]
        if _OPEN.fullmatch(path) or self._has_token(request, path):
            return None
        if self._has_cookie(request):
            # A cookie ignores ports, so the browser sends it from any page on this host.
            if own_origin and request.headers.get("sec-fetch-site") != "same-site":
                return None
            return refusal(403, "The console's cookie is good only on the console's own pages.")
        return refusal(401, "The token is missing or wrong.", "Send Authorization: Bearer <token>.")

    def _welcome(self, origin: str) -> bool:
        listed = self._core.settings.allowed_origins
        return origin in listed or bool(re.fullmatch(LOOPBACK_ORIGIN, origin))

    def _has_token(self, request: HTTPConnection, path: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        valid = filter(None, [self._core.keys.owner, self._scoped.get(path.rstrip("/"))])
        return scheme.lower() == "bearer" and any(same_secret(given.strip(), v) for v in valid)

    def _has_cookie(self, request: HTTPConnection) -> bool:
        cookie = request.cookies.get(COOKIE, "")
        return self._core.keys.accepts("cookie", cookie, self._core.clock.time())
