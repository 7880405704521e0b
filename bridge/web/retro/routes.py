"""`/retro`: the character for Internet Explorer 5 and Netscape. Off until it has a password."""

import asyncio
import hashlib
import secrets
from collections import deque
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, ConfigError, NotFoundError
from bridge.common.keys import Keys, same_secret
from bridge.common.phrases import phrased
from bridge.reports.failures import for_owner
from bridge.speech import EMOTIONS
from bridge.storage.database import Database
from bridge.web.auth import Sessions
from bridge.web.http import read_body, status_of
from bridge.web.retro.log import RetroLog
from bridge.web.retro.page import page, read_form
from bridge.web.services import Services

COOKIE = "bridge_retro"
SESSION_SECONDS = 24 * 3600
MAX_FAILURES = 10
LOCKOUT_SECONDS = 600
MAX_FORM_BYTES = 256 * 1024


class RetroAuth:
    def __init__(self, keys: Keys, clock: Clock, db: Database, password: str) -> None:
        self._clock = clock
        self._password = password
        keys = Keys(f"{keys.owner} {password}")  # A new password ends every session.
        self._sessions = Sessions("retro", keys, db, clock)
        self._failed_at: deque[float] = deque(maxlen=MAX_FAILURES)

    @property
    def locked_out(self) -> bool:
        """For everyone, since on a home network anyone can take another address."""
        recent = [at for at in self._failed_at if abs(self._clock.time() - at) < LOCKOUT_SECONDS]
        return len(recent) == MAX_FAILURES

    def sign_in(self, password: str) -> str | None:
        if same_secret(password, self._password):
            return self._sessions.start(SESSION_SECONDS)
        self._failed_at.append(self._clock.time())
        return None

    def is_signed_in(self, request: Request) -> bool:
        return self._sessions.is_valid(request.cookies.get(COOKIE, ""))

    async def sign_out(self, request: Request) -> None:
        await self._sessions.revoke(request.cookies[COOKIE])

    def csrf_token(self, ticket: str) -> str:
        """Goes into our own forms. Another site cannot work it out without the cookie."""
        return hashlib.sha256(ticket.encode()).hexdigest()[:32]


def routes(services: Services) -> list[BaseRoute]:
    if services.settings.retro.password is None:
        return [Route("/retro", _disabled, methods=["GET", "POST"])]
    password = services.settings.retro.password.get_secret_value()
    if same_secret(password, services.keys.owner):
        raise ConfigError("retro.password must not be the token: it is sent unencrypted.")
    endpoints = _Endpoints(
        services, RetroAuth(services.keys, services.clock, services.db, password)
    )
    return [
        Route("/retro", endpoints.show),
        Route("/retro", endpoints.post, methods=["POST"]),
        Route("/retro/face/{character}/{emotion}.gif", endpoints.face),
    ]


async def _disabled(request: Request) -> Response:
    raise phrased(NotFoundError, "retro_off")


def _redirect() -> Response:
    return RedirectResponse("/retro", 302)  # Netscape does not know 303.


def _face_gif(folder: Path, emotion: str, position: int) -> bytes:
    from bridge.web.retro.faces import face_gif  # Pillow is too slow to import on the event loop.

    return face_gif(folder, emotion, position)


class _Endpoints:
    def __init__(self, services: Services, auth: RetroAuth) -> None:
        self._settings = services.settings
        self._characters = services.characters
        self._phrases = services.phrases
        self._auth = auth
        self._log = RetroLog(services)

    async def show(self, request: Request) -> Response:
        if not self._auth.is_signed_in(request):
            return page(self._phrases, "login.html")
        await self._log.collect_reports()
        return await self._chat_page(
            request.cookies[COOKIE], watching="watch" in request.query_params
        )

    async def post(self, request: Request) -> Response:
        form: dict[str, str] = {}
        signed_in, ticket = self._auth.is_signed_in(request), request.cookies.get(COOKIE, "")
        try:
            form = read_form(await read_body(request, MAX_FORM_BYTES), self._phrases)
            if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
                return self._login_error(403, "stale")
            if "password" in form:
                return await self._sign_in(form["password"], form.get("text", ""))
            if not signed_in:
                return self._login_error(403, "expired", form.get("text", ""))
            # These browsers send their cookie with any site's form, and no Origin.
            if not same_secret(form.get("stamp", ""), self._auth.csrf_token(ticket)):
                return await self._chat_page(
                    ticket, 403, problem=self._phrases("clients.retro.stale")
                )
            return await self._submit(request, form)
        except BridgeError as error:
            problem = str(for_owner(error, self._phrases))
            if not signed_in:
                return page(self._phrases, "login.html", status_of(error), problem=problem)
            draft = form.get("text", "")
            return await self._chat_page(ticket, status_of(error), problem=problem, draft=draft)

    async def face(self, request: Request) -> Response:
        emotion, characters = request.path_params["emotion"], self._characters
        if not self._auth.is_signed_in(request):
            return self._login_error(403, "expired")
        if emotion not in EMOTIONS:
            raise NotFoundError("There is no such face.")
        character = characters.find(request.path_params["character"])
        folder = self._settings.home / "faces" / character.id
        gif = await asyncio.to_thread(_face_gif, folder, emotion, characters.all.index(character))
        return Response(gif, 200, {"cache-control": "private, max-age=300"}, "image/gif")

    async def _sign_in(self, password: str, draft: str) -> Response:
        """`draft` came with an expired cookie. Any site can send one, so it is only shown."""
        if self._auth.locked_out:
            return self._login_error(429, "too_many", draft, minutes=LOCKOUT_SECONDS // 60)
        if (ticket := self._auth.sign_in(password)) is None:
            return self._login_error(403, "wrong", draft)
        response = await self._chat_page(ticket, draft=draft) if draft else _redirect()
        # No expiry date: an old machine's clock is often years out.
        response.set_cookie(COOKIE, ticket, path="/retro", httponly=True, samesite="strict")
        return response

    async def _submit(self, request: Request, form: dict[str, str]) -> Response:
        response = _redirect()
        if "leave" in form:
            await self._auth.sign_out(request)
            response.set_cookie(COOKIE, "gone", path="/retro", httponly=True, samesite="strict")
        elif text := form.get("text", "").strip():
            await self._log.send(text, form.get("form", ""))
        return response

    def _login_error(self, status: int, key: str, draft: str = "", **fields: object) -> Response:
        problem = self._phrases(f"clients.retro.{key}", **fields)
        return page(self._phrases, "login.html", status, problem=problem, draft=draft)

    async def _chat_page(self, ticket: str, status: int = 200, **fields: Any) -> Response:
        return page(
            self._phrases,
            "chat.html",
            status,
            character=self._characters.active,
            log=await self._log.rows(),
            form_id=secrets.token_hex(4),
            csrf_token=self._auth.csrf_token(ticket),
            seconds=self._settings.retro.refresh_seconds,
            **fields,
        )
