"""Who may call which route (trust rule 8)."""

import re
import socket
import sqlite3

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from bridge.common.clock import Clock
from bridge.common.keys import Keys, TicketKind, expiry_of, same_secret
from bridge.common.phrases import Phrases
from bridge.settings import Settings
from bridge.storage.database import Database
from bridge.web import http
from bridge.web.openai import shapes

MAX_PATH_CHARS = 1_000
LOOPBACK_ORIGIN = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"

# DNS rebinding needs a name, so an IP address in the Host header is always accepted.
_ADDRESS = re.compile(r"\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]")
_PORT = re.compile(r":\d+\Z")
# /login and /retro ask for a secret of their own.
_PUBLIC_PATHS = re.compile(r"/health|/static/.*|/(login|retro)(/.*)?")


class Sessions:
    """Signed tickets of one kind, each valid until it expires or is revoked."""

    def __init__(self, kind: TicketKind, keys: Keys, db: Database, clock: Clock) -> None:
        self._kind = kind
        self._keys = keys
        self._db = db
        self._clock = clock

    def start(self, seconds: float) -> str:
        return self._keys.issue(self._kind, self._clock.time() + seconds)

    def is_valid(self, ticket: str) -> bool:
        return self._keys.accepts(self._kind, ticket, self._clock.time()) and not self._db.one(
            "SELECT 1 FROM revoked_tickets WHERE ticket = ?", ticket
        )

    async def revoke(self, ticket: str) -> bool:
        """True only for the one call that ended a valid ticket."""
        now = self._clock.time()

        def store(connection: sqlite3.Connection) -> bool:
            connection.execute("DELETE FROM revoked_tickets WHERE expires_at < ?", (now,))
            sql = "INSERT OR IGNORE INTO revoked_tickets VALUES (?, ?)"
            return connection.execute(sql, (ticket, expiry_of(ticket))).rowcount > 0

        return self.is_valid(ticket) and await self._db.transact(store)


def cookie_name(settings: Settings) -> str:
    """With the port in it, so that two bridges on one machine do not sign each other out."""
    return f"bridge_session_{settings.port}"


class AuthMiddleware:
    def __init__(
        self, app: ASGIApp, settings: Settings, keys: Keys, clock: Clock, db: Database
    ) -> None:
        self._app = app
        self._settings = settings
        self._keys = keys
        self._sessions = Sessions("cookie", keys, db, clock)
        machine = socket.gethostname()
        names = ["localhost", machine, f"{machine}.local", settings.host]
        self._names = {name.lower() for name in [*names, *settings.allowed_hosts]}
        self._scoped = {"/mcp": keys.scoped("mcp"), "/api/alerts": keys.scoped("alerts")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            request = HTTPConnection(scope)
            if len(scope["path"]) > MAX_PATH_CHARS:  # The router's int() raises on a huge number.
                app = error_for(
                    request, 414, f"The path is longer than {MAX_PATH_CHARS:,} characters."
                )
            elif refused := self._check_host_and_origin(request):
                app = refused
            elif refused := self._check_credentials(request):
                if scope["method"] == "GET" and "text/html" in request.headers.get("accept", ""):
                    scope = {**scope, "path": "/login", "refused_with": refused.status_code}
                else:
                    app = refused
        await app(scope, receive, send)

    def _check_host_and_origin(self, request: HTTPConnection) -> Response | None:
        name = _PORT.sub("", request.headers.get("host", "").lower())
        if name and name not in self._names and not _ADDRESS.fullmatch(name):
            return self._forbid(request, "unknown_host")
        if not _has_own_origin(request) and not self._is_allowed_origin(request.headers["origin"]):
            return self._forbid(request, "foreign_origin")
        return None

    def _forbid(self, request: HTTPConnection, key: str) -> Response:
        say = Phrases(self._settings.language)
        return error_for(request, 403, say(f"errors.{key}"), say(f"errors.advice.{key}"))

    def _check_credentials(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        if _PUBLIC_PATHS.fullmatch(path) or self._has_token(request, path):
            return None
        if not self._has_cookie(request):
            advice = "Send Authorization: Bearer <token>."
            return error_for(request, 401, "The token is missing or wrong.", advice)
        # A cookie ignores ports, so the browser sends it from any page on this host.
        fetch_site = request.headers.get("sec-fetch-site", "none")
        if _has_own_origin(request) and fetch_site in ("same-origin", "none"):
            return None
        return error_for(
            request, 403, "The console's cookie is good only on the console's own pages."
        )

    def _is_allowed_origin(self, origin: str) -> bool:
        listed = self._settings.allowed_origins
        return origin in listed or bool(re.fullmatch(LOOPBACK_ORIGIN, origin))

    def _has_token(self, request: HTTPConnection, path: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        valid = filter(None, [self._keys.owner, self._scoped.get(path.rstrip("/"))])
        return scheme.lower() == "bearer" and any(same_secret(given.strip(), v) for v in valid)

    def _has_cookie(self, request: HTTPConnection) -> bool:
        cookie = request.cookies.get(cookie_name(self._settings), "")
        return self._sessions.is_valid(cookie)


def _has_own_origin(request: HTTPConnection) -> bool:
    origin, host = request.headers.get("origin"), request.headers.get("host", "")
    return origin is None or origin.lower().partition("://")[2] == host.lower()


def error_for(request: HTTPConnection, status: int, message: str, advice: str = "") -> Response:
    """OpenAI clients show an error only if it has the shape that they know."""
    if request.scope["path"].startswith("/v1/"):
        return shapes.error_response(status, message, advice)
    return http.error_response(status, message, advice)
