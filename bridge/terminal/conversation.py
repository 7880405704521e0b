"""One thread with the running bridge: sending, and hearing reports."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from bridge.characters import read_characters
from bridge.client import connect, read_events
from bridge.errors import InputError
from bridge.settings import Settings
from bridge.terminal.screen import Screen

# The bridge pings every 15 seconds, so a longer silence means that it has gone.
EVENT_SILENCE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Heard:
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
        self._names = {c.id: c.name for c in read_characters(settings.home / "characters.json")}
        self._character = ""
        self._floor = asyncio.Lock()

    @property
    def speaker(self) -> str:
        return self._names.get(self._character, self._character)

    async def ask_who_speaks(self) -> None:
        self._character = (await self._http.get("/api/status")).json()["character"]

    async def say(self, text: str, *, dictated: bool = False) -> str:
        """Shows the reply as it is written, and gives all of it as wire text."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError("The message is not valid UTF-8.") from error
        message = {"role": "user", "content": text}
        body = {"messages": [message], "threadId": self._thread, "dictated": dictated}
        deltas = []
        async with self._floor, self._http.stream("POST", "/chat", json=body) as response:
            self.screen.begin(self.speaker)
            try:
                async for _, event in read_events(response):
                    deltas.append(event["delta"])
                    self.screen.feed(event["delta"])
            finally:
                self.screen.end()
        return "".join(deltas)

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[AsyncIterator[Heard]]:
        """Reports, for as long as no avatar window is open to speak them."""
        request = self._http.stream("GET", "/events?standby", timeout=EVENT_SILENCE_SECONDS)
        async with request as response:
            yield self._reports(response)

    async def present(self, report: Heard) -> None:
        async with self._floor:
            self.screen.show(self.speaker, report.text)
        await self._http.post(f"/events/{report.id}/ack")

    async def _reports(self, response: httpx.Response) -> AsyncIterator[Heard]:
        async for name, event in read_events(response):
            if name == "report":
                self._character = event["character"]
                yield Heard(event["id"], event["text"])
            elif name == "character":
                self._character = event["id"]


@asynccontextmanager
async def converse(
    settings: Settings, thread: str, screen: Screen | None = None
) -> AsyncIterator[Conversation]:
    async with connect(settings) as http:
        conversation = Conversation(settings, http, screen or Screen(), thread)
        await conversation.ask_who_speaks()
        yield conversation
