"""A job as the protocol's content blocks, and what the program's answers mean."""

import re

from bridge.prompts import Phrases
from bridge.workers.endpoint import Json
from bridge.workers.flattening import flattened
from bridge.workers.job import Job, Usage
from bridge.workers.refusals import cause_of
from bridge.workers.worker import Cause, WorkerError

AUTH_REQUIRED = -32000
# Gemini CLI retries for minutes, whatever its settings say. The Coordinator has other models.
_RETRY = re.compile(r"\[Retry \d+/\d+\]")
_LIMIT = re.compile(r"\b429\b|quota|exhausted|rate.?limit", re.I)
_BAD_ENDINGS: dict[str, Cause] = {
    "max_turn_requests": "tools",  # Only a tool call leads to a second request.
    "max_tokens": "too_long",
    "refusal": "blocked",
    "cancelled": "cut",
}


def blocks_of(job: Job, system: str, phrases: Phrases) -> list[Json]:
    # Our own words come first, since a prompt that starts with / or $ is run as a command.
    opening = phrases("lanes.agent.opening", system=system).lstrip()
    return [
        {"type": "text", "text": part.encode(errors="replace").decode()}
        if isinstance(part, str)
        else {"type": "image", "mimeType": part.media_type, "data": part.base64}
        for part in (opening, *flattened(job, phrases))
    ]


def output_of(update: Json) -> str | None:
    if (update.get("_meta") or {}).get("retry"):  # It would say it all again.
        raise WorkerError("cut", "the stream ended before the reply did")
    kind = update["sessionUpdate"]
    text: str = update["content"].get("text", "") if kind.endswith("_chunk") else ""
    if kind == "agent_thought_chunk" and _RETRY.match(text):
        raise WorkerError("limit" if _LIMIT.search(text) else "down", text)
    return text if kind == "agent_message_chunk" else None


def ending_of(answer: Json) -> Usage:
    if (reason := answer.get("stopReason", "")) in _BAD_ENDINGS:
        raise WorkerError(_BAD_ENDINGS[reason], reason)
    usage = answer.get("usage") or {}
    return Usage(usage.get("inputTokens") or 0, usage.get("outputTokens") or 0)


def failure_of(code: int, message: str, job: Job | None) -> WorkerError:
    """Gemini CLI passes the API's status on as the code."""
    if code == AUTH_REQUIRED:
        return WorkerError("login", message)
    return WorkerError(cause_of(code, message, job) if job and code >= 400 else "down", message)
