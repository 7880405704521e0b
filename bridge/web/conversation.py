"""`/api/conversation`: a thread's chat log, with each plan's card in its present state."""

import re
from dataclasses import asdict, replace
from typing import Any

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.common.plan_ids import PLAN_ID
from bridge.common.tags import TAG_NAMES
from bridge.reports.outbox import DEFAULT_THREAD
from bridge.speech import speakable
from bridge.storage.chat_log import NEWEST, LogEntry
from bridge.web.http import validate
from bridge.web.services import Services

# A card whose last line approves a plan. Only code can write a card or a plan's id.
_PLAN_CARD = re.compile(
    r"(?<=```\n)【[^\n】]*】(?P<body>(?:(?!```).)*?)"
    rf"\n(?:承認|approve) (?P<id>{PLAN_ID})(?=\n```)",
    re.DOTALL,
)


class LogQuery(BaseModel):
    thread: str = Field(default=DEFAULT_THREAD, max_length=200)
    before: int = Field(default=NEWEST, ge=1, le=NEWEST)
    limit: int = Field(default=50, ge=1, le=200)


class LogReader:
    """Gives entries as they are to be shown now."""

    def __init__(self, services: Services) -> None:
        self._log = services.chat_log
        self._plans = services.ops.plans
        self._characters = services.characters
        self._say = services.phrases

    async def page(self, thread: str, most: int, before: int = NEWEST) -> list[LogEntry]:
        """Newest first."""
        return [self._present(entry) for entry in await self._log.page(thread, most, before)]

    def speaker(self, entry: LogEntry) -> str:
        characters = self._characters
        if not entry.character:  # No reply has begun, or the default character was never left.
            return (characters.all[0] if entry.report else characters.active).name
        return next((c.name for c in characters.all if c.id == entry.character), entry.character)

    def _present(self, entry: LogEntry) -> LogEntry:
        if entry.state == "imported":
            return replace(entry, reply=speakable(entry.reply, TAG_NAMES), state="done")
        return replace(entry, reply=_PLAN_CARD.sub(self._current_card, entry.reply))

    def _current_card(self, card: re.Match[str]) -> str:
        """A plan that no longer waits has its state as the title, and no lines to decide it."""
        plan = self._plans.get(card["id"])
        if not plan or plan.state == "pending":
            return card[0]
        say = self._say
        to_reject = say("ops.card.to_reject", line=say("ops.card.reject", id=plan.id))
        body = card["body"].removesuffix(f"\n{to_reject}\n{say('ops.card.how')}")
        return f"【{say(f'console.plans.state.{plan.state}')}】{body}\n{plan.id}"


def routes(services: Services) -> list[BaseRoute]:
    reader = LogReader(services)

    def describe(entry: LogEntry) -> dict[str, Any]:
        return asdict(entry) | {"name": reader.speaker(entry)}

    async def read(request: Request) -> Response:
        query = _query(request)
        entries = await reader.page(query.thread, query.limit + 1, query.before)
        shown = entries[: query.limit][::-1]
        before = shown[0].id if len(entries) > query.limit else None
        page = {"entries": [*map(describe, shown)], "before": before}
        return JSONResponse(page, headers={"cache-control": "no-store"})

    async def clear(request: Request) -> Response:
        await services.chat_log.clear(_query(request).thread)
        return Response(status_code=204)

    return [Route("/api/conversation", read), Route("/api/conversation", clear, methods=["DELETE"])]


def _query(request: Request) -> LogQuery:
    return validate({key: value for key, value in request.query_params.items() if value}, LogQuery)
