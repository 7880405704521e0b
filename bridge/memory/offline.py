"""Searching the memory from a command, with or without a running bridge."""

from contextlib import aclosing, closing

from bridge.client import connect
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError
from bridge.memory.facts.fact import Fact
from bridge.memory.facts.recall import Recall
from bridge.memory.facts.store import FactStore
from bridge.memory.index.hybrid import HybridIndex
from bridge.settings import Settings
from bridge.storage.database import FILE_NAME, Database

_LIMIT = 10


async def search_anywhere(settings: Settings, query: str) -> tuple[list[Fact], str | None]:
    """Asks the running bridge, or else the database. If only words matched, it gives its state."""
    try:
        async with connect(settings) as client:
            response = await client.get(
                "/api/memories", params={"q": query or " ", "limit": _LIMIT}
            )
            state = (await client.get("/api/status")).json()["memory"]
        found = [Fact(**fields) for fields in response.json()]
    except BridgeError:  # Nothing answers, or another home's bridge does.
        clock = Clock(settings.timezone)
        with closing(Database(settings.home / FILE_NAME)) as db:
            async with aclosing(HybridIndex(settings, db, "memories")) as index:
                await (facts := FactStore(db, clock)).reindex()
                found = await Recall(clock, facts, index).search(query, _LIMIT)
        state = "stopped"
    return found, None if settings.memory.words_only or state == "ready" else state
