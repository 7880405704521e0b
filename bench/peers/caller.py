"""A client on a bare socket, so that the load takes little CPU from what is measured."""

import asyncio
import json
import re
import time
import uuid

from bench.harness import TOKEN
from bench.peers.model import FIRST_TEXT, LAST_TEXT


class Caller:
    """One conversation on one kept-alive connection, in AITuberKit's format."""

    path = "/chat"

    def __init__(self, port):
        self._port = port
        self._streams = None
        self.thread = uuid.uuid4().hex

    def body(self, text):
        return {"threadId": self.thread, "messages": [{"role": "user", "content": text}]}

    def read(self, reply):
        pass

    async def turn(self, text="今日の調子はどう？"):
        """The seconds to the first text and to the end. A reply that is not whole is an error."""
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        body = json.dumps(self.body(text)).encode()
        head = (
            f"POST {self.path} HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {TOKEN}\r\n"
            f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        began, first, reply = time.perf_counter(), None, b""
        writer.write(head.encode() + body)
        while not reply.endswith(b"\r\n0\r\n\r\n") and (chunk := await reader.read(65536)):
            reply += chunk
            if first is None and FIRST_TEXT.encode() in reply:
                first = time.perf_counter() - began
        whole = time.perf_counter() - began
        if LAST_TEXT.encode() not in reply:
            raise RuntimeError(f"The reply is not whole: {reply.decode()}")
        self.read(reply)
        return first, whole

    def close(self):
        self._streams[1].close()


class ModelCaller(Caller):
    path = "/v1/chat/completions"


class AiavatarCaller(Caller):
    context = None

    def body(self, text):
        ids = {"session_id": self.thread, "user_id": "owner", "context_id": self.context}
        return {"type": "start", "text": text, **ids}

    def read(self, reply):
        self.context = re.search(rb'"context_id":"(.+?)"', reply)[1].decode()
