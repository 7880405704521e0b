import asyncio
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from bridge.common.errors import StorageError
from bridge.common.invocation import localize
from bridge.storage.database import IDLE_LOG_BYTES, Database


async def test_a_faulty_write_takes_no_other_with_it_and_a_cancelled_one_still_happens(tmp_path):
    with closing(Database(tmp_path / "db")) as db:
        queued = threading.Event()
        db.submit(lambda connection: queued.wait(10))
        insert = "INSERT INTO state VALUES (?, 'x')"
        first, repeat, cancelled, last = (db.write(insert, key) for key in "aabc")
        cancelled.cancel()
        queued.set()
        await asyncio.gather(first, last)
        with pytest.raises(sqlite3.IntegrityError):
            await repeat
        assert [row["key"] for row in db.read("SELECT key FROM state WHERE value = ?", "x")] == [
            "a",
            "b",
            "c",
        ]


async def test_a_deferred_write_keeps_its_place_and_is_saved_even_if_no_other_follows(tmp_path):
    def put(value):
        return lambda connection: connection.execute("REPLACE INTO state VALUES ('k', ?)", [value])

    with closing(Database(tmp_path / "db")) as db:
        await asyncio.gather(db.transact(put("early"), defer=True), db.transact(put("late")))
        assert db.get_state("k") == "late"
        await asyncio.wait_for(db.transact(put("alone"), defer=True), 10)
        assert db.get_state("k") == "alone"
        db.transact(put("at the stop"), defer=True)
    with closing(Database(tmp_path / "db")) as db:
        assert db.get_state("k") == "at the stop"


def test_a_file_from_a_newer_release_or_a_damaged_one_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(StorageError, match="newer"):
        Database(tmp_path / "newer")
    (tmp_path / "damaged").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match="damaged cannot be opened") as refusal:
        Database(tmp_path / "damaged")
    assert localize("avatar-bridge restore") in refusal.value.advice
    assert (tmp_path / "damaged").read_bytes() == b"not a database" * 100


def test_threads_that_come_and_go_leave_no_open_file_behind(tmp_path):
    with closing(Database(tmp_path / "db")) as db:
        db.read("SELECT * FROM state")
        before = len(psutil.Process().open_files())
        for _ in range(20):
            thread = threading.Thread(target=db.read, args=("SELECT * FROM state",))
            thread.start()
            thread.join()
        assert len(psutil.Process().open_files()) == before


async def test_the_write_ahead_log_shrinks_after_a_large_write(tmp_path):
    with closing(Database(tmp_path / "db")) as db:
        await db.set_state("large", "x" * 2 * IDLE_LOG_BYTES)
        await db.set_state("small", "x")
        assert (tmp_path / "db-wal").stat().st_size <= IDLE_LOG_BYTES
