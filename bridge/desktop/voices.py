"""Each character's voice and model, as the running bridge offers them to its clients."""

import asyncio
import logging
import math
from typing import Any

import httpx

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, NotFoundError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.desktop.character_files import is_vrm, vrm_file
from bridge.desktop.engine import Style, engines
from bridge.settings import Settings
from bridge.settings.characters import Character, Characters, Voice

log = logging.getLogger(__name__)

AIVIS = "aivis_speech"  # VOICEVOX cannot install a voice.
DESCRIBE_TIMEOUT_SECONDS = 0.3
RECHECK_SECONDS = 5
REINSTALL_SECONDS = 600


class Voices:
    """Asks the engines each time, since they may start after the bridge, stop, or gain a voice."""

    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        characters: Characters,
        http: httpx.AsyncClient,
        background: BackgroundTasks,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._characters = characters
        self._background = background
        self._engines = engines(settings, http, phrases)
        self._styles: dict[str, list[Style]] = {}
        self._outages: dict[str, tuple[str, str]] = {}
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._installs: dict[str, tuple[float, asyncio.Task[BridgeError | None]]] = {}

    async def describe(self, character: Character) -> dict[str, Any]:
        """The character as clients get it, with its voice resolved. It never raises."""
        problems: list[BridgeError] = []
        if voice := character.voice:
            await asyncio.wait([self._look_up(voice.engine)], timeout=DESCRIBE_TIMEOUT_SECONDS)
        return character.model_dump() | {
            "voice": self._describe_voice(voice, problems) if voice else None,
            "vrm_url": self._vrm_url(character, problems),
            "problems": [{"error": str(it), "advice": it.advice} for it in problems],
        }

    async def speak(self, text: str, character: Character) -> bytes:
        """A WAV file in the character's voice, or in its substitute while that is missing."""
        if not (voice := character.voice):
            raise NotFoundError(
                self._say("voices.unset", character=character.name),
                self._say("voices.set_voice", id=character.id),
            )
        if not self._own_style(voice):
            await asyncio.wait([self._look_up(voice.engine)])
        style = self._substitute(voice) or self._style(voice)
        return await self._engines[voice.engine].synthesise(text, style)

    def _describe_voice(self, voice: Voice, problems: list[BridgeError]) -> dict[str, Any]:
        url = self._engines[voice.engine].url
        described = voice.model_dump() | {"url": url, "name": None}
        try:
            style = self._style(voice)
        except BridgeError as error:
            if substitute := self._substitute(voice):
                meanwhile = self._say("voices.substitute", problem=error, voice=substitute)
                problems.append(NotFoundError(meanwhile, error.advice))
                return described | {"status": "missing", "substitute": str(substitute.id)}
            # With no engine set up here, the window's own engine can still be given an id.
            if url or not voice.speaker.isdecimal():
                problems.append(error)
            reached = voice.engine in self._styles
            return described | {"status": "missing" if reached else "unreachable"}
        return described | {"status": "ready", "speaker": str(style.id), "name": str(style)}

    def _vrm_url(self, character: Character, problems: list[BridgeError]) -> str | None:
        path, phrases = vrm_file(character, self._settings.home), self._say
        if path and is_vrm(path):
            return f"/api/characters/{character.id}/vrm?v={path.stat().st_mtime_ns}"
        if path:
            missing = phrases("voices.no_vrm", character=character.name)
            problems.append(NotFoundError(missing, phrases("voices.set_vrm", path=path)))
        return None

    def _style(self, voice: Voice) -> Style:
        engine, phrases = self._engines[voice.engine], self._say
        if voice.engine not in self._styles:
            slow = (phrases("voices.unreachable", engine=engine.title), "")
            raise UnavailableError(*self._outages.get(voice.engine, slow))
        try:
            return engine.pick(voice.speaker, self._styles[voice.engine])
        except NotFoundError as missing:
            if not voice.model or voice.model not in self._installs:
                raise
            _, install = self._installs[voice.model]
            if not install.done():
                waiting = phrases("voices.installing", speaker=voice.speaker)
                raise UnavailableError(waiting) from missing
            if failure := install.result():
                raise NotFoundError(phrases("voices.not_installed"), failure.advice) from missing
            raise

    def _own_style(self, voice: Voice) -> Style | None:
        try:
            return self._style(voice)
        except BridgeError:
            return None

    def _substitute(self, voice: Voice) -> Style | None:
        """For a missing voice: the engine's style that is least like another character's."""
        if self._own_style(voice):
            return None
        others = (it.voice for it in self._characters.all if it.voice)
        taken = {self._own_style(it) for it in others if it.engine == voice.engine}
        speakers = {style.speaker for style in taken if style}
        styles = self._styles.get(voice.engine, [])
        return min(styles, key=lambda it: (it.speaker in speakers, it in taken), default=None)

    def _look_up(self, kind: str) -> asyncio.Task[None]:
        """One request at a time to each engine, however many clients ask."""
        if kind not in self._lookups or self._lookups[kind].done():
            self._lookups[kind] = self._background.spawn(self._list_styles(kind))
        return self._lookups[kind]

    async def _list_styles(self, kind: str) -> None:
        try:
            self._styles[kind] = await self._engines[kind].styles()
        except UnavailableError as error:
            self._styles.pop(kind, None)
            self._outages[kind] = (str(error), error.advice)

    async def install_missing(self) -> float:
        """A scheduler job: starts the installs that are due, and returns when to check again."""
        voices = [it.voice for it in self._characters.all if it.voice and it.voice.engine == AIVIS]
        if any(voice.model for voice in voices):
            await asyncio.wait([self._look_up(AIVIS)])
        missing = {it.model for it in voices if it.model and not self._own_style(it)}
        if AIVIS in self._styles:
            for model in filter(self._install_is_due, missing):
                install = self._background.spawn(self._install(model))
                self._installs[model] = self._clock.time(), install
        return self._clock.time() + RECHECK_SECONDS if missing else math.inf

    def _install_is_due(self, model: str) -> bool:
        if model not in self._installs:
            return True
        started_at, earlier = self._installs[model]
        failed = earlier.done() and earlier.result() is not None
        return failed and self._clock.time() > started_at + REINSTALL_SECONDS

    async def _install(self, model: str) -> BridgeError | None:
        try:
            await self._engines[AIVIS].install(model, self._settings.home)
        except BridgeError as error:
            log.error("A voice was not installed: %s %s", error, error.advice)
            return error
        await self._list_styles(AIVIS)
        return None
