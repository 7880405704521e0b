"""Templates to HTML, and static files. The browser is told to run only our own scripts."""

import asyncio
import mimetypes
from functools import cached_property
from typing import TYPE_CHECKING

from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases, templates
from bridge.desktop.transcription import extra
from bridge.settings.characters import Character, Characters
from bridge.speech import read_wire

if TYPE_CHECKING:
    from jinja2 import Environment


_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types own-pages",
)
SECURITY_HEADERS = {
    "content-security-policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}

# What the scripts recognise a list of sources by.
_CARD_WORDS = {
    "sources": "chat.search.sources",
    "documents": "documents.kb.sources",
    "query": "search.query",
}

# Each look is a hairstyle in face.html and a palette in face.css.
_OWN_LOOKS = {"haruno": "tails", "haruto": "short"}
_OTHER_LOOKS = ("bob", "long", "bun")


# On Windows `mimetypes` reads the registry, where these are often wrong.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Renderer:
    def __init__(self, clock: Clock, phrases: Phrases, characters: Characters) -> None:
        self._clock = clock
        self._phrases = phrases
        self._characters = characters

    async def page(self, name: str, status: int = 200, /, **context: object) -> HTMLResponse:
        characters = self._characters
        context |= {"page": name, "characters": characters.all, "active": characters.active}
        context["looks"] = looks_of(characters.all)
        html = await asyncio.to_thread(
            lambda: self._environment.get_template(f"{name}.html").render(context)
        )
        headers = SECURITY_HEADERS | {"cache-control": "no-store"}
        return HTMLResponse(html, status, headers)

    @cached_property
    def _environment(self) -> "Environment":
        from jinja2 import Environment, PackageLoader, StrictUndefined

        phrases = self._phrases
        wording = templates(phrases.language)
        environment = Environment(
            loader=PackageLoader("bridge.web.console"),
            autoescape=True,
            auto_reload=False,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(when=self._when, wire=read_wire)
        environment.globals.update(
            language=phrases.language,
            zone=self._clock.zone.key,
            can_listen=extra.installed(),
            phrase=phrases,
            known=phrases.known,
            t=lambda key, **fields: phrases(f"console.{key}", **fields),
            script_words={
                key.rpartition(".")[2]: words
                for key, words in wording.items()
                if key.startswith("console.script.")
            }
            | {name: wording[key] for name, key in _CARD_WORDS.items()}
            | {"unready": phrases("setup.unready")},
        )
        return environment

    def _when(self, moment: float) -> str:
        """A local time, with only as much of the date as differs from today's."""
        at, now = self._clock.local(moment), self._clock.now()
        span = "today" if at.date() == now.date() else "year" if at.year == now.year else "ever"
        return self._phrases(f"console.when.{span}", at=at)


def looks_of(characters: list[Character]) -> dict[str, str]:
    """The first five characters all differ, and the two that we ship keep their own faces."""
    ids = [character.id for character in characters]
    unclaimed = [look for owner, look in _OWN_LOOKS.items() if owner not in ids]
    spare = [*_OTHER_LOOKS, *unclaimed]
    others = [each for each in ids if each not in _OWN_LOOKS]
    return _OWN_LOOKS | {each: spare[n % len(spare)] for n, each in enumerate(others)}


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(packages=[("bridge.web.console", "static")])
        for suffix, media_type in _TYPES.items():
            mimetypes.add_type(media_type, suffix)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Revalidated at each load, so that an upgrade never runs with a cached script.
        response.headers.update(SECURITY_HEADERS | {"cache-control": "no-cache"})
        return response
