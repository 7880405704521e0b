"""Polls each host for everything that it is found to have, in one round trip."""

import logging
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from bridge.common.clock import Clock
from bridge.common.errors import StorageError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.ops.probes.numbers import silent_mounts
from bridge.ops.probes.prober import Reading
from bridge.ops.service import Ops
from bridge.proactive import faults
from bridge.proactive.checks import MAX_DETAIL_CHARS, REACHABLE, Results, Watch, evaluate_probe
from bridge.proactive.faults import Cause, Causes
from bridge.proactive.problems import OOM, RIGHTS, Key, Problems, Severity, masked_line
from bridge.proactive.streaks import WHOLE, Fault, Faults
from bridge.proactive.unwatched import Unwatched
from bridge.settings.proactive import CheckSettings, ProactiveSettings
from bridge.storage.database import Database

log = logging.getLogger(__name__)

DISK, UNITS, CONTAINERS = "disk", "services.failed", "containers"
FILLING, UPDATES = "filling", "updates"

# Each check with its probe.
_EVERY_POLL = {name: name for name in (DISK, UNITS, CONTAINERS, "zfs", "raid", "mounts")}
_HOURLY = {
    "smart": "smart",
    OOM: "kernel",
    FILLING: "disk",
    "certificates": "certificates",
    UPDATES: "updates",
}
CHECKS = (REACHABLE, *_EVERY_POLL, *_HOURLY, RIGHTS)
"""The most urgent first."""

_FIGURES = ("disk", "memory", "load")
_READERS = {
    CONTAINERS: faults.containers,
    "zfs": faults.pools,
    "raid": faults.arrays,
    "mounts": faults.mounts,
    "smart": faults.disks,
    OOM: faults.oom_kills,
    "certificates": faults.certificates,
}
_WARNINGS = (FILLING, "certificates", UPDATES, RIGHTS)

HOURLY_SECONDS = 3600
# While an hourly check has a fault it is read this often, so that a repair is noticed sooner.
FAULTY_SECONDS = 900
FILLING_DAYS = 7
UPDATE_DAYS = 3


@dataclass(slots=True)
class HostState:
    at: float = 0
    readings: Mapping[str, Reading | None] = field(default_factory=dict)
    results: Results = field(default_factory=dict)
    hourly_due: float = -math.inf
    hourly: Results = field(default_factory=dict)
    """Counted again at each poll, so that they are reported together with the other checks."""
    lacking_rights: set[str] = field(default_factory=set)


