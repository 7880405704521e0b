"""Prompts that a client writes for itself: titles, tags, summaries, search queries.

They are not the owner speaking, so they are not a turn. A bare model answers them, with none of
the owner's data, and nothing is stored or carried out.
"""

import asyncio
import json
import re
from contextlib import suppress
from typing import Any

from bridge.common.errors import TooLargeError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.settings import Settings
from bridge.speech import defang, without_cues
from bridge.web.openai.threads import text_of

MAX_CHARS = 200_000

_OPENINGS = (
    # Open WebUI. Its other templates are known by <chat_history>.
    "### Task:\nSummarize the conversation history",
    "Your task is to reflect the speaker's likely facial expression",
    "You have been provided with a set of responses from various models",
    "You are Open WebUI's private memory reviewer",
    # LibreChat
    "Provide a concise, 5-word-or-less title",
    "Analyze this conversation and provide",
    # NextChat
    "Please generate a four to five word title",
    "Summarize the discussion briefly in",
    "この文の簡潔なテーマを",
    "対話の内容を簡潔に要約し",
    # Chatbox
    "Based on the chat history, give this conversation a name",
    # SillyTavern
    "Ignore previous instructions. Summarize the most important",
)
_QUOTED_CHAT = "<chat_history>"
# This one is the owner's own question, after pages that may say anything.
_WITH_SOURCES = "### Task:\nRespond to the user query"
_TOOL_CHOICE = "Available Tools:"
_REASONING = re.compile(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.DOTALL)

Json = dict[str, Any]


def is_housekeeping(messages: list[Json], response_format: Json | None) -> bool:
    first, last = text_of(messages[0]).lstrip(), text_of(messages[-1]).lstrip()
    instructions = first if messages[0].get("role") == "system" else ""
    return (
        _wants_json(response_format)
        or last.startswith(_OPENINGS)
        or instructions.startswith(_OPENINGS)
        or (instructions.startswith(_TOOL_CHOICE) and last.startswith(("Query: ", "History:\n")))
        or (_QUOTED_CHAT in last and not last.startswith(_WITH_SOURCES))
    )


async def answer(
    settings: Settings,
    phrases: Phrases,
    coordinator: Coordinator,
    messages: list[Json],
    response_format: Json | None,
) -> str:
    texts = [*map(text_of, messages)]
    if wants_json := _wants_json(response_format):
        texts.append(phrases("clients.housekeeping.json", shape=json.dumps(response_format)))
    if sum(map(len, texts)) > MAX_CHARS:
        raise TooLargeError(f"The messages are longer than {MAX_CHARS:,} characters.")
    prompt = "\n\n".join(texts)
    system = phrases("clients.housekeeping.system")
    request = ModelRequest("chat", system, [Message("user", prompt)], background=True)
    try:
        async with asyncio.timeout(settings.turn_seconds):
            result = await coordinator.complete(request)
    except TimeoutError as error:
        raise UnavailableError("The model did not answer in time.") from error
    text = defang(without_cues(_REASONING.sub("", result.text))).strip()
    return _json_in(text) if wants_json else text


def _wants_json(response_format: Json | None) -> bool:
    return (response_format or {}).get("type") in ("json_object", "json_schema")


def _json_in(text: str) -> str:
    """Models put fences and remarks around it."""
    candidate = text[text.find("{") : text.rfind("}") + 1]
    with suppress(ValueError, RecursionError):
        json.loads(candidate)
        return candidate
    raise UnavailableError("The model did not answer with a JSON object.")
