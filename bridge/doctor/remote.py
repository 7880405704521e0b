"""The NATS server, and who answers a roll call on it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.doctor.finding import Finding
from bridge.errors import ConfigError
from bridge.settings import Settings
from bridge.workers.remote import require_nats
from bridge.workers.worker import Worker

Machines = dict[str, dict[str, list[Worker]]]
"""Each machine's workers, by lane."""

SUBJECT = "NATS"
ROLL_CALL_SECONDS = 0.5


@asynccontextmanager
async def roll_call(settings: Settings) -> AsyncIterator[tuple[Finding | None, Machines]]:
    """The workers take tasks until the block ends. With no server set there is nothing to find."""
    if not settings.nats.url:
        yield None, {}
        return
    try:
        require_nats()
    except ConfigError as error:
        yield Finding.of(SUBJECT, error), {}
        return
    from bridge.workers.remote.fleet import Fleet

    lanes = dict.fromkeys([*settings.lanes, *(settings.guest_lanes or ())])
    fleet = Fleet(settings.nats, lanes, on_change=lambda: None)
    async with fleet.running():
        link = fleet.link
        await link.tried.wait()
        if link.trouble:
            fix = (
                "Check the login under [nats]." if link.refused else "Start it, or check nats.url."
            )
            yield Finding("FAIL", SUBJECT, f"{link.server}: {link.trouble}", fix), {}
            return
        await asyncio.sleep(ROLL_CALL_SECONDS)  # Start-up waits only for the first to answer.
        machines: Machines = defaultdict(lambda: defaultdict(list))
        processes: set[str] = set()
        for lane in lanes:
            for worker in fleet.workers(lane):
                machines[worker.machine][lane].append(worker)
                processes |= worker.members.keys()
        yield _count(link.server, len(processes), machines), machines


def _count(server: str, workers: int, machines: Machines) -> Finding:
    if not workers:
        fix = "Run `avatar-bridge worker` on the other machine, with the same version and [nats]."
        return Finding("warn", SUBJECT, f"{server} has no worker for any lane in `lanes`", fix)
    counted = f"{workers} worker{'s' * (workers > 1)}"
    return Finding("ok", SUBJECT, f"{server} has {counted}, on {', '.join(machines)}")
