"""The default model's files, made as small as they can be without changing what is recalled.

The weights are its makers' 8-bit ones: fastembed's own copy is 16-bit, and so twice as large and as
slow. The tokenizer of fifty languages takes more memory than those, so it keeps whole words of
Japanese and English only. They are split exactly as before; other scripts, a letter at a time.
"""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

from filelock import FileLock

from bridge.settings.memory import DEFAULT_MODEL

PUBLISHED_WEIGHTS = "onnx/model_quint8_avx2.onnx"  # Standard operators, so it runs on Arm too.
# The model was trained on this many, though some copies of its files allow 512.
MAX_TOKENS = 128
_TOKENIZER = "tokenizer.json"
_LIMITS = "tokenizer_config.json"
_WEIGHTS = "model_optimized.onnx"
_OPTIONAL = ("config.json", "special_tokens_map.json")
# From accented Latin to Greek Extended, then Yi and Hangul.
_FOREIGN_LETTER = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u1fff\ua000-\ud7ff]")


def files_in(folder: Path) -> dict[str, Path]:
    names = [_TOKENIZER, _LIMITS, _WEIGHTS, *(n for n in _OPTIONAL if (folder / n).exists())]
    return {name: folder / name for name in names}


def files_from_hub(models: Path, *, download: bool) -> dict[str, Path]:
    """The hub is asked only for what is not on disk yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(name: str) -> Path:
        if isinstance(cached := try_to_load_from_cache(DEFAULT_MODEL, name, models), str):
            return Path(cached)
        return Path(
            hf_hub_download(DEFAULT_MODEL, name, cache_dir=models, local_files_only=not download)
        )

    weights = {_WEIGHTS: fetch(PUBLISHED_WEIGHTS)}
    return weights | {name: fetch(name) for name in (_TOKENIZER, _LIMITS, *_OPTIONAL)}


def slim_copy(originals: dict[str, Path], models: Path) -> Path:
    """A folder that fastembed can load."""
    # A download is a link into the hub's cache.
    files = {name: path.resolve(strict=True) for name, path in originals.items()}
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
