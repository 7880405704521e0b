"""The one SQLite file that is the record of everything.

Reads run on the caller's thread: under WAL they never wait, so an indexed read is fine on the event
loop. Writes queue for one thread, which commits all that are waiting with a single fsync.
"""

import asyncio
import queue
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from bridge.common.errors import StorageError
from bridge.common.phrases import phrased

T = TypeVar("T")
Write = tuple[Callable[[sqlite3.Connection], Any], Future[Any]]

FILE_NAME = "bridge.db"
MIGRATIONS = Path(__file__).parent / "migrations"
IDLE_LOG_BYTES = 4 * 1024**2
"""The write-ahead log would otherwise stay as large as the largest import."""
DEFER_SECONDS = 0.02


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: list[sqlite3.Connection] = []
        self._idle_readers: list[sqlite3.Connection] = []
        self._writes: deque[Write] = deque()
        self._wake: queue.SimpleQueue[bool] = queue.SimpleQueue()  # False ends the loop.
        try:
            self._writer = self._connect()
            self._writer.execute("PRAGMA journal_mode = WAL")
            self._writer.execute(f"PRAGMA journal_size_limit = {IDLE_LOG_BYTES}")
            self._migrate()
        except (sqlite3.Error, StorageError) as error:
            self._disconnect()
            damaged = type(error) is sqlite3.DatabaseError  # Its subclasses have other causes.
            key = "database.damaged" if damaged else "database.unopened"
            raise phrased(StorageError, key, path=path, cause=error) from error
        self._thread = threading.Thread(target=self._write_loop, name="db", daemon=True)
        self._thread.start()

    def read(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return list(self.iterate(sql, *values))

    def iterate(self, sql: str, *values: object) -> Iterator[sqlite3.Row]:
        """Reads no further than the caller takes."""
        try:  # A pool, since thread-local connections would outlive short-lived threads.
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
            reader.execute("PRAGMA query_only = ON")
        try:
            with closing(reader.execute(sql, values)) as rows:
                yield from rows
        finally:
            self._idle_readers.append(reader)

    def one(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.read(sql, *values)), None)

    def write(self, sql: str, *values: object) -> asyncio.Future[list[sqlite3.Row]]:
        """One statement. The result is the rows of its RETURNING clause."""
        return self.transact(lambda connection: connection.execute(sql, values).fetchall())

    def transact(
        self, work: Callable[[sqlite3.Connection], T], *, defer: bool = False
    ) -> asyncio.Future[T]:
        """Queues `work` at once. It happens whole or not at all, and is on disk when awaited.

        With `defer` it keeps its place, but waits up to `DEFER_SECONDS` to share the next commit.
        A turn's early writes then leave the GIL alone until the model has been asked.
        """
        if not defer:
            return asyncio.wrap_future(self.submit(work))
        future = self._enqueue(work)
        asyncio.get_running_loop().call_later(DEFER_SECONDS, self._wake_unless_done, future)
        return asyncio.wrap_future(future)

    def submit(self, work: Callable[[sqlite3.Connection], T]) -> Future[T]:
        """`transact` for code that is not on the event loop."""
        future = self._enqueue(work)
        self.flush()
        return future

    def flush(self) -> None:
        """Commits the deferred writes now."""
        self._wake.put(True)

    def get_state(self, key: str) -> str | None:
        """A small value that must outlive a restart."""
        row = self.one("SELECT value FROM state WHERE key = ?", key)
        return row["value"] if row else None

    async def set_state(self, key: str, value: str) -> None:
        await self.write("REPLACE INTO state VALUES (?, ?)", key, value)

    def close(self) -> None:
        self._wake.put(False)
        self._thread.join()
        self._disconnect()

    def _wake_unless_done(self, future: Future[Any]) -> None:
        if not future.done():
            self.flush()

    def _enqueue(self, work: Callable[[sqlite3.Connection], T]) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # A caller that is cancelled does not undo it.
        self._writes.append((work, future))
        return future

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=10, isolation_level=None, check_same_thread=False
        )
        self._connections.append(connection)
        connection.row_factory = sqlite3.Row
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        )
        return connection

    def _disconnect(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _migrate(self) -> None:
        scripts = {int(path.name[:3]): path for path in sorted(MIGRATIONS.glob("*.sql"))}
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > max(scripts):
            raise phrased(StorageError, "database.newer")
        due = [path.read_text(encoding="utf-8") for n, path in scripts.items() if n > version]
        if due:
            steps = ["BEGIN IMMEDIATE", *due, f"PRAGMA user_version = {max(scripts)}", "COMMIT"]
            self._writer.executescript(";\n".join(steps))

    def _write_loop(self) -> None:
        running = True
        while running:
            running = self._wake.get()
            if writes := [self._writes.popleft() for _ in range(len(self._writes))]:
                self._commit(writes)

    def _commit(self, writes: list[Write]) -> None:
        try:
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                results = [work(self._writer) for work, _ in writes]
        except Exception as error:  # noqa: BLE001 - raised again in whoever awaits the write
            if len(writes) > 1:  # One at a time, so that only the faulty one fails.
                for write in writes:
                    self._commit([write])
            elif isinstance(error, sqlite3.OperationalError):
                writes[0][1].set_exception(StorageError(f"Could not save: {error}."))
            else:
                writes[0][1].set_exception(error)
        else:
            for (_, future), result in zip(writes, results, strict=True):
                future.set_result(result)
