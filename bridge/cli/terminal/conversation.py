"""One thread with the running bridge: sending, and receiving reports."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import httpx

from bridge.cli.terminal.screen import Screen
from bridge.client import connect, read_events
from bridge.common.errors import BridgeError, InputError
from bridge.common.phrases import command_text, phrased
from bridge.settings import Settings
from bridge.settings.characters import read_characters

# The bridge pings every 15 seconds, so a longer silence means that it has gone.
EVENT_SILENCE_SECONDS = 60
RECONNECT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class IncomingReport:
    """A report that has arrived. It is sent again until it has been presented."""

    id: int
    text: str


class Conversation:
    def __init__(
        self, settings: Settings, http: httpx.AsyncClient, screen: Screen, thread: str
    ) -> None:
        self.screen = screen
        self._http = http
        self._thread = thread
        self._language = settings.language
        self._names = {c.id: c.name for c in read_characters(settings.home / "characters.json")}
        self._character = ""
        self._screen_lock = asyncio.Lock()

    @property
    def speaker(self) -> str:
        return self._names.get(self._character, self._character)

    async def fetch_character(self) -> None:
        self._character = (await self._http.get("/api/status")).json()["character"]

    async def say(
        self, text: str, *, dictated: bool = False, on_delta: Callable[[str], None] | None = None
    ) -> None:
        """Shows the reply as it is written."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise phrased(InputError, "chat.not_utf8") from error
        message = {"role": "user", "content": text}
        body = {"messages": [message], "threadId": self._thread, "dictated": dictated, "wait": True}
        async with self._screen_lock, self._http.stream("POST", "/chat", json=body) as response:
            self.screen.begin(self.speaker)
            try:
                async for _, event in read_events(response):
                    self.screen.feed(event["delta"])
                    if on_delta:
                        on_delta(event["delta"])
            finally:
                self.screen.end()

    async def transcribe(self, wav: bytes) -> str:
        response = await self._http.post(
            "/v1/audio/transcriptions",
            data={"language": self._language},
            files={"file": ("speech.wav", wav)},
            timeout=None,  # The bridge may be downloading its model.
        )
        return str(response.json()["text"])

    async def synthesise(self, sentence: str) -> bytes:
        return (await self._http.post("/api/speech", json={"text": sentence})).content

    async def follow_reports(
        self,
        on_report: Callable[[IncomingReport], Awaitable[None]],
        note: Callable[[str], Awaitable[None]],
    ) -> None:
        """Runs until cancelled, and reconnects when the bridge restarts."""
        lost = False
        while True:
            # Whatever ends the stream, the note below tells of it.
            with suppress(httpx.TransportError, BridgeError):
                async with self.open_reports() as reports:
                    if lost:
                        lost = False
                        await note(command_text("chat.back"))
                    async for report in reports:
                        await on_report(report)
            if not lost:
                lost = True
                await note(command_text("chat.gone"))
            await asyncio.sleep(RECONNECT_SECONDS)

    @asynccontextmanager
    async def open_reports(self) -> AsyncIterator[AsyncIterator[IncomingReport]]:
        """Reports, unless the owner is at another client that can speak them."""
        query = {"standby": "", "thread": self._thread}
        request = self._http.stream("GET", "/events", params=query, timeout=EVENT_SILENCE_SECONDS)
        async with request as response:
            yield self._reports(response)

    async def present(self, report: IncomingReport) -> None:
        async with self._screen_lock:
            self.screen.show(self.speaker, report.text)
        await self._http.post(f"/events/{report.id}/ack")

    async def _reports(self, response: httpx.Response) -> AsyncIterator[IncomingReport]:
        async for name, event in read_events(response):
            if name == "report":
                self._character = event["character"]
                yield IncomingReport(event["id"], event["text"])
            elif name == "character":
                self._character = event["id"]


@asynccontextmanager
async def converse(
    settings: Settings, thread: str, screen: Screen | None = None
) -> AsyncIterator[Conversation]:
    async with connect(settings) as http:
        conversation = Conversation(settings, http, screen or Screen(), thread)
        await conversation.fetch_character()
        yield conversation
