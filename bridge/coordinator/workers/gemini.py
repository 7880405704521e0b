"""The Gemini API, with Google Search grounding for the search role."""

import html
import re
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from contextlib import aclosing
from datetime import datetime, time, timedelta
from urllib.parse import quote
from zoneinfo import ZoneInfo

from bridge.common.phrases import Phrases
from bridge.coordinator.request import Message, ModelRequest, Output, Role, Source, Usage
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.endpoint import ApiError, Endpoint, Json
from bridge.coordinator.workers.tool_loop import (
    ChatSession,
    FunctionCall,
    MalformedCallError,
    run_session,
)
from bridge.settings.lanes import GeminiSettings

QUOTA_ZONE = "America/Los_Angeles"
MAX_SUGGESTIONS = 5
_THINKING_LEVEL_REJECTED = re.compile(r"HTTP 400: .*thinking", re.I)
_CHIP = re.compile(r"""<a\s[^<>]*?href=["'](https://[^"'<>\s]+)["'][^<>]*>([^<>]+)</a>""")


class GeminiWorker(Worker):
    roles: Collection[Role] = ("chat", "search", "investigate")

    def __init__(self, settings: GeminiSettings, key: str, phrases: Phrases) -> None:
        self.models = [settings.model]
        self.concurrency = settings.concurrency
        self.timeout_seconds = settings.timeout_seconds
        self._phrases = phrases
        self._endpoint = Endpoint(settings.base_url, {"x-goog-api-key": key}, key)
        self._supports_thinking_level = True

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        """Asks for low thinking, since by default the model is silent for a long time."""
        while True:
            low_thinking = self._supports_thinking_level and request.role != "investigate"
            session = _GeminiSession(self._endpoint, request, model, low_thinking)
            try:
                async with aclosing(run_session(session, self._phrases)) as outputs:
                    async for output in outputs:
                        yield output
                return
            except WorkerError as error:
                if not low_thinking or not _THINKING_LEVEL_REJECTED.match(error.detail):
                    raise
                self._supports_thinking_level = (
                    False  # An alias does not tell which generation it is.
                )

    async def close(self) -> None:
        await self._endpoint.close()


class _GeminiSession(ChatSession):
    def __init__(
        self, endpoint: Endpoint, request: ModelRequest, model: str, low_thinking: bool
    ) -> None:
        super().__init__(endpoint, request, model)
        self._low_thinking = low_thinking

    def sees_tools(self) -> bool:
        return bool(self.request.tools)

    def start(self, messages: Sequence[Message]) -> None:
        self._contents: list[Json] = [
            {"role": "user" if m.role == "user" else "model", "parts": [{"text": m.text}]}
            for m in messages
        ]
        self._contents[-1]["parts"] += (
            {"inlineData": {"mimeType": image.media_type, "data": image.base64}}
            for image in self.request.images
        )

    async def generate(self) -> AsyncGenerator[Output | FunctionCall, None]:
        model = quote(self.model.removeprefix("models/"), safe="")
        path = f"/v1beta/models/{model}:streamGenerateContent?alt=sse"
        parts: list[Json] = []
        sources: list[Source] = []
        finish = None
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
                        finish = candidate.get("finishReason") or finish
                        grounding = candidate.get("groundingMetadata", {})
                        sources = [*_suggestions(grounding), *sources, *_pages(grounding)]
                yield "".join(p.get("text", "") for p in parts[seen:] if not p.get("thought"))
        if usage:
            written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
            cached = usage.get("cachedContentTokenCount", 0)
            yield Usage(usage.get("promptTokenCount", 0), written, cached)
        if not finish:
            raise WorkerError("cut" if parts else "empty", "the stream ended before the reply did")
        if finish == "MALFORMED_FUNCTION_CALL":
            raise MalformedCallError("endless", finish)
        if finish not in ("STOP", "MAX_TOKENS"):
            raise WorkerError("blocked", finish)
        for source in sources:
            yield source
        # Parts go back as they came, since a call is refused without its thought signature.
        kept = [part for part in parts if part != {"text": ""}]
        self._contents.append({"role": "model", "parts": kept})
        for part in parts:
            if call := part.get("functionCall"):
                yield FunctionCall(call.get("name", ""), call.get("args", {}), call.get("id", ""))

    def add_tool_results(self, results: Sequence[tuple[FunctionCall, str]]) -> None:
        responses = (
            {"name": call.name, "response": {"output": text}} | ({"id": call.id} if call.id else {})
            for call, text in results
        )
        parts = [{"functionResponse": response} for response in responses]
        self._contents.append({"role": "user", "parts": parts})

    def add_user_message(self, text: str) -> None:
        self._contents.append({"role": "user", "parts": [{"text": text}]})

    def worker_error(self, error: ApiError) -> WorkerError:
        failure = super().worker_error(error)
        if failure.cause == "limit" and self.request.role == "search":
            failure.cause = "search_quota"  # Grounding has its own quota, and some keys have none.
        details = error.error.get("details") or ()
        for detail in details:
            if delay := re.fullmatch(r"(\d+(?:\.\d+)?)s", detail.get("retryDelay", "")):
                failure.retry_in = float(delay[1])
        if "PerDay" in str(details):  # Google advises a wait of seconds even then.
            failure.retry_in = _until_quotas_reset()
        return failure

    def _body(self) -> Json:
        body: Json = {"contents": self._contents}
        if self.request.system:
            body["systemInstruction"] = {"parts": [{"text": self.request.system}]}
        if self._low_thinking:  # Newer models refuse "minimal".
            body["generationConfig"] = {"thinkingConfig": {"thinkingLevel": "low"}}
        if self.request.role == "search":
            body["tools"] = [{"google_search": {}}]
        elif self.request.tools:
            declarations = [
                {"name": t.name, "description": t.description, "parametersJsonSchema": {**t.schema}}
                for t in self.request.tools
            ]
            body["tools"] = [{"functionDeclarations": declarations}]
        return body


def _suggestions(grounding: Json) -> Iterator[Source]:
    """Google's terms ask that they be shown with a grounded answer."""
    chips = _CHIP.findall(grounding.get("searchEntryPoint", {}).get("renderedContent", ""))
    for url, query in chips[:MAX_SUGGESTIONS]:
        yield Source(f"Google Search: {html.unescape(query)}", html.unescape(url))


def _pages(grounding: Json) -> Iterator[Source]:
    """Each event has only those that no earlier one had."""
    for chunk in grounding.get("groundingChunks", ()):
        if url := chunk.get("web", {}).get("uri"):
            yield Source(chunk["web"].get("title", ""), url)


def _until_quotas_reset() -> float:
    now = datetime.now(ZoneInfo(QUOTA_ZONE))
    midnight = datetime.combine(now.date() + timedelta(days=1), time(), now.tzinfo)
    return midnight.timestamp() - now.timestamp()
