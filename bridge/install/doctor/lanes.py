"""Checks the Claude Code login, asks each model for one word, and looks for remote workers."""

import asyncio
import json
import subprocess
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.client import connect
from bridge.common.errors import BridgeError, ConfigError, UnavailableError
from bridge.coordinator.registry import configured_workers
from bridge.coordinator.trial import Trial, try_workers
from bridge.coordinator.workers.base import Worker
from bridge.coordinator.workers.claude.login import auth_command, auth_environment
from bridge.coordinator.workers.remote.extra import require_nats
from bridge.install.doctor.finding import Finding, Topic
from bridge.settings import Settings
from bridge.settings.home import load_settings

STATUS_SECONDS = 60

Workers = Mapping[str, Sequence[Worker]]

Machines = dict[str, dict[str, list[Worker]]]
"""Each machine's workers, by lane."""

DISCOVERY_SECONDS = 0.5


def log_in(*options: str) -> int:
    status = subprocess.run(auth_command("login", *options), env=auth_environment()).returncode
    if not status:
        with suppress(BridgeError):  # No bridge is running, and the next will see the login.
            asyncio.run(_tell_the_bridge(load_settings()))
    return status


async def _tell_the_bridge(settings: Settings) -> None:
    """It may be passing Claude over, and would not look again before its next reply."""
    if "claude" in settings.lanes:
        async with connect(settings) as client:
            await client.post("/api/setup/claude", json={})


def check_login(settings: Settings) -> Finding:
    topic = Topic(settings, "login")
    try:
        argv = auth_command("status", "--json")
        done = subprocess.run(
            argv, env=auth_environment(), capture_output=True, timeout=STATUS_SECONDS
        )
        status = json.loads(done.stdout)
    except UnavailableError as error:
        return topic.failure(error)
    except subprocess.TimeoutExpired:
        return topic.finding("FAIL", "silent", seconds=STATUS_SECONDS)
    except ValueError:
        output = (done.stderr or done.stdout).decode(errors="replace")
        return topic.finding("FAIL", "crashed", status=done.returncode, output=output)
    if not status.get("loggedIn"):
        return topic.finding("FAIL", "none")
    if source := status.get("apiKeySource"):
        return topic.finding("ok", "key", source=source)
    return topic.finding("ok", "account", method=status.get("authMethod"))


async def check_lanes(settings: Settings) -> AsyncIterator[Finding]:
    lanes = list(configured_workers(settings))
    async with discover_workers(settings) as (nats, machines):
        if nats:
            yield nats
        served = {lane for workers in machines.values() for lane in workers}
        if "claude" in lanes:
            login = await asyncio.to_thread(check_login, settings)
            if login.level != "ok":
                lanes.remove("claude")
                if "claude" in served:
                    login = Topic(settings, "login").finding("skip", "remote")
            yield login
        tried = await asyncio.gather(
            try_lanes(settings, lanes),
            *(_try_machine(settings, workers) for workers in machines.values()),
        )
    answering = set()
    for lane, findings in (each for by_lane in tried for each in by_lane.items()):
        for finding in findings:
            if finding.level == "ok":
                answering.add(lane)
            if not (finding.level == "skip" and lane in served):
                yield finding
    working = [lane for lane in dict.fromkeys(settings.lanes) if lane in answering]
    fallback = Topic(settings, "fallback", lanes=" → ".join(working))
    if len(working) > 1:
        yield fallback.finding("ok", "order")
    else:
        yield fallback.finding("warn", "single") if working else fallback.finding("FAIL", "none")


async def try_lanes(settings: Settings, lanes: Sequence[str]) -> dict[str, list[Finding]]:
    """Those of this machine."""
    with _isolated(settings) as isolated:
        workers = configured_workers(isolated)
        return await _try_workers(isolated, {lane: workers[lane] for lane in lanes})


async def _try_machine(settings: Settings, workers: Workers) -> dict[str, list[Finding]]:
    with _isolated(settings) as isolated:
        return await _try_workers(isolated, workers)


@contextmanager
def _isolated(settings: Settings) -> Iterator[Settings]:
    """A home that shares nothing with a running bridge."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = load_settings(Path(scratch)).home
        yield settings.model_copy(update={"home": home})


async def _try_workers(settings: Settings, workers: Workers) -> dict[str, list[Finding]]:
    def finding(trial: Trial) -> Finding:
        topic = Topic(settings, f"lane.{trial.lane}", name=trial.name)
        if trial.cause:
            return topic.worded("FAIL", trial.cause, trial.fix)
        return topic.finding("ok", "answers")

    trials = await try_workers(settings, workers)
    return {
        lane: [finding(trial) for trial in trials if trial.lane == lane]
        or [Topic(settings, f"lane.{lane}", name=lane).finding("skip", "unset")]
        for lane in workers
    }


@asynccontextmanager
async def discover_workers(settings: Settings) -> AsyncIterator[tuple[Finding | None, Machines]]:
    """The workers take tasks until the block ends. With no server set there is nothing to find."""
    if not settings.nats.url:
        yield None, {}
        return
    topic = Topic(settings, "nats")
    try:
        require_nats()
    except ConfigError as error:
        yield topic.failure(error), {}
        return
    from bridge.coordinator.workers.remote.client import RemoteWorkers

    lanes = dict.fromkeys([*settings.lanes, *(settings.guest_lanes or ())])
    remote = RemoteWorkers(settings.nats, lanes, on_change=lambda: None)
    async with remote.running():
        connection = remote.connection
        await connection.attempted.wait()
        if connection.error:
            key = "refused" if connection.refused else "unreachable"
            yield topic.finding("FAIL", key, server=connection.server, cause=connection.error), {}
            return
        await asyncio.sleep(DISCOVERY_SECONDS)  # Start-up waits only for the first to answer.
        machines: Machines = defaultdict(lambda: defaultdict(list))
        processes: set[str] = set()
        for lane in lanes:
            for worker in remote.workers(lane):
                machines[worker.machine][lane].append(worker)
                processes |= worker.members.keys()
        found = {"count": len(processes), "machines": ", ".join(machines)}
        if processes:
            yield topic.finding("ok", "workers", server=connection.server, **found), machines
        else:
            yield topic.finding("warn", "nobody", server=connection.server), machines
