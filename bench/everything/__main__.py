"""Prints one Markdown table: `python -m bench.everything`.

The embedding model is real and the chat model answers at once. It fails if the bridge has a route
or command that is not covered. Building and embedding the full home takes much of the run, and
`--keep FOLDER` saves it for the next. Delete that folder after a few days, since its past ages.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from bench.everything import commands, coverage, decade, routes, typed
from bench.everything.sheet import Sheet
from bench.harness import BridgeProcess
from tests.support.embedding_model import real_model
from tests.support.model import ScriptedModel
from tests.support.sshd import Sshd
from tests.support.voice_engine import LUX, MAO, VoiceEngine
from tests.support.vrm import block_figure


class Bridge(BridgeProcess):
    def command(self, *words, **variables):
        usual, self.environment = self.environment, self.environment | variables
        try:
            return super().command(*words)
        finally:
            self.environment = usual


@contextmanager
def open_sheet(folder, documents, words_only):
    with (
        ScriptedModel() as model,
        VoiceEngine(MAO | LUX) as engine,
        tempfile.TemporaryDirectory() as server,
        Sshd(Path(server, "sshd")) as sshd,
    ):
        hosts = dict.fromkeys(decade.HOSTS, sshd.host)
        hosts["host0"] = sshd.host | {"aliases": ["local"]}  # So this machine is no host.
        config = {
            "memory": ({"model": "none"} if words_only else real_model()) | {"diary": True},
            "kb": {"paths": [str(documents)]},
            "hosts": hosts,
            "actions": {"nothing": {"argv": ["true"]}},
            "investigate_lanes": ["local"],
            "retro": {"password": routes.RETRO_PASSWORD},
            "avatar": {"aivis_speech_url": engine.url},
        }
        bridge = Bridge(folder, model.url, config)
        try:
            yield Sheet(bridge, model, sshd)
        finally:
            bridge.command("stop")
            bridge.stop()
            bridge.http.close()


def measure(folder, years, words_only):
    """A run changes its home, so a copy is kept as built. Each run starts from that."""
    built, running = folder / "built", folder / "running"
    shutil.rmtree(running, ignore_errors=True)
    if built.exists():
        shutil.copytree(built, running / "home")
    # Outside the home, since a copy of a file would be read and embedded again.
    (documents := folder / "documents").mkdir(parents=True, exist_ok=True)
    with (
        open_sheet(running, documents, words_only) as sheet,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if not built.exists():
            if years:
                asyncio.run(decade.fill(sheet.bridge.home, documents, years))
            commands.start(sheet, note=", the first time")
            sheet.bridge.stop()
            shutil.copytree(sheet.bridge.home, running / "copy").rename(built)
        (figure := running / "figure.vrm").write_bytes(block_figure([1, 1, 1]))
        commands.timer(sheet)("avatar vrm", "haruno", figure, watch=False)
        commands.start(sheet)
        routes.measure(sheet)
        typed.measure(sheet)
        commands.measure(sheet, Path(scratch))
    return sheet


def print_table(empty, full, years):
    print(f"{decade.assumptions(years)}\n")
    print("Times are in ms. CPU is the bridge's, or the command's, on the full home.")
    print("A stall is the longest that the bridge took to answer `/health` meanwhile.\n")
    print(f"| What | Empty | {years:g} years | CPU | Target | Stall |\n| --- |{' --: |' * 5}")
    for name, row in full.rows.items():
        small = empty.rows[name].ms
        missed = " MISSED" if row.target and max(small, row.ms) > row.target else ""
        stall = "" if row.stall_ms is None else f"{row.stall_ms:,.0f}"
        times = f"{small:,.1f} | {row.ms:,.1f} | {row.cpu_ms:,.0f}"
        print(f"| {name} | {times} | {row.target or ''}{missed} | {stall} |")
    print("\nNot timed:\n")
    for name, reason in (routes.NOT_TIMED | commands.NOT_TIMED).items():
        print(f"- `{name}`: {reason}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=float, default=10)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the full home for next time")
    parser.add_argument("--words-only", action="store_true", help="with no embedding model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        empty = measure(Path(scratch, "empty"), 0, options.words_only)
        if missing := asyncio.run(coverage.left_out(empty)):
            sys.exit(f"Neither timed nor listed with a reason: {', '.join(missing)}")
        folder = Path(options.keep or scratch, f"{options.years:g}-years").resolve()
        full = measure(folder, options.years, options.words_only)
    print_table(empty, full, options.years)


if __name__ == "__main__":
    main()
