"""Everything that runs: the bridge on its small disk, the model, sshd, NATS and a worker."""

import asyncio
import os
import random
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import httpx

from bench.endurance.census import Census
from bench.endurance.launcher import shared_offset
from bench.endurance.ledger import Ledger
from bench.endurance.model import Model
from bench.endurance.owner import keep_window_open
from bench.harness import TOKEN, BridgeProcess
from bridge.common.phrases import Phrases
from tests.support.embedding_model import real_model
from tests.support.nats import NatsServer, worker_process
from tests.support.sshd import Sshd

DISK_MB = 256
PROGRAMS = {
    "mark": 'sleep "0.$(($1 % 4))"; echo marked',
    "apply": "[ $(($1 % 3)) != 1 ]",
    "healthy": "[ $(($1 % 6)) != 2 ]",
    "systemd-run": "exit 1",
}
"""Stand-ins on the server. A third of the repairs fail at `apply`, and a sixth at the check."""
# With that variable, root's copies of edited files would go to this machine's /var/lib.
_STAY_AT_HOME = 'ForceCommand=unset SSH_CONNECTION; eval "$SSH_ORIGINAL_COMMAND"'


class Bridge(BridgeProcess):
    def __init__(self, folder, model_url, config, leaky):
        self.disk = folder / "disk"
        super().__init__(self.disk, model_url, config)
        (self.disk / "tmp").mkdir()
        del self.environment["ANTHROPIC_API_KEY"]  # Only a subscription's limits have a reset time.
        self.environment |= {"CLAUDE_CODE_OAUTH_TOKEN": "stand-in", "TMPDIR": f"{self.disk}/tmp"}
        self.port = httpx.URL(self.url).port
        self.terminal = folder / "terminal.log"
        (folder / "offset").write_bytes(bytes(8))
        self.clock_offset = shared_offset(folder / "offset")
        self._argv = [sys.executable, "-m", "bench.endurance.launcher", folder / "offset"]
        self._argv += ["leaky"] * leaky
        self._up = asyncio.Event()
        self.life = 0

    async def up(self):
        """Waits until it serves. The number given changes when it is killed."""
        while not self._up.is_set():
            await self._up.wait()
        return self.life

    def launch(self):
        with self.terminal.open("ab") as terminal:
            self.process = subprocess.Popen(
                self._argv, env=self.environment, stdout=terminal, stderr=terminal
            )

    async def await_health(self, http):
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                (await http.get("/health")).raise_for_status()
                return self._up.set()
            await asyncio.sleep(0.05)
        raise RuntimeError(f"The bridge did not start: see {self.terminal}")

    def kill(self):
        self._up.clear()
        self.life += 1
        self.process.kill()
        self.process.wait()

    @property
    def disk_filled(self):
        return (self.disk / "ballast").exists()

    def fill_disk(self):
        with suppress(OSError), (self.disk / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))

    def free_disk(self):
        (self.disk / "ballast").unlink(missing_ok=True)


def _config(sshd, nats, config_folder):
    def command(name):
        return {name: {"argv": [name, "{n}"], "args": {"n": "number"}, "hosts": ["mars"]}}

    # With that alias, this machine is no host.
    mars = sshd.host | {"aliases": ["local"], "access": "repair", "paths": [str(config_folder)]}
    return {
        "lanes": ["claude", "gemini", "local"],
        "investigate_lanes": ["gemini", "local"],
        "guest_lanes": ["local"],
        "guest_messages_per_minute": 1_000_000,
        "cooldown_seconds": 0.05,
        "nats": {"url": nats.url},
        "hosts": {"mars": mars},
        "actions": command("mark") | command("apply"),
        "probes": command("healthy"),
        "memory": real_model() | {"diary": True},
        "proactive": {
            **dict.fromkeys(["greeting", "nudges", "monitors"], True),
            "quiet_hours": "23:00-07:00",
            "routine_runs_per_day": 1000,
        },
    }


@asynccontextmanager
async def open_world(folder, seed, *, leaky):
    assert os.getpid() == 1, "it must have namespaces of its own"
    async with AsyncExitStack() as stack:
        disk = folder / "disk"
        disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "disk", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        sshd = stack.enter_context(Sshd(folder / "mars", _STAY_AT_HOME))
        for name, script in PROGRAMS.items():
            sshd.program(name, script)
        config_folder = sshd.folder / "etc"
        config_folder.mkdir()
        model = stack.enter_context(Model(config_folder))
        nats = NatsServer(folder)
        nats.start()
        stack.callback(nats.stop)
        far = stack.enter_context(Model(config_folder))
        worker = worker_process(folder / "worker", far.url, nats={"url": nats.url})
        stack.callback(worker.kill)
        threading.Thread(
            target=worker.stdout.read, daemon=True
        ).start()  # A full pipe would stall it.
        bridge = Bridge(folder, model.url, _config(sshd, nats, config_folder), leaky)
        stack.callback(bridge.stop)
        headers = {"authorization": f"Bearer {TOKEN}"}
        # uvicorn closes an idle connection after 5 s, and a turn must not race with that.
        limits = httpx.Limits(keepalive_expiry=1)
        http = httpx.AsyncClient(base_url=bridge.url, headers=headers, timeout=200, limits=limits)
        await stack.enter_async_context(http)
        world = SimpleNamespace(folder=folder, model=model, sshd=sshd, bridge=bridge, http=http)
        world.chance, world.ledger, world.say = random.Random(seed), Ledger(), Phrases("ja")
        world.nats, world.worker, world.far_model = nats, worker, far
        world.config_folder = config_folder
        world.census = Census(world)
        bridge.launch()
        await bridge.await_health(http)
        for loop in (keep_window_open(world, random.Random(seed)), world.census.watch_orphans()):
            stack.callback(asyncio.create_task(loop).cancel)
        yield world
