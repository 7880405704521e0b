"""One round of a reply: the model's stream, filtered and spoken, through any change of model."""

from collections.abc import Callable, Sequence

from bridge.speech import Request, SpeechFilter
from bridge.talk.repeats import Repeats
from bridge.talk.reply import Reply


class Draft:
    def __init__(
        self, reply: Reply, tags: frozenset[str], on_request: Callable[[Request], None]
    ) -> None:
        self._reply = reply
        self._tags = tags
        self._on_request = on_request
        self._filter = SpeechFilter(tags)
        self._repeats: Repeats | None = None
        self.speech = ""
        self.muted = False

    def feed(self, text: str) -> None:
        self._route(self._filter.feed(text))

    def close(self) -> None:
        self._route(self._filter.close())
        if self._repeats:
            self._speak(self._repeats.close())

    def break_off(self) -> None:
        """What was half written is dropped, and the next model does not repeat what was said."""
        if (end_of_fence := self._filter.abandon()) and not self.muted:
            self._speak(end_of_fence)
        self._filter = SpeechFilter(self._tags)
        self._repeats = Repeats(self.speech) if self.speech else None

    def _route(self, pieces: Sequence[str | Request]) -> None:
        for piece in pieces:
            if isinstance(piece, Request):
                self._on_request(piece)
            elif not self.muted:
                self._speak(self._repeats.feed(piece) if self._repeats else piece)

    def _speak(self, text: str) -> None:
        self.speech += text
        self._reply.say(text)
