"""The HTTP API that AivisSpeech and VOICEVOX share, and AivisSpeech's for installing a voice."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from bridge.common.errors import InputError, NotFoundError, UnavailableError
from bridge.common.http import http_client
from bridge.common.phrases import Phrases
from bridge.common.text import fold
from bridge.desktop.character_files import named_file
from bridge.settings import Settings

T = TypeVar("T")

TITLES = {"aivis_speech": "AivisSpeech", "voicevox": "VOICEVOX"}
HUB = "https://hub.aivis-project.com/aivm-models/"

LIST_SECONDS = 5
SYNTHESIS_SECONDS = 120  # The first sentence in a voice also loads its model.
INSTALL_SECONDS = 1800  # The engine answers only once it has downloaded the whole model.

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Style:
    """One speaking style of one speaker. The engines' ids identify styles, not speakers."""

    id: int
    speaker: str
    name: str

    def __str__(self) -> str:
        return f"{self.speaker}/{self.name}"


class _ListedStyle(BaseModel):
    id: int
    name: str


class _ListedSpeaker(BaseModel):
    name: str
    styles: list[_ListedStyle]


_SPEAKERS = TypeAdapter(list[_ListedSpeaker])


class Engine:
    def __init__(self, http: httpx.AsyncClient, kind: str, url: str, phrases: Phrases) -> None:
        self.kind = kind
        self.title = TITLES[kind]
        self.url = url
        self._http = http
        self._phrases = phrases

    async def styles(self) -> list[Style]:
        response = await self._call("GET", "/speakers", LIST_SECONDS)
        try:
            speakers = _SPEAKERS.validate_json(response.content)
        except ValidationError as error:
            raise UnavailableError(self._say("not_an_engine"), self._say("set_address")) from error
        return [Style(it.id, each.name, it.name) for each in speakers for it in each.styles]

    async def resolve(self, speaker: str) -> Style:
        return self.pick(speaker, await self.styles())

    def pick(self, speaker: str, styles: Sequence[Style]) -> Style:
        """By id, by `speaker/style`, or by a speaker's name, which means its first style."""
        wanted = _match_key(speaker)
        for style in styles:
            if wanted in (str(style.id), _match_key(str(style))):
                return style
        firsts: dict[str, Style] = {}
        for style in styles:
            firsts.setdefault(_match_key(style.speaker), style)
        if wanted in firsts:
            return firsts[wanted]
        # A name on AivisHub often has a remark after it: "Lux (calm)".
        near = [it for name, it in firsts.items() if re.split(r"[(\[【]", name)[0] == wanted]
        if len(near) == 1:
            return near[0]
        listed = ", ".join(f"{it.speaker} ({it.id})" for it in near or firsts.values()) or "-"
        problem, advice = ("ambiguous", "use_an_id") if near else ("missing", f"get.{self.kind}")
        raise NotFoundError(self._say(problem, speaker=speaker), self._say(advice, voices=listed))

    async def synthesise(self, text: str, style: Style) -> bytes:
        """A WAV file."""
        voice = {"speaker": style.id}
        query = await self._call("POST", "/audio_query", params=voice | {"text": text})
        as_json = {"content-type": "application/json"}
        sound = await self._call(
            "POST", "/synthesis", params=voice, content=query.content, headers=as_json
        )
        return sound.content

    async def install(self, source: str, base: Path | None = None) -> list[Style]:
        """From an .aivmx file, a link or an AivisHub model's UUID. Returns the new styles."""
        before, source = await self.styles(), source.strip()
        request = ("POST", "/aivm_models/install", INSTALL_SECONDS)
        if _UUID.fullmatch(source) or re.match(r"https?://", source):
            await self._call(*request, data={"url": source if "/" in source else HUB + source})
        else:
            try:
                with named_file(source, base or Path()).open("rb") as file:
                    await self._call(*request, files={"file": ("voice.aivmx", file)})
            except (OSError, ValueError) as error:
                advice = self._say("bad_source", cause=str(error))
                raise InputError(self._say("not_installed"), advice) from error
        return [style for style in await self.styles() if style not in before]

    async def _call(
        self, method: str, path: str, seconds: float = SYNTHESIS_SECONDS, **request: Any
    ) -> httpx.Response:
        if not self.url:
            raise UnavailableError(self._say("switched_off"), self._say("set_address"))
        timeout = httpx.Timeout(seconds, connect=3)
        try:
            response = await self._http.request(method, self.url + path, timeout=timeout, **request)
        except httpx.RequestError as error:
            raise UnavailableError(self._say("unreachable"), self._say("start_engine")) from error
        if not response.is_success:
            detail = f"{path}: HTTP {response.status_code} {response.text[:300]}"
            raise UnavailableError(self._say("refused"), detail)
        return response

    def _say(self, phrase: str, **fields: str) -> str:
        own = {"engine": self.title, "url": self.url, "key": f"{self.kind}_url"}
        return self._phrases(f"voices.{phrase}", **own, **fields)


def engines(settings: Settings, http: httpx.AsyncClient, phrases: Phrases) -> dict[str, Engine]:
    """By the name that `voice.engine` gives them."""
    avatar = settings.avatar
    urls = {"aivis_speech": avatar.aivis_speech_url, "voicevox": avatar.voicevox_url}
    return {kind: Engine(http, kind, url, phrases) for kind, url in urls.items()}


def ask_engine(settings: Settings, kind: str, question: Callable[[Engine], Awaitable[T]]) -> T:
    """For a command: it needs no running bridge or event loop."""

    async def ask() -> T:
        async with http_client() as http:
            return await question(engines(settings, http, Phrases(settings.language))[kind])

    return asyncio.run(ask())


def _match_key(name: str) -> str:
    return "".join(fold(name).split())
