"""One table's collection in Qdrant. Embedded Qdrant is not thread-safe, so one thread calls it."""

import gc
import logging
import shutil
from collections.abc import Callable, Sequence
from typing import Any, cast

from qdrant_client import QdrantClient, models

from bridge.memory.index.embedding import Embedder
from bridge.settings import Settings
from bridge.storage.database import Database

log = logging.getLogger(__name__)

FOLDER = "index"
_TIMEOUT_SECONDS = 3
_PAGE_SIZE = 1_000


def connect(settings: Settings) -> QdrantClient:
    url, key = settings.memory.qdrant_url or "", settings.memory.qdrant_api_key
    return QdrantClient(
        url,
        # For a URL that names no port. The client would add 6333 even behind a TLS proxy.
        port=443 if url.startswith("https:") else 6333,
        api_key=key.get_secret_value() if key else None,
        timeout=_TIMEOUT_SECONDS,
        check_compatibility=False,
    )


class VectorStore:
    def __init__(self, settings: Settings, db: Database, table: str, embedder: Embedder) -> None:
        self._settings = settings
        self._db = db
        self._table = table
        self._embedder = embedder
        self._collection = f"avatar_bridge_{db.get_state('index_id')}_{table}"
        # One folder per table, so that indexing documents never holds up recall.
        self._folder = None if settings.memory.qdrant_url else settings.home / FOLDER / table
        self._client: QdrantClient | None = None
        self._hashes: dict[int, int] = {}
        """The hash of each point's text, by row id."""

    def open(self) -> list[int]:
        """Returns the ids of the rows in which the collection differs from the table."""
        try:
            usable = self._load()
        except Exception as error:  # Damage shows as any error, from pickle to JSON.
            if not self._folder:
                raise
            log.warning("The index in %s is damaged (%r), so it is rebuilt.", self._folder, error)
            usable = False
        rows = self._db.read(f"SELECT id, text FROM {self._table}_meaning")
        wanted = {row: hash(text) for row, text in rows}
        # If every point is stale, deleting them one by one would be slow.
        if not usable or (self._hashes and self._hashes.keys().isdisjoint(wanted)):
            self._start_empty()
        if self._client and self._folder:
            # Only some builds of SQLite overwrite deleted text by default, and Windows' does not.
            local = cast(Any, self._client)._client.collections[self._collection]
            local.storage.storage.execute("PRAGMA secure_delete = ON")
        return sorted({row for row, _ in wanted.items() ^ self._hashes.items()})

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def update(self, row: int) -> None:
        """Adds, replaces or deletes the row's point, to match the table."""
        record = self._db.one(f"SELECT text FROM {self._table}_meaning WHERE id = ?", row)
        if not self._client or self._hashes.get(row) == (hash(record[0]) if record else None):
            return
        if record:
            vector = {self._embedder.fingerprint: self._embedder.embed_passage(record[0]).tolist()}
            point = models.PointStruct(id=row, vector=vector, payload={"text": record[0]})
            self._client.upsert(self._collection, [point])
            self._hashes[row] = hash(record[0])
        else:
            self._client.delete(self._collection, models.PointIdsList(points=[row]))
            del self._hashes[row]

    def similarities(
        self, query: str, limit: int, also: Callable[[], Sequence[int]]
    ) -> dict[int, float]:
        """The cosines of the nearest rows, and of those that `also` finds concurrently."""
        if not self._client or not self._hashes:
            return {}
        name, vector = self._embedder.fingerprint, self._embedder.embed_query(query)
        nearest = self._client.query_points(
            self._collection, vector, using=name, limit=limit, with_payload=False
        )
        cosines = {int(point.id): point.score for point in nearest.points}
        if others := [row for row in also() if row not in cosines]:
            for point in self._client.retrieve(
                self._collection, others, with_payload=False, with_vectors=True
            ):
                assert isinstance(point.vector, dict)
                cosines[int(point.id)] = float(vector @ point.vector[name])  # type: ignore[operator]
        return cosines

    def _connect(self) -> QdrantClient:
        client = QdrantClient(path=str(self._folder)) if self._folder else connect(self._settings)
        self._client, self._hashes = client, {}
        return client

    def _load(self) -> bool:
        """Returns whether the collection exists and has this model's vectors."""
        client = self._connect()
        if not client.collection_exists(self._collection):
            return False
        stored = client.get_collection(self._collection).config.params.vectors
        if usable := isinstance(stored, dict) and self._embedder.fingerprint in stored:
            self._read_points(client)
        return usable

    def _start_empty(self) -> None:
        self.close()
        if self._folder:
            # Qdrant's own deletion leaves the file open, so on Windows its points would come back.
            gc.collect()  # Closes what a client that failed to load left open.
            shutil.rmtree(self._folder)
        client = self._connect()
        if client.collection_exists(self._collection):
            client.delete_collection(self._collection)
        shape = models.VectorParams(size=self._embedder.size, distance=models.Distance.DOT)
        client.create_collection(self._collection, {self._embedder.fingerprint: shape})

    def _read_points(self, client: QdrantClient) -> None:
        offset = None
        while True:
            points, offset = client.scroll(self._collection, limit=_PAGE_SIZE, offset=offset)
            self._hashes |= {int(p.id): hash(str((p.payload or {}).get("text"))) for p in points}
            if offset is None:
                return
