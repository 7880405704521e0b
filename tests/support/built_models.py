"""Models that the tests build once, and keep under HF_HOME."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock


def _folder(name):
    cache = os.environ.get("HF_HOME") or Path.home() / ".cache" / "huggingface"
    return Path(cache, f"avatar-bridge-{name}")


def built(name, module):
    """The model's folder. If need be, `module` is run in another process to build it."""
    if not _folder(name).exists():
        subprocess.run([sys.executable, "-m", module], check=True, cwd=Path(__file__).parents[2])
    return str(_folder(name))


def build_once(name, build):
    folder = _folder(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():
            build(Path(scratch, "model"))
            Path(scratch, "model").rename(folder)
    return folder
