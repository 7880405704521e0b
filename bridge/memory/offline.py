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


async def search_anywhere(settings: Settings, query: str) -> tuple[list[Fact], bool]:
    """What was found, and whether the bridge's model was missed."""
    query = query.encode(errors="ignore").decode()
    try:
        async with connect(settings) as client:
            response = await client.get(
                "/api/memories", params={"q": query or " ", "limit": _LIMIT}
            )
        return [Fact(**fields) for fields in response.json()], False
    except BridgeError:  # Nothing answers, or another home's bridge does.
        async with open_core(settings) as core, aclosing(Shelf(core, "memories")) as shelf:
            found = await Recall(core, Facts(core.db, core.clock), shelf).search(query, _LIMIT)
        return found, not settings.memory.words_only
