"""The text of a reply, on its way from the turn that writes it to the client that reads it."""

import asyncio

from bridge.errors import BridgeError, StorageError
from bridge.prompts import Phrases
from bridge.speech import card, defang, speakable


class Reply:
    def __init__(self) -> None:
        self._unread: list[str] = []
        self._news = asyncio.Event()
        self._at_line_start = True
        self.ended = False
        self.empty = True

    def say(self, text: str) -> None:
        if text:
            self._unread.append(text)
            self._at_line_start = text.endswith("\n")
            self.empty = False
            self._news.set()

    def say_line(self, text: str) -> None:
        """Code's own words. A line break ends the model's sentence, and its emotion."""
        if text:
            self.say(("" if self._at_line_start else "\n") + text.strip("\n") + "\n")

    def end(self) -> None:
        self.ended = True
        self._news.set()

    def take(self) -> str:
        text = "".join(self._unread)
        self._unread.clear()
        return text

    async def read(self) -> str:
        """All that has been said since the last read, or "" once the reply has ended."""
        while not self._unread and not self.ended:
            self._news.clear()
            await self._news.wait()
        return self.take()


def apology(error: BridgeError, say: Phrases, *, advise: bool = True) -> str:
    """A failure as wire text."""
    if isinstance(error, StorageError):  # Its message is SQLite's, in English.
        error = BridgeError(say("talk.not_saved"), str(error))
    said = f"[sad]{speakable(str(error)).strip()}"
    if error.advice and advise:
        return f"{said}\n{card(say('talk.advice'), defang(error.advice))}"
    return said
