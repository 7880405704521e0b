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
from bridge.coordinator.trial import try_workers
from bridge.coordinator.workers.base import Worker
from bridge.coordinator.workers.claude.login import auth_command, auth_environment
from bridge.coordinator.workers.remote.extra import require_nats
from bridge.install.doctor.finding import Finding
from bridge.settings import Settings
from bridge.settings.home import load_settings

LOGIN = "Claude login"
STATUS_SECONDS = 60

Workers = Mapping[str, Sequence[Worker]]

ADD_A_FALLBACK = (
    "Set api_key under [gemini], or model under [local], and keep that lane in `lanes`."
)

Machines = dict[str, dict[str, list[Worker]]]
"""Each machine's workers, by lane."""

NATS = "NATS"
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


def check_login() -> Finding:
    try:
        argv = auth_command("status", "--json")
        done = subprocess.run(
            argv, env=auth_environment(), capture_output=True, timeout=STATUS_SECONDS
        )
        status = json.loads(done.stdout)
    except UnavailableError as error:
        return Finding.of(LOGIN, error)
    except subprocess.TimeoutExpired:
        return Finding("FAIL", LOGIN, f"Claude Code gave no answer in {STATUS_SECONDS} s")
    except ValueError:
        words = (done.stderr or done.stdout).decode(errors="replace")
        return Finding("FAIL", LOGIN, f"Claude Code ended with status {done.returncode}", words)
    if not status.get("loggedIn"):
        return Finding("FAIL", LOGIN, "not logged in", "Run `avatar-bridge login`.")
    if source := status.get("apiKeySource"):
        return Finding("ok", LOGIN, f"an API key from {source}, which wins over a subscription")
    return Finding("ok", LOGIN, f"logged in ({status.get('authMethod')})")


async def check_lanes(settings: Settings) -> AsyncIterator[Finding]:
    lanes = list(configured_workers(settings))
    async with discover_workers(settings) as (nats, machines):
        if nats:
            yield nats
        served = {lane for workers in machines.values() for lane in workers}
        if "claude" in lanes:
            login = await asyncio.to_thread(check_login)
            if login.level != "ok":
                lanes.remove("claude")
                if "claude" in served:
                    login = Finding("skip", login.subject, "none here, but a worker has the lane")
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
    yield _fallback([lane for lane in dict.fromkeys(settings.lanes) if lane in answering])


def _fallback(working: Sequence[str]) -> Finding:
    if not working:
        return Finding("FAIL", "fallback", "no lane answers", ADD_A_FALLBACK)
    if len(working) == 1:
        detail = f"there is none: while {working[0]} is down or at its limit, nothing answers"
        return Finding("warn", "fallback", detail, ADD_A_FALLBACK)
    return Finding("ok", "fallback", " → ".join(working))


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
        yield settings.model_copy(update={"home": home, "language": "en"})


async def _try_workers(settings: Settings, workers: Workers) -> dict[str, list[Finding]]:
    trials = await try_workers(settings, workers)
    return {
        lane: [
            Finding("FAIL" if it.cause else "ok", f"lane {it.name}", it.cause or "answers", it.fix)
            for it in trials
            if it.lane == lane
        ]
        or [Finding("skip", f"lane {lane}", "not set up")]
        for lane in workers
    }


@asynccontextmanager
async def discover_workers(settings: Settings) -> AsyncIterator[tuple[Finding | None, Machines]]:
    """The workers take tasks until the block ends. With no server set there is nothing to find."""
    if not settings.nats.url:
        yield None, {}
        return
    try:
        require_nats()
    except ConfigError as error:
        yield Finding.of(NATS, error), {}
        return
    from bridge.coordinator.workers.remote.client import RemoteWorkers

    lanes = dict.fromkeys([*settings.lanes, *(settings.guest_lanes or ())])
    remote = RemoteWorkers(settings.nats, lanes, on_change=lambda: None)
    async with remote.running():
        connection = remote.connection
        await connection.attempted.wait()
        if connection.error:
            fix = (
                "Check the login under [nats]."
                if connection.refused
                else "Start it, or check nats.url."
            )
            yield Finding("FAIL", NATS, f"{connection.server}: {connection.error}", fix), {}
            return
        await asyncio.sleep(DISCOVERY_SECONDS)  # Start-up waits only for the first to answer.
        machines: Machines = defaultdict(lambda: defaultdict(list))
        processes: set[str] = set()
        for lane in lanes:
            for worker in remote.workers(lane):
                machines[worker.machine][lane].append(worker)
                processes |= worker.members.keys()
        yield _count(connection.server, len(processes), machines), machines


def _count(server: str, workers: int, machines: Machines) -> Finding:
    if not workers:
        fix = "Run `avatar-bridge worker` on the other machine, with the same version and [nats]."
        return Finding("warn", NATS, f"{server} has no worker for any lane in `lanes`", fix)
    counted = f"{workers} worker{'s' * (workers > 1)}"
    return Finding("ok", NATS, f"{server} has {counted}, on {', '.join(machines)}")