class HostPoller:
    def __init__(
        self,
        settings: ProactiveSettings,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        ops: Ops,
        problems: Problems,
        unwatched: Unwatched,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._db = db
        self._ops = ops
        self._problems = problems
        self._unwatched = unwatched
        self._disk_check = CheckSettings(probe=DISK, above=settings.disk_percent)
        self.latest: dict[str, HostState] = {}

    def watches(self) -> Iterator[Watch]:
        for host in self._unwatched.watched_hosts():
            yield Watch(host, CHECKS, self._settings.poll_seconds, partial(self._poll, host))

    async def _poll(self, host: str) -> Results:
        state, now = self.latest.get(host) or HostState(), self._clock.time()
        is_due = not now < state.hourly_due <= now + HOURLY_SECONDS
        checks = {
            check: probe
            for check, probe in (_EVERY_POLL | _HOURLY if is_due else _EVERY_POLL).items()
            if self._unwatched.is_watched(Key(host, check))
        }
        probes = {*_FIGURES, *checks.values(), *(["services.states"] if UNITS in checks else [])}
        try:
            readings = await self._ops.prober.poll(self._ops.hosts.find(host), probes)
        except UnavailableError as error:
            readings, why = {}, f"{error} {error.advice}"
            results = {REACHABLE: self._faults(host, REACHABLE, {WHOLE: Cause(why)})}
        else:
            results = await self._evaluate(host, checks, readings, state.lacking_rights)
            if is_due:
                state.hourly = {check: it for check, it in results.items() if check in _HOURLY}
                faulty = any(
                    self._is_new(Key(host, check, subject)) and not fault.borderline
                    for check, found in state.hourly.items()
                    for subject, fault in found.items()
                )
                state.hourly_due = now + (FAULTY_SECONDS if faulty else HOURLY_SECONDS)
            lacking = dict.fromkeys(
                state.lacking_rights, Cause(self._say("proactive.cause.rights"))
            )
            results |= {**state.hourly, REACHABLE: {}, RIGHTS: self._faults(host, RIGHTS, lacking)}
        state.at, state.readings = now, readings
        state.results = {
            check: {s: it for s, it in found.items() if self._is_new(Key(host, check, s))}
            for check, found in results.items()
        }
        self.latest[host] = state
        return state.results

    def _is_new(self, key: Key) -> bool:
        return self._unwatched.is_watched(key) and key not in self._problems.noticed

    async def _evaluate(
        self,
        host: str,
        checks: Mapping[str, str],
        readings: Mapping[str, Reading | None],
        lacking_rights: set[str],
    ) -> dict[str, Faults]:
        results: dict[str, Faults] = {}
        for check, probe in checks.items():
            lacking_rights.discard(check)
            if probe not in readings:  # The host has no such thing.
                results[check] = {}
            elif reading := readings[probe]:
                try:
                    causes = await self._causes(check, reading, readings)
                except StorageError as error:  # The checks that keep no history still count.
                    log.warning("%s was not checked for %s. %s", host, check, error)
                    causes = None
                if causes is not None:
                    results[check] = self._faults(host, check, causes)
                # Without rights, `disk` still sees everything but thin pools.
                if reading.lacks_rights and (causes is None or check == DISK):
                    lacking_rights.add(check)
        return results

    async def _causes(
        self, check: str, reading: Reading, readings: Mapping[str, Reading | None]
    ) -> Causes | None:
        if check == DISK:
            return self._full_disks(reading)
        if check == UNITS:
            return faults.units(reading, readings.get("services.states"), self._say)
        if check == FILLING:
            return await self._filling_disks(reading) if reading.ok else None
        if check == UPDATES:
            return await self._waiting_updates(reading) if reading.ok else None
        return _READERS[check](reading, self._say)

    def _faults(self, host: str, check: str, causes: Causes) -> Faults:
        severity = Severity.WARNING if check in _WARNINGS else Severity.ERROR
        phrase = f"proactive.check.{'units' if check == UNITS else check}"
        return {
            subject: Fault(
                masked_line(self._say(phrase, host=host, subject=subject), 120),
                masked_line(cause.detail, MAX_DETAIL_CHARS),
                cause.borderline,
                severity,
                cause.log,
            )
            for subject, cause in causes.items()
        }

    def _full_disks(self, disk: Reading) -> Causes | None:
        # A machine with no usable `df` is not at fault. A `df` that hangs is.
        if disk.value is None and disk.exit_status is not None:
            return None
        if disk.exit_status is None:
            return {WHOLE: Cause(self._say("probes.reading.silent_mount"))}
        full = evaluate_probe(disk, self._disk_check, str, self._say)
        hung = Cause(self._say("probes.reading.silent_mount"))
        causes = {mount: Cause(it.detail, it.borderline) for mount, it in full.items()}
        return causes | dict.fromkeys(silent_mounts(disk.text), hung)

    async def _filling_disks(self, disk: Reading) -> Causes:
        free, host, now = faults.free_space(disk), disk.host, disk.at

        def store(connection: sqlite3.Connection) -> list[sqlite3.Row]:
            sql = "DELETE FROM free_space WHERE host = ? AND at NOT BETWEEN ? AND ?"
            connection.execute(sql, (host, now - (max(faults.RATE_HOURS) + 1) * 3600, now))
            rows = [(host, mount, now, left) for mount, left in free.items()]
            connection.executemany("REPLACE INTO free_space VALUES (?, ?, ?, ?)", rows)
            sql = "SELECT mount, at, free FROM free_space WHERE host = ? ORDER BY mount, at"
            return connection.execute(sql, (host,)).fetchall()

        samples = defaultdict(list)
        for mount, at, left in await self._db.transact(store):
            samples[mount].append((at, left))
        causes = {}
        for mount in free:
            if (days := faults.days_until_full(samples[mount])) < 2 * FILLING_DAYS:
                is_reported = disk.parts.get(mount, 0) > self._settings.disk_percent
                detail = self._say("proactive.cause.filling", days=days)
                causes[mount] = Cause(detail, borderline=is_reported or days > FILLING_DAYS)
        return causes

    async def _waiting_updates(self, updates: Reading) -> Causes:
        waiting = faults.security_updates(updates)
        host, now = updates.host, updates.at

        def store(connection: sqlite3.Connection) -> dict[str, float]:
            sql = "SELECT package, since FROM security_updates WHERE host = ?"
            known = dict(map(tuple, connection.execute(sql, (host,))))
            since = {package: known.get(package, now) for package in waiting}
            connection.execute("DELETE FROM security_updates WHERE host = ?", (host,))
            rows = [(host, *row) for row in since.items()]
            connection.executemany("INSERT INTO security_updates VALUES (?, ?, ?)", rows)
            return since

        since = await self._db.transact(store)
        days = (now - min(since.values(), default=now)) // 86_400
        if days < UPDATE_DAYS:
            return {}
        names = ", ".join(since)
        detail = self._say("proactive.cause.updates", count=len(since), days=days, names=names)
        return {WHOLE: Cause(detail)}
