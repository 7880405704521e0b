import asyncio
from contextlib import closing
from zoneinfo import ZoneInfo

import pytest

from bridge.common.clock import Clock
from bridge.storage import chat_log, database
from bridge.storage.chat_log import ChatLog
from bridge.storage.database import Database
from bridge.storage.transcript import Thread, ThreadState


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path / "db")) as db:
        yield db


def say(log, text):
    with log.record(Thread("owner:default", False, 0, ThreadState()), text, []):
        pass


async def test_a_page_does_not_wait_out_a_deferred_write(db, monkeypatch):
    monkeypatch.setattr(database, "DEFER_SECONDS", 3600)
    log = ChatLog(db, Clock(ZoneInfo("Asia/Tokyo")))
    say(log, "hello")
    (entry,) = await asyncio.wait_for(log.page("default", 10), 20)
    assert (entry.message, entry.state) == ("hello", "done")


async def test_clearing_erases_every_batch_and_keeps_what_is_said_meanwhile(db, monkeypatch):
    monkeypatch.setattr(chat_log, "_BATCH_SIZE", 1)
    log = ChatLog(db, Clock(ZoneInfo("Asia/Tokyo")))
    for number in range(5):
        say(log, f"old {number}")
    await log.page("default", 10)
    clearing = asyncio.create_task(log.clear("default"))
    await asyncio.sleep(0)
    say(log, "new")
    await clearing
    assert [entry.message for entry in await log.page("default", 10)] == ["new"]
    assert len(db.read("SELECT * FROM chat_log")) == 1
