from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from bridge.memory.index.vectors import FOLDER, VectorStore
from bridge.storage.database import Database


@pytest.mark.parametrize("deleted", [1, 3], ids=["one", "all"])
async def test_deleted_passages_leave_no_text_in_the_index(tmp_path, deleted):
    settings = SimpleNamespace(home=tmp_path, memory=SimpleNamespace(qdrant_url=None))
    embedder = SimpleNamespace(fingerprint="flat", size=2, embed_passage=lambda text: np.ones(2))

    def index_and_read_back():
        with closing(VectorStore(settings, db, "passages", embedder)) as vectors:
            for row in vectors.open():
                vectors.update(row)
        files = (tmp_path / FOLDER).rglob("*")
        return b"".join(file.read_bytes() for file in files if file.is_file())

    with closing(Database(tmp_path / "db")) as db:
        await db.write("INSERT INTO documents VALUES ('a', 'a', 'old', NULL)")
        for row in enumerate(["DB_PASS=hunter2", "second", "third"], 1):
            await db.write("INSERT INTO passages VALUES (?, 'a', '', ?)", *row)
        assert b"hunter2" in index_and_read_back()
        await db.write("DELETE FROM passages WHERE id <= ?", deleted)
        assert b"hunter2" not in index_and_read_back()
