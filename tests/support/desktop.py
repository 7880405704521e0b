"""The command as a process, and stand-ins for the programs that it starts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.desktop.processes import wait_until

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX scripts, paths or links")

# Like npm, it leaves the listening to a child, which outlives it.
_AITUBERKIT = """
if "child" not in sys.argv:
    json.dump({"argv": sys.argv[1:], "env": dict(os.environ)}, open("started.json", "w"))
    sys.exit(subprocess.call([sys.executable, *sys.argv, "child"]))
from http.server import HTTPServer, SimpleHTTPRequestHandler
address = sys.argv[sys.argv.index("-H") + 1], int(sys.argv[sys.argv.index("-p") + 1])
HTTPServer(address, SimpleHTTPRequestHandler).serve_forever()
"""


def run(*arguments, **options):
    argv = [sys.executable, "-m", "bridge", *map(str, arguments)]
    options = {"input": "", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    return subprocess.run(argv, encoding="utf-8", **options)


def soon(condition):
    assert wait_until(condition, 30)


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    imports = "import json, os, subprocess, sys, time"
    path.write_text(f"#!{sys.executable}\n{imports}\n{body}", encoding="utf-8")
    path.chmod(0o755)
    return path


def spy(path, then=""):
    """A program that notes its arguments, for `calls`."""
    note = "print(json.dumps(sys.argv[1:]), file=open(__file__ + '.calls', 'a'), flush=True)"
    return script(path, f"{note}\n{then}")


def calls(path):
    notes = Path(f"{path}.calls")
    return list(map(json.loads, notes.read_bytes().splitlines())) if notes.exists() else []


def aituberkit(folder):
    """Its start command is `./serve`."""
    for name, text in {
        "src/pages/index.tsx": "",
        "src/features/stores/settings.ts": "",
        "node_modules/.package-lock.json": "",
        "bridge/index.html": '{"page":"/bridge"}',
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    script(folder / "serve", _AITUBERKIT)
    return folder
