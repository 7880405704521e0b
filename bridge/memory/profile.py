"""The facts that are in every owner prompt."""

import sqlite3
from collections import Counter
from dataclasses import dataclass

from bridge.core import Core
from bridge.memory.fact import one_line

# What was just said gets in even when the profile is full. It competes from the next day on.
_NEWCOMERS = 8
# The plus keeps SQLite on the index that gives the order.
_ELIGIBLE = "SELECT id, text FROM memories WHERE +day IS NULL AND (source = 'owner' OR pinned)"
_RANK = "lasting + 2.0 * ranked_uses / (ranked_uses + 5)"
_SHORTEST_LINE = 6


@dataclass(frozen=True, slots=True)
class Selection:
    text: str
    ids: frozenset[int]
    complete: bool
    """No memory is left outside it."""


class Profile:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._selections: dict[int, Selection] = {}
        self.uses: Counter[int] = Counter()
        """Those not saved yet. A write during the turn would keep its reply waiting."""

    def of(self, lane: str) -> Selection:
        settings = self._core.settings
        most, cap = settings.memory.profile_chars, settings.profile_limit(lane)
        room = most if cap is None else min(most, cap)
        if room not in self._selections:
            self._selections[room] = self._select(room)
        return self._selections[room]

    def refresh(self) -> bool:
        """Whether a prompt that has been used is now different."""
        before = self._selections
        self._selections = {room: self._select(room) for room in before}
        return any(self._selections[room].text != before[room].text for room in before)

    async def save_uses(self) -> None:
        counts = [(count, fact) for fact, count in self.uses.items()]
        self.uses.clear()
        if counts:
            sql = "UPDATE memories SET uses = uses + ? WHERE id = ?"
            await self._core.db.transact(lambda db: db.executemany(sql, counts).rowcount)

    async def reorder(self) -> None:
        """Takes up the uses so far, at most once a day, since each change costs the cache."""
        clock, db = self._core.clock, self._core.db
        await self.save_uses()
        if clock.local(self._ordered_at).date() != clock.now().date():
            await db.write("UPDATE memories SET ranked_uses = uses WHERE ranked_uses != uses")
            await db.keep_state("profile_ordered_at", str(clock.time()))

    @property
    def _ordered_at(self) -> float:
        return float(self._core.db.recall_state("profile_ordered_at") or 86_400)

    def _select(self, room: int) -> Selection:
        read, most = self._core.db.read, room // _SHORTEST_LINE + 1
        ranked = f"{_ELIGIBLE} AND pinned = ? ORDER BY {_RANK} DESC, id DESC LIMIT ?"
        new = f"{_ELIGIBLE} AND updated_at >= ? ORDER BY updated_at DESC, id DESC LIMIT ?"
        pinned, others = read(ranked, True, most), read(ranked, False, most)
        seated = _fitting([*pinned, *read(new, self._ordered_at, _NEWCOMERS), *others], room)
        order = dict.fromkeys([*(row["id"] for row in (*pinned, *others)), *seated])
        text = "\n".join(seated[fact] for fact in order if fact in seated)
        (count,) = read("SELECT count(*) FROM memories")[0]
        return Selection(text, frozenset(seated), count == len(seated))


def _fitting(rows: list[sqlite3.Row], room: int) -> dict[int, str]:
    seated: dict[int, str] = {}
    for fact, text in rows:
        if fact not in seated and len(text) <= room:
            seated[fact] = one_line(text)
            room -= len(text) + 1
    return seated
