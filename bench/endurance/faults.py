"""The faults. Each is done by one client, while the others go on talking."""

import asyncio
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from subprocess import PIPE

import psutil

from bench.endurance.model import LIMIT_SECONDS
from tests.support.ports import free_port

HOUR = 3600


class Faults:
    def __init__(self, world):
        self._world = world
        self._bridge = world.bridge
        self._counts = world.ledger.counts
        self._chance = world.chance
        self._one_at_a_time = defaultdict(asyncio.Lock)

    async def kill_bridge(self, times):
        """Every kill after the first comes while it is starting."""
        async with self._one_at_a_time["bridge"]:
            for again in range(times):
                await self._bide(self._chance.uniform(0, 1.5 if again else 0.3))
                self._bridge.kill()
                self._counts["kill -9 of the bridge"] += 1
                if self._bridge.disk_filled:  # The dead process may have freed some room.
                    self._bridge.fill_disk()
                self._bridge.launch()
            await self._bridge.await_health(self._world.http)

    async def _bide(self, seconds):
        """Cut short by an approval, since the moments after one are the most dangerous."""
        approving = self._world.ledger.approving
        approving.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(approving.wait(), seconds)
            await asyncio.sleep(self._chance.expovariate(20))

    async def kill_claude(self):
        await self._bridge.up()
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self._bridge.process.pid).children()
            if programs := [child for child in children if child.name() == "claude"]:
                self._chance.choice(programs).send_signal(signal.SIGKILL)
                self._counts["kill -9 of Claude Code"] += 1

    async def limit_claude(self):
        self._world.model.claude_limited = True

    async def lift_limit(self):
        self._world.model.claude_limited = False
        await self.jump_clock(LIMIT_SECONDS)

    async def jump_clock(self, seconds):
        self._bridge.clock_offset[0] += seconds
        self._counts[f"clock jumps {'forward' if seconds > 0 else 'back'}"] += 1

    async def restart(self, name):
        server = getattr(self._world, name)
        async with self._one_at_a_time[name]:
            server.stop()
            await asyncio.sleep(self._chance.uniform(0, 1))
            server.start()
            self._counts[f"{name} restarts"] += 1

    async def fill_disk(self):
        self._bridge.fill_disk()
        self._counts["full disks"] += 1

    async def free_disk(self):
        self._bridge.free_disk()

    async def start_second_bridge(self):
        """On another port, so that only the shared home can be the reason to refuse it."""
        environment = self._bridge.environment | {"BRIDGE_PORT": str(free_port())}
        argv = [sys.executable, "-m", "bridge", "serve"]
        async with self._one_at_a_time["bridge"]:
            with subprocess.Popen(argv, env=environment, stdout=PIPE, stderr=PIPE, text=True) as it:
                self._world.census.expected.add(it.pid)
                with suppress(subprocess.TimeoutExpired):
                    await asyncio.to_thread(it.wait, 90)
                it.terminate()
                said = it.stderr.read()
        self._counts["second bridges"] += 1
        if it.returncode != 1 or "ブリッジは、もう" not in said or "Traceback" in said:
            self._world.ledger.troubles["second"].append(f"status {it.returncode}: {said[-300:]}")
