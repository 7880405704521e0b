import random
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.memory import conversations
from bridge.memory.index.words import share_of, words_in
from bridge.storage.database import Database
from bridge.storage.transcript import Thread, ThreadState

NOUNS = ["札幌", "温泉", "自転車", "カメラ", "図書館", "mars"]


@pytest.mark.parametrize("seed", range(3))
async def test_reading_back_in_batches_finds_the_turns_that_reading_everything_would(
    tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(conversations, "_BATCH_SIZE", 7)
    draw, clock = random.Random(seed), Clock(ZoneInfo("Asia/Tokyo"))
    said = ["と".join(draw.sample(NOUNS, draw.choice([1, 1, 1, 2, 3]))) for _ in range(60)]
    now = Thread("owner:default", False, len(said) - 1, ThreadState())
    sql = (
        "INSERT INTO messages (thread, turn, role, text, character, guest, created_at)"
        " VALUES ('owner:default', ?1, 'user', ?2, '', 0, ?1)"
    )
    with closing(Database(tmp_path / "db")) as db:
        await db.transact(lambda connection: connection.executemany(sql, [*enumerate(said)]))
        for size in range(1, len(NOUNS) + 1):
            words = words_in(query := "と".join(draw.sample(NOUNS, size)))
            shares = [(share_of(words, text), turn) for turn, text in enumerate(said[:-1])]
            best = [turn for share, turn in sorted(shares, reverse=True) if share >= 0.3]
            found = conversations.exchanges_about(clock, Phrases("ja"), db, query, None, now)
            assert [exchange.at for exchange in found] == best[: conversations.MAX_TURNS]
