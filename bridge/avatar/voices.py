"""Each character's voice and model, as the running bridge offers them to its clients."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bridge.avatar.engine import Style, engines
from bridge.avatar.paths import is_vrm, vrm_file
from bridge.characters import Character, Voice
from bridge.core import Core
from bridge.errors import BridgeError, NotFoundError, UnavailableError

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.3
WAITING_SECONDS = 3
SETTLED_SECONDS = 60
REINSTALL_SECONDS = 600


class Voices:
    """Follows the engines, which may start after the bridge, stop, or gain a voice."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._engines = engines(core.settings, core.http, core.phrases)
        self._styles: dict[str, list[Style]] = {}
        self._outages: dict[str, tuple[str, str]] = {}
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._installs: dict[str, tuple[float, asyncio.Task[BridgeError | None]]] = {}
        self._told: list[dict[str, Any]] = []
        self._wake = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._core.characters.on_change.append(self._wake.set)
        self._core.outbox.on_change.append(self._wake.set)
        self._core.background.spawn(self._follow_engines())
        yield

    async def describe(self, character: Character) -> dict[str, Any]:
        """The character as clients get it, with its voice resolved. It never raises."""
        if character.voice:
            await asyncio.wait([self._look_up(character.voice.engine)], timeout=PATIENCE_SECONDS)
        described = self._described(character)
        if described not in self._told:
            self._told.append(described)
        return described

    async def speak(self, text: str, character: Character) -> bytes:
        """A WAV file in the character's own voice, and never in another's."""
        if not (voice := character.voice):
            raise NotFoundError(
                self._core.phrases("voices.unset", character=character.name),
                self._core.phrases("voices.set_voice", id=character.id),
            )
        if not self._is_ready(voice):
            await asyncio.wait([self._look_up(voice.engine)])
        return await self._engines[voice.engine].synthesise(text, self._style(voice))

    def _described(self, character: Character) -> dict[str, Any]:
        described = character.model_dump() | {"vrm_url": None, "problems": []}
        phrases, problems = self._core.phrases, described["problems"]
        if voice := character.voice:
            described["voice"] |= {"url": self._engines[voice.engine].url, "name": None}
            try:
                style = self._style(voice)
                found = {"status": "ready", "speaker": str(style.id), "name": str(style)}
                described["voice"] |= found
            except BridgeError as error:
                reached = voice.engine in self._styles
                described["voice"]["status"] = "missing" if reached else "unreachable"
                # With no engine set up here, the window's own engine can still be given an id.
                if described["voice"]["url"] or not voice.speaker.isdecimal():
                    problems.append({"error": str(error), "advice": error.advice})
        if path := vrm_file(character, self._core.settings.home):
            if is_vrm(path):
                version = path.stat().st_mtime_ns
                described["vrm_url"] = f"/api/characters/{character.id}/vrm?v={version}"
            else:
                missing = phrases("voices.no_vrm", character=character.name)
                problems.append({"error": missing, "advice": phrases("voices.set_vrm", path=path)})
        return described

    def _style(self, voice: Voice) -> Style:
        engine, phrases = self._engines[voice.engine], self._core.phrases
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

    def _is_ready(self, voice: Voice) -> bool:
        try:
            self._style(voice)
        except BridgeError:
            return False
        return True

    def _look_up(self, kind: str) -> asyncio.Task[None]:
        """One request at a time to each engine, however many clients ask."""
        if kind not in self._lookups or self._lookups[kind].done():
            self._lookups[kind] = self._core.background.spawn(self._list_styles(kind))
        return self._lookups[kind]

    async def _list_styles(self, kind: str) -> None:
        try:
            self._styles[kind] = await self._engines[kind].styles()
        except UnavailableError as error:
            self._styles.pop(kind, None)
            self._outages[kind] = (str(error), error.advice)

    async def _follow_engines(self) -> None:
        characters, outbox, clock = self._core.characters, self._core.outbox, self._core.clock
        while True:
            self._wake.clear()
            shown = characters.active.voice if outbox.listening else None
            voices = [it.voice for it in characters.all if it.voice and it.voice.model]
            voices += [shown] if shown else []
            if kinds := {voice.engine for voice in voices}:
                await asyncio.wait([self._look_up(kind) for kind in kinds])
            lacking = [voice for voice in voices if not self._is_ready(voice)]
            for voice in lacking:
                self._install_if_due(voice)
            self._announce_change()
            pause = WAITING_SECONDS if lacking else SETTLED_SECONDS
            await clock.sleep_until(clock.time() + pause, self._wake)

    def _announce_change(self) -> None:
        """Announces the active character again if what some client was told is no longer true."""
        current = self._described(self._core.characters.active)
        if stale := [it for it in self._told if it["id"] == current["id"] and it != current]:
            self._told = [it for it in self._told if it not in stale]
            self._core.outbox.announce_character()

    def _install_if_due(self, voice: Voice) -> None:
        if not voice.model or voice.engine != "aivis_speech" or voice.engine not in self._styles:
            return
        now = self._core.clock.time()
        if voice.model in self._installs:
            started_at, earlier = self._installs[voice.model]
            if not (earlier.done() and earlier.result() and now > started_at + REINSTALL_SECONDS):
                return
        install = self._core.background.spawn(self._install(voice.model))
        install.add_done_callback(lambda _: self._wake.set())
        self._installs[voice.model] = now, install

    async def _install(self, model: str) -> BridgeError | None:
        try:
            await self._engines["aivis_speech"].install(model, self._core.settings.home)
        except BridgeError as error:
            log.error("A voice was not installed: %s %s", error, error.advice)
            return error
        await self._list_styles("aivis_speech")
        return None
