"""Runs the default embedding model with its two large tables left on disk.

Loaded whole, the tokenizer's 250,000 pieces and their vectors take over 300 MB, and a text uses a
few dozen of them. So the pieces are looked up in SQLite, and onnxruntime maps the weights.
"""

import ctypes
import json
import mmap
import os
import sqlite3
import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.models import Unigram

# The model was trained on this many, though some copies of its files allow 512.
MAX_TOKENS = 128
_MAX_CHARS = 1_000
_MAX_PIECE_CHARS = 16
_START, _END, _UNKNOWN = 0, 2, 3
_WEIGHTS = "weights.bin"
_PROVIDERS = ["CPUExecutionProvider"]


def convert(weights: Path, tokenizer: Path, folder: Path) -> None:
    """Writes the files that `MiniLM` reads."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(folder / "graph.onnx")
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", _WEIGHTS
    )
    onnxruntime.InferenceSession(str(weights), options, _PROVIDERS)
    _write_out(folder / _WEIGHTS)

    described = json.loads(tokenizer.read_bytes())
    pieces = described["model"]["vocab"]
    with closing(sqlite3.connect(folder / "pieces.db")) as db, db:
        db.execute("CREATE TABLE pieces (piece TEXT PRIMARY KEY, score, id) WITHOUT ROWID")
        rows = ((piece, score, number) for number, (piece, score) in enumerate(pieces))
        db.executemany("REPLACE INTO pieces VALUES (?, ?, ?)", rows)
    described["model"]["vocab"], described["added_tokens"] = pieces[: _UNKNOWN + 1], []
    (folder / "tokenizer.json").write_text(json.dumps(described), encoding="utf-8")


def _write_out(file: Path) -> None:
    """Linux caches a new file in blocks of megabytes, and maps a whole block to read one row."""
    if sys.platform == "linux":
        with file.open("rb") as written:
            os.fsync(written)
            os.posix_fadvise(written.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _turn_off_read_ahead(file: Path) -> None:
    """A token's vector is 384 bytes, and those beside it in the file belong to unrelated tokens."""
    if sys.platform == "linux":
        path, madvise = str(file.resolve()), ctypes.CDLL(None).madvise
        for mapping in psutil.Process().memory_maps(grouped=False):
            if mapping.path == path:
                start, end = (int(address, 16) for address in mapping.addr.split("-"))
                madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_RANDOM)


class MiniLM:
    """Has the two methods of fastembed's `TextEmbedding` that the bridge calls."""

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More only spin, and take the processor from the turn.
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(
            str(folder / "graph.onnx"), options, _PROVIDERS
        )
        _turn_off_read_ahead(folder / _WEIGHTS)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._splitter = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # Memories and documents are embedded on different threads, which take turns with it.
        self._pieces = sqlite3.connect(folder / "pieces.db", check_same_thread=False)
        self._pieces.execute("PRAGMA cache_size = 64")
        self._pieces_lock = threading.Lock()
        weakref.finalize(self, self._pieces.close)

    def token_ids(self, text: str) -> list[int]:
        text = self._splitter.normalizer.normalize_str(text[:_MAX_CHARS])
        words = [word for word, _ in self._splitter.pre_tokenizer.pre_tokenize_str(text)]
        substrings = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + _MAX_PIECE_CHARS, len(word)) + 1)
        }
        # As one row, since each further row would be another wait for the GIL.
        with self._pieces_lock:
            (found,) = self._pieces.execute(
                "SELECT json_group_array(json_array(piece, score, pieces.id))"
                " FROM json_each(?) JOIN pieces ON piece = value",
                (json.dumps([*substrings], ensure_ascii=False),),
            ).fetchall()
        known = json.loads(found[0])
        known.insert(0, ("<unk>", 0.0, _UNKNOWN))
        # Only pieces that occur in the text can be chosen, so this splits as the full model does.
        model = Unigram([(piece, score) for piece, score, _ in known], 0, False)
        ids = [known[token.id][2] for word in words for token in model.tokenize(word)]
        return [_START, *ids[: MAX_TOKENS - 2], _END]

    def query_embed(self, texts: Iterable[str]) -> Iterator[NDArray[np.float32]]:
        for text in texts:
            ids = np.array([self.token_ids(text)], np.int64)
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            states = self._session.run(None, {name: given[name] for name in self._inputs})[0]
            yield states[0].mean(axis=0, dtype=np.float32)

    passage_embed = query_embed


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
