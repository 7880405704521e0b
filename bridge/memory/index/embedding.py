"""The embedding model: fetching it, loading it, and turning text into vectors."""

import asyncio
import hashlib
import importlib
import logging
import os
import shutil
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from bridge.common.background import WorkerThread
from bridge.common.errors import ConfigError, UnavailableError
from bridge.common.phrases import Phrases, phrased
from bridge.settings import Settings
from bridge.settings.memory import DEFAULT_MODEL

if TYPE_CHECKING:
    import numpy as np
    from fastembed import TextEmbedding
    from numpy.typing import NDArray

    from bridge.memory.index.minilm import MiniLM

log = logging.getLogger(__name__)


_TOKENIZER = "tokenizer.json"
_WEIGHTS = "model_optimized.onnx"
# The makers' 8-bit file, then fastembed's own copy of the same model, which is twice the size.
SOURCES = {
    DEFAULT_MODEL: "onnx/model_quint8_avx2.onnx",  # Standard operators, so it runs on Arm too.
    "Qdrant/paraphrase-multilingual-MiniLM-L12-v2-onnx-Q": _WEIGHTS,
}

FOLDER = "models"


def open_default_model(weights: Path, tokenizer: Path, models: Path) -> "MiniLM":
    """Converts the files the first time that it sees them."""
    from bridge.memory.index.minilm import MiniLM

    # A download is a link into the hub's cache.
    files = weights.resolve(strict=True), tokenizer.resolve(strict=True)
    stamp = repr([(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    folder = models / f"slim-mapped-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    with FileLock(models / "slim.lock"):
        if not folder.exists():
            shutil.rmtree(draft := models / "slim-draft", ignore_errors=True)
            draft.mkdir()
            # In a process of its own, since this one would keep the memory that it takes.
            command = [sys.executable, "-P", "-m", MiniLM.__module__, *map(str, files), str(draft)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise OSError(done.stderr.strip().rpartition("\n")[2])
            for stale in set(models.glob("slim-*")) - {draft}:
                shutil.rmtree(stale)
            draft.rename(folder)
    return MiniLM(folder)


def _default_from_hub(models: Path, *, download: bool) -> "MiniLM":
    """The first source that works. The hub is asked only if none on disk does."""
    from huggingface_hub import hf_hub_download

    failures = {}
    for offline in (True, False) if download else (True,):
        for repository, weights in SOURCES.items():
            fetch = partial(hf_hub_download, repository, cache_dir=models, local_files_only=offline)
            try:
                return open_default_model(Path(fetch(weights)), Path(fetch(_TOKENIZER)), models)
            except Exception as error:  # noqa: BLE001 - raised below, if no other source works
                cause = error.__cause__ or error
                failures[repository] = _brief(cause)
                if not offline:
                    log.warning("No model from %s: %s", repository, cause)
    raise OSError("; ".join(dict.fromkeys(failures.values())))


def _brief(error: BaseException) -> str:
    """For the owner. The hub's own messages run to several paragraphs."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code}"
    return textwrap.shorten(str(error), 120, placeholder="…")


def _other_model(settings: Settings, *, download: bool) -> "TextEmbedding":
    if not sys.modules.get("fastembed"):
        sys.modules.pop("fastembed", None)  # Undoes `_import_libraries`.
    from fastembed import TextEmbedding
    from loguru import logger

    # Only fastembed's log says why a download failed. Otherwise it is noise.
    (logger.enable if download else logger.disable)("fastembed")
    name, folder = settings.memory.model, settings.memory.model_path
    if name.lower() not in {m["model"].lower() for m in TextEmbedding.list_supported_models()}:
        raise phrased(ConfigError, "embedding_unknown", name=name)
    return TextEmbedding(
        name,
        str(settings.home / FOLDER),
        threads=1,  # More only spin, and take the processor from the turn.
        cuda=False,
        lazy_load=True,
        specific_model_path=folder and str(folder),
        local_files_only=not download,
    )


def _import_libraries() -> None:
    # Embedded Qdrant searches with numpy, whose threads make it several times slower under load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Qdrant's client imports fastembed if it can: 14 MB that the default model has no use for.
    sys.modules.setdefault("fastembed", None)  # type: ignore[arg-type]
    try:
        importlib.import_module("onnxruntime")
        importlib.import_module("qdrant_client")
    except (ImportError, OSError) as error:
        raise phrased(UnavailableError, "embedding_libraries", cause=str(error)) from error


def fetch_model(settings: Settings, *, download: bool = True) -> "TextEmbedding | MiniLM":
    """Finds the model's files, downloading them with a progress bar if need be. It blocks."""
    _import_libraries()
    folder, models = settings.memory.model_path, settings.home / FOLDER
    if folder and not folder.is_dir():
        raise phrased(ConfigError, "embedding_folder", folder=folder)
    try:
        if settings.memory.model != DEFAULT_MODEL:
            return _other_model(settings, download=download)
        if folder:
            return open_default_model(folder / _WEIGHTS, folder / _TOKENIZER, models)
        return _default_from_hub(models, download=download)
    except ConfigError:
        raise
    except Exception as error:  # The hub's client, httpx and fastembed each have their own.
        problem = "unreadable" if folder else "download" if download else "absent"
        cause = str(error.__cause__ or error)
        raise phrased(UnavailableError, f"embedding_{problem}", cause=cause) from error


def prepare_model(settings: Settings, *, download: bool = True) -> None:
    """For setup and doctor: raises a BridgeError unless the model can be had and works."""
    if not settings.memory.words_only:
        Embedder(fetch_model(settings, download=download), Phrases(settings.language))


async def load_embedder(settings: Settings, thread: WorkerThread) -> "Embedder":
    await thread.run(_import_libraries)
    fetched: Future[TextEmbedding | MiniLM] = Future()
    fetched.set_running_or_notify_cancel()

    def fetch() -> None:
        try:
            fetched.set_result(fetch_model(settings))
        except Exception as error:  # noqa: BLE001 - raised again in whoever awaits it
            fetched.set_exception(error)

    # A daemon, since a download cannot be interrupted and must not hold up stopping.
    threading.Thread(target=fetch, name="download", daemon=True).start()
    model = await asyncio.wrap_future(fetched)
    return await thread.run(Embedder, model, Phrases(settings.language))


class Embedder:
    """Returns unit vectors with the mean direction of small talk projected out.

    That direction would make all casual sentences look similar, whatever they are about.
    """

    def __init__(self, model: "TextEmbedding | MiniLM", phrases: Phrases) -> None:
        import numpy as np

        self._model = model
        fillers = phrases("memory.fillers").splitlines()
        try:
            vectors = [_unit(next(iter(model.query_embed([text])))) for text in fillers]
        except Exception as error:  # onnxruntime and tokenizers raise bare Exceptions.
            raise phrased(UnavailableError, "embedding_unreadable", cause=str(error)) from error
        self._small_talk = _unit(np.mean(vectors, axis=0))
        self.size = len(self._small_talk)
        # Rounded, since the last bits depend on the routines that numpy picks for the processor.
        rounded = np.rint(self._small_talk * 1000).astype("int16")
        self.fingerprint = hashlib.sha256(rounded.tobytes()).hexdigest()[:16]
        """Differs whenever the vectors would, even if only the files under one name changed."""

    def embed_query(self, text: str) -> "NDArray[np.float32]":
        return self._project(next(iter(self._model.query_embed([text]))))

    def embed_passage(self, text: str) -> "NDArray[np.float32]":
        return self._project(next(iter(self._model.passage_embed([text]))))

    def _project(self, vector: "NDArray[np.generic]") -> "NDArray[np.float32]":
        unit = _unit(vector)
        return _unit(unit - (unit @ self._small_talk) * self._small_talk)


def _unit(vector: "NDArray[np.generic]") -> "NDArray[np.float32]":
    floats: NDArray[np.float32] = vector.astype("float32")
    floats /= float(floats @ floats) ** 0.5 or 1
    return floats
