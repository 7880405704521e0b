from collections import deque

from tests.support.mock_api import MockAPI, Text


class ScriptedModel(MockAPI):
    """Gives the scripted replies in order, and after them whatever `otherwise` is.

    A reply is a string, one of mock_api's replies, or a function from the request to either.
    """

    def __init__(self):
        super().__init__(self._next_reply)
        self._script = deque()
        self.otherwise = "[neutral]うん。"

    def script(self, *replies):
        self._script.extend(replies)

    @property
    def last(self):
        return self.requests[-1]

    def _next_reply(self, request):
        reply = self._script.popleft() if self._script else self.otherwise
        reply = reply(request) if callable(reply) else reply
        return Text(reply) if isinstance(reply, str) else reply
