"""Searching from a command, with or without a running bridge."""

from contextlib import aclosing

from bridge.client import connect
from bridge.core import open_core
from bridge.errors import BridgeError
from bridge.memory.fact import Fact
from bridge.memory.facts import Facts
from bridge.memory.recall import Recall
from bridge.memory.shelf import Shelf
from bridge.settings import Settings

_LIMIT = 10
_HINDRANCES = {
    "stopped": "The bridge is not running",
    "loading": "The index is still being made",
    "words-only": "The model or its index cannot be used (see `avatar-bridge doctor`)",
}


async def search_anywhere(settings: Settings, query: str) -> tuple[list[Fact], str | None]:
    """What was found, and what kept the model from helping, if anything did."""
    query = query.encode(errors="ignore").decode()
    try:
        async with connect(settings) as client:
            response = await client.get(
                "/api/memories", params={"q": query or " ", "limit": _LIMIT}
            )
            state = (await client.get("/api/status")).json()["memory"]
        found = [Fact(**fields) for fields in response.json()]
    except BridgeError:  # Nothing answers, or another home's bridge does.
        async with open_core(settings) as core, aclosing(Shelf(core, "memories")) as shelf:
            found = await Recall(core, Facts(core.db, core.clock), shelf).search(query, _LIMIT)
        state = "stopped"
    return found, None if settings.memory.words_only else _HINDRANCES.get(state)
