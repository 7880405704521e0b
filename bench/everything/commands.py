"""The command line, each command in a process of its own."""

import time

from bench.everything.sheet import COMMAND_MS
from tests.support.desktop import aituberkit
from tests.support.voice_engine import LUX, aivmx

NOT_TIMED = {
    "demo": "It makes a home of its own.",
    "login": "It waits for a browser.",
    "upgrade": "The time is the installer's and a backup's.",
    "upgrade-step": "A part of `upgrade`.",
    "service install": "The time is systemd's.",
    "service remove": "The time is systemd's.",
    "avatar open": "The time is AITuberKit's and the browser's.",
    "launch": "`avatar open`, for a shortcut.",
    "supervise": "It runs until it is stopped.",
    "tools add": "The time is the tool server's, and no stored data is read.",
    "tools remove": "It only edits config.toml.",
    "worker": "It runs until it is stopped, and reads no stored data.",
}
LIGHT = [
    "token",
    "console",
    "chat こんにちは",
    "plans",
    "host list",
    "sudoers host0",
    "memory list",
    "memory list --diary",
    "memory search 札幌の家",
    "memory add ユーザーは測定用の古城を見学した",
    "avatar voice list",
    "avatar voice use haruno まお",
]


def timer(sheet):
    def command(
        line, *rest, note="", target=COMMAND_MS, times=2, prepare=tuple, watch=True, **variables
    ):
        """`rest`, and what `prepare` gives, are further arguments that the row's name omits."""

        def run(prepared):
            sheet.command(*line.split(), *rest, *prepared, **variables)

        sheet.commands.add(line)
        name = f"`avatar-bridge {line}` {note}".strip()
        sheet.time(name, run, target=target, times=times, prepare=prepare, watch=watch)

    return command


def measure(sheet, scratch):
    """The bridge has stopped when this returns."""
    command = timer(sheet)
    command("--help", target=200, times=5)
    for line in LIGHT:
        command(line)
    command("plans", sheet.new_plan(), note="with an id")
    command("memory forget", prepare=lambda: [sheet.new_fact()["id"]])
    command("memory export", exported := scratch / "memories.jsonl", times=1)
    command("setup --dry-run", target=5000, times=1)  # Both load the embedding model.
    command("doctor", target=5000, times=1)

    (voice := scratch / "lux.aivmx").write_bytes(aivmx(LUX))
    command("avatar voice install", voice, times=1)
    command("avatar link", aituberkit(scratch / "kit"), times=1)
    command("avatar unlink", times=1)
    host = sheet.sshd.host
    keys = ["--identity-file", host["identity_file"], "--known-hosts", host["known_hosts"]]
    command("host add", "mars", host["ssh"], *keys, target=2000, times=1)
    command("host check", "mars", target=2000, times=1)
    command("host access", "mars", "maintain", target=2000, times=1)
    command("host remove", "mars", times=1)
    command("tools list")

    once = {"target": None, "times": 1}
    command("backup", backup := scratch / "backup.zip", **once)
    command("restore", backup, **once, BRIDGE_HOME=str(scratch / "restored"))
    command("memory import", exported, **once, BRIDGE_HOME=str(scratch / "imported"))
    command("restart", target=5000, times=1, watch=False)
    command("stop", target=5000, times=1, watch=False)
    command("memory search 札幌の家", note="with no bridge", watch=False)


def start(sheet, *, note=""):
    def wait_for_the_index():
        while (state := sheet.call("GET", "/api/status").json()["memory"]) == "loading":
            time.sleep(0.05)
        if state != "ready" and sheet.settings.memory.model != "none":
            raise RuntimeError(f"The embedding model is not in use: see {sheet.bridge.home}/logs.")

    sheet.commands.add("serve")
    name = f"`avatar-bridge serve` to /health{note}"
    sheet.time(name, sheet.bridge.start, target=3000, times=1, watch=False)
    name = f"from there until recall goes by meaning{note}"
    sheet.time(name, wait_for_the_index, target=None, times=1)
