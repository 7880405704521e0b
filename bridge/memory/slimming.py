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

_TOKENIZER = "tokenizer.json"
_SHARED = (
    "model_optimized.onnx",
    "config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
# From accented Latin to Greek Extended, then Yi and Hangul.
_FOREIGN_LETTER = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\ua000-\ud7ff]")


def slim_copy(original: Path, models: Path) -> Path:
    files = [(original / name).resolve(strict=True) for name in (_TOKENIZER, *_SHARED)]
    stamp = repr([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    folder = models / f"slim-{hashlib.sha256(stamp.encode(errors='replace')).hexdigest()[:12]}"
    with FileLock(models / "slim.lock"):
        if not folder.exists():
            for stale in models.glob("slim-*"):
                shutil.rmtree(stale)
            (draft := models / "slim-draft").mkdir()
            (draft / _TOKENIZER).write_text(_pruned(files[0]), encoding="utf-8")
            for name, file in zip(_SHARED, files[1:], strict=True):
                try:
                    os.link(file, draft / name)
                except OSError:  # It is on another disk.
                    shutil.copyfile(file, draft / name)
            draft.rename(folder)
    return folder


def _pruned(file: Path) -> str:
    tokenizer = json.loads(file.read_bytes())
    for entry in tokenizer["model"]["vocab"]:
        if len(entry[0]) > 1 and _FOREIGN_LETTER.search(entry[0]):
            entry[0] = "\0"  # Blanked, not removed, since a piece's place is its id.
    return json.dumps(tokenizer, ensure_ascii=False)
