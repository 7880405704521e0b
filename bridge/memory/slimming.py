"""A copy of the default model whose tokenizer knows whole words of Japanese and English only.

The tokenizer of fifty languages takes more memory than the model itself. Japanese and English are
split exactly as before; other scripts are read a letter at a time.
"""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

from filelock import FileLock

# The model was trained on this many, though some copies of its files allow 512.
MAX_TOKENS = 128
_TOKENIZER = "tokenizer.json"
_LIMITS = "tokenizer_config.json"
_WEIGHTS = "model_optimized.onnx"
_OPTIONAL = ("config.json", "special_tokens_map.json")
# From accented Latin to Greek Extended, then Yi and Hangul.
_FOREIGN_LETTER = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\ua000-\ud7ff]")


def slim_copy(original: Path, models: Path) -> Path:
    names = [_TOKENIZER, _LIMITS, _WEIGHTS, *(n for n in _OPTIONAL if (original / n).exists())]
    # A download is a folder of links into the hub's cache.
    files = {name: (original / name).resolve(strict=True) for name in names}
    stamp = repr([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files.values()])
    folder = models / f"slim-{hashlib.sha256(stamp.encode(errors='replace')).hexdigest()[:12]}"
    with FileLock(models / "slim.lock"):
        if not folder.exists():
            for stale in models.glob("slim-*"):
                shutil.rmtree(stale)
            (draft := models / "slim-draft").mkdir()
            _write(files, draft)
            draft.rename(folder)
    return folder


def _write(files: dict[str, Path], folder: Path) -> None:
    limits = json.loads(files[_LIMITS].read_bytes()) | {"model_max_length": MAX_TOKENS}
    (folder / _LIMITS).write_text(json.dumps(limits), encoding="utf-8")
    (folder / _TOKENIZER).write_text(_pruned(files[_TOKENIZER]), encoding="utf-8")
    for name in files.keys() - {_TOKENIZER, _LIMITS}:
        try:
            os.link(files[name], folder / name)
        except OSError:  # It is on another disk.
            shutil.copyfile(files[name], folder / name)


def _pruned(file: Path) -> str:
    tokenizer = json.loads(file.read_bytes())
    for entry in tokenizer["model"]["vocab"]:
        if len(entry[0]) > 1 and _FOREIGN_LETTER.search(entry[0]):
            entry[0] = "\0"  # Blanked, not removed, since a piece's place is its id.
    return json.dumps(tokenizer, ensure_ascii=False)
