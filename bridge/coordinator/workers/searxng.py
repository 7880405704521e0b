"""Web search through the owner's SearXNG. No model runs: the chat model reads the snippets."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Sequence

from bridge.common.phrases import Phrases
from bridge.coordinator.request import ModelRequest, Output, Role, Source
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.endpoint import ApiError, Endpoint, Json

MAX_RESULTS = 5
SNIPPET_CHARS = 400
ANSWER_SECONDS = 15
"""Shorter than the Coordinator waits, which would report a silent model."""


class SearxngWorker(Worker):
    models: Sequence[str] = ("searxng",)
    roles: Collection[Role] = frozenset({"search"})
    concurrency = 8
    timeout_seconds = ANSWER_SECONDS

    def __init__(self, url: str, phrases: Phrases) -> None:
        self._endpoint = Endpoint(url.removesuffix("/search"))
        self._phrases = phrases

    async def run(self, request: ModelRequest, model: str) -> AsyncGenerator[Output, None]:
        found = await self._search(request.query or request.messages[-1].text)
        results = [result for result in found.get("results", ()) if result.get("url")][:MAX_RESULTS]
        # Older versions give an instant answer as a string, newer ones as an object.
        answers = (a.get("answer") if isinstance(a, dict) else a for a in found.get("answers", ()))
        lines = [
            *filter(None, answers),
            *(box["content"] for box in found.get("infoboxes", ()) if box.get("content")),
            *(f"{result.get('title') or ''}: {result.get('content') or ''}" for result in results),
        ]
        if not lines and (failed := found.get("unresponsive_engines")):
            raise WorkerError("engines_blocked", ", ".join(": ".join(each) for each in failed))
        for result in results:
            yield Source(result.get("title") or "", result["url"])
        facts = "\n".join("- " + " ".join(line[:SNIPPET_CHARS].split()) for line in lines)
        yield facts or self._phrases("lanes.nothing_found")

    async def close(self) -> None:
        await self._endpoint.close()

    async def _search(self, query: str) -> Json:
        # SearXNG reads `!!` as "redirect to another site" and `!name` as a choice of engine.
        words = " ".join(word.lstrip("!:<") for word in query.split())
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._endpoint.get(
                    "/search", {"q": words, "format": "json", "language": self._phrases.language}
                )
        except TimeoutError as error:
            raise WorkerError("search_failed", f"no answer in {ANSWER_SECONDS} s") from error
        except ApiError as error:
            raise WorkerError("search_failed", f"HTTP {error.status}") from error
        except WorkerError as error:
            raise WorkerError("search_failed", error.detail) from error
