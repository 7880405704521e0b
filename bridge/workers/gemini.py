"""The Gemini API, with Google Search grounding for the search role."""

import html
import re
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from urllib.parse import quote

from bridge.prompts import Phrases
from bridge.settings.lanes import GeminiSettings
from bridge.workers.dialogue import Dialogue, converse
from bridge.workers.endpoint import Endpoint, Json, RefusedError
from bridge.workers.job import Job, Message, Output, Role, Source, Usage
from bridge.workers.worker import Worker, WorkerError
from bridge.workers.written_calls import Call

DAILY_QUOTA_PAUSE = 3600
MAX_SUGGESTIONS = 5
_CHIP = re.compile(r"""<a\s[^<>]*?href=["'](https://[^"'<>\s]+)["'][^<>]*>([^<>]+)</a>""")


class GeminiWorker(Worker):
    roles: Collection[Role] = ("chat", "search", "investigate")

    def __init__(self, settings: GeminiSettings, key: str, phrases: Phrases) -> None:
        self.models = [settings.model]
        self.concurrency = settings.concurrency
        self.timeout_seconds = settings.timeout_seconds
        self._phrases = phrases
        self._endpoint = Endpoint(settings.base_url, {"x-goog-api-key": key}, key)

    def run(self, job: Job, model: str) -> AsyncGenerator[Output, None]:
        return converse(_Contents(self._endpoint, job, model), self._phrases)

    async def close(self) -> None:
        await self._endpoint.close()


class _Contents(Dialogue):
    def start(self, messages: Sequence[Message]) -> None:
        self._contents: list[Json] = [
            {"role": "user" if m.role == "user" else "model", "parts": [{"text": m.text}]}
            for m in messages
        ]
        self._contents[-1]["parts"] += (
            {"inlineData": {"mimeType": image.media_type, "data": image.base64}}
            for image in self.job.images
        )

    async def ask(self) -> AsyncGenerator[Output | Call, None]:
        model = quote(self.model.removeprefix("models/"), safe="")
        path = f"/v1beta/models/{model}:streamGenerateContent?alt=sse"
        parts: list[Json] = []
        last: Json = {}
        usage: Json = {}
        async with aclosing(self.endpoint.events(path, self._body())) as batches:
            async for events in batches:
                seen = len(parts)
                for event in events:
                    if reason := event.get("promptFeedback", {}).get("blockReason"):
                        raise WorkerError("blocked", reason)
                    usage = event.get("usageMetadata") or usage
                    for candidate in event.get("candidates") or ():
                        parts += candidate.get("content", {}).get("parts") or ()
                        last |= candidate
                yield "".join(p.get("text", "") for p in parts[seen:] if not p.get("thought"))
        if usage:
            written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
            yield Usage(usage.get("promptTokenCount", 0), written)
        if not (finish := last.get("finishReason")):
            raise WorkerError("cut" if parts else "empty", "the stream ended before the reply did")
        if finish not in ("STOP", "MAX_TOKENS"):
            raise WorkerError("blocked", finish)
        grounding = last.get("groundingMetadata", {})
        # Google's terms ask that its search suggestions be shown with a grounded answer.
        chips = _CHIP.findall(grounding.get("searchEntryPoint", {}).get("renderedContent", ""))
        for url, query in chips[:MAX_SUGGESTIONS]:
            yield Source(f"Google Search: {html.unescape(query)}", html.unescape(url))
        for chunk in grounding.get("groundingChunks", ()):
            if url := chunk.get("web", {}).get("uri"):
                yield Source(chunk["web"].get("title", ""), url)
        # Parts go back as they came, since a call is refused without its thought signature.
        kept = [part for part in parts if part != {"text": ""}]
        self._contents.append({"role": "model", "parts": kept})
        for part in parts:
            if call := part.get("functionCall"):
                yield Call(call.get("name", ""), call.get("args", {}), call.get("id", ""))

    def answer(self, results: Sequence[tuple[Call, str]]) -> None:
        responses = (
            {"name": call.name, "response": {"output": text}} | ({"id": call.id} if call.id else {})
            for call, text in results
        )
        parts = [{"functionResponse": response} for response in responses]
        self._contents.append({"role": "user", "parts": parts})

    def say(self, text: str) -> None:
        self._contents.append({"role": "user", "parts": [{"text": text}]})

    def failure(self, refusal: RefusedError) -> WorkerError:
        failure = super().failure(refusal)
        details = refusal.error.get("details") or ()
        for detail in details:
            if delay := re.fullmatch(r"(\d+(?:\.\d+)?)s", detail.get("retryDelay", "")):
                failure.retry_in = float(delay[1])
        if "PerDay" in str(details):  # Google advises a wait of seconds even then.
            failure.retry_in = max(failure.retry_in or 0, DAILY_QUOTA_PAUSE)
        return failure

    def _body(self) -> Json:
        body: Json = {"contents": self._contents}
        if self.job.system:
            body["systemInstruction"] = {"parts": [{"text": self.job.system}]}
        if self.job.role == "search":
            body["tools"] = [{"google_search": {}}]
        elif self.job.tools:
            declarations = [
                {"name": t.name, "description": t.description, "parametersJsonSchema": {**t.schema}}
                for t in self.job.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        return body
