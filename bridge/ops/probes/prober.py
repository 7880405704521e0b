"""Runs probes, masks and bounds their output, and remembers how each host was last seen."""

import asyncio
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from bridge.common import masking
from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import InputError, UnavailableError
from bridge.common.keys import Keys
from bridge.common.phrases import Phrases
from bridge.ops.hosts.capabilities import MAX_AGE_SECONDS, CapabilityCache, discovery_command
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import CommandResult, ShellPool
from bridge.ops.hosts.sudo import Sudo, sudo_commands
from bridge.ops.probes.catalogue import FILE_PROBES, every_probe_of, probes_of
from bridge.ops.probes.numbers import unwell_containers
from bridge.ops.probes.poll import batch, monitor_probes, split
from bridge.ops.templates import CommandTemplate, first_number, pick
from bridge.storage.database import Database

_ESCAPES = re.compile(r"\x1b\[[0-?]{0,32}[ -/]?[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# What a script prints when it lacks rights, and what sudo and sudo-rs print when they refuse.
_NOTE = re.compile(r"^\[needs (repair|root: \S+)]\n?", re.MULTILINE)
_SUDO_REFUSAL = re.compile(
    r"^(?:sudo(?:-rs)?: .*(?:required|I'm afraid)|Sorry, user )", re.MULTILINE
)
_DENIED = re.compile("permission denied|operation not permitted", re.IGNORECASE)

MAX_CHARS = 12_000
# OpenSSH allows ten sessions on a connection, and an action must never wait for one.
MAX_CONCURRENT = 6
CHARTED_PROBES = ("disk", "load")
SAMPLE_SECONDS = 300
HISTORY_SECONDS = 7 * 86400


def _plain(output: str) -> str:
    return _ESCAPES.sub("", output).replace("\r\n", "\n").replace("\r", " ")


def mask(output: str) -> str:
    """Strips terminal escapes first, since one inside a variable's name would defeat masking."""
    return masking.mask(_plain(output)).rstrip()


def shorten(text: str, most: int) -> str:
    """Keeps the start and the end."""
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[{len(text) - most:,} characters left out]\n{text[-most // 2 :]}"


def last_lines(text: str, lines: int, most: int) -> str:
    return "\n".join(text[-most:].split("\n")[-lines:])


@dataclass(frozen=True, slots=True)
class Reading:
    host: str
    probe: str
    at: float
    reachable: bool
    text: str
    """The output, masked and bounded, or why there is none. It is outside text."""
    exit_status: int | None = None
    value: float | None = None
    """The main number, if the probe has one and it could be read."""
    parts: Mapping[str, float] = field(default_factory=dict)
    """Numbers by name, such as each mount's percentage."""
    lacks_rights: bool = False
    """Whether sudo or the host refused any part of it."""

    @property
    def ok(self) -> bool:
        return self.exit_status == 0


class Prober:
    def __init__(
        self,
        keys: Keys,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        background: BackgroundTasks,
        hosts: Hosts,
        shells: ShellPool,
    ) -> None:
        self._keys = keys
        self._clock = clock
        self._say = phrases
        self._db = db
        self._background = background
        self._hosts = hosts
        self._shells = shells
        self._capabilities = CapabilityCache(clock, db, hosts, shells)
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_CONCURRENT)
        )
        self._latest: dict[str, Reading] = {}
        self._values: dict[tuple[str, str], float] = {}

    async def discover(self, host: Host, max_age: float = MAX_AGE_SECONDS) -> Host:
        """The host with its capabilities. One that cannot be reached keeps those last seen."""
        with suppress(UnavailableError):
            return await self._capabilities.refresh(host, self._hosts.limits.probe_seconds, max_age)
        return host

    async def probe(self, host: Host, name: str, args: Mapping[str, object]) -> Reading:
        """An unreachable host still returns a reading. Only a bad name or argument raises."""
        template = self.template(host, name)
        checked = template.check(args)
        default = self._hosts.limits.probe_seconds
        seconds = template.timeout or default
        try:
            async with self._slots[host.name]:
                host = await self._capabilities.refresh(host, min(seconds, default))
                reading = await self._read(host, name, checked, seconds)
        except UnavailableError as error:
            reading = await self._unreachable(host, name, error)
        self._remember(reading)
        return reading

    async def poll(self, host: Host, names: Collection[str]) -> dict[str, Reading | None]:
        """Runs those of the monitors' probes that the host has, in one round trip.

        Their text is not shortened, and is None if too much output cut it off. Only a host that has
        never been seen is asked first what it has. Raises UnavailableError.
        """
        default = self._hosts.limits.probe_seconds
        try:
            async with self._slots[host.name]:
                if host.capabilities is None:
                    host = await self._capabilities.refresh(host, default)
                probes = {name: it for name, it in monitor_probes(host).items() if name in names}
                commands = {name: (it.argv, it.timeout or default) for name, it in probes.items()}
                if self._capabilities.is_stale(host):
                    commands["capabilities"] = discovery_command(host), default
                output = await self._shells.run(host.name, host.address, *batch(commands))
        except UnavailableError as error:
            self._remember(await self._unreachable(host, "alive", error))
            raise
        readings: dict[str, Reading | None] = dict.fromkeys(probes)
        for name, result in split(output, list(commands)).items():
            if name in probes:
                readings[name] = reading = await self._parse(host, name, probes[name], {}, result)
                self._remember(reading)
            else:
                await self._capabilities.store(host, result)
        return readings

    async def clean(self, output: str) -> str:
        """Masks secrets, the bridge's own token among them."""
        output = output.replace(self._keys.owner, masking.MASK)
        return mask(output) if len(output) < 2_000 else await asyncio.to_thread(mask, output)

    def status(self, host: Host) -> dict[str, Any]:
        latest = self._latest.get(host.name)
        return {
            "name": host.name,
            "description": host.settings.description,
            "aliases": host.settings.aliases,
            "reachable": latest and latest.reachable,
            "checked_at": latest and latest.at,
            "error": latest.text if latest and not latest.reachable else None,
            **{name: self._values.get((host.name, name)) for name in CHARTED_PROBES},
        }

    def samples(self, host: str, probe: str, since: float) -> list[tuple[float, float]]:
        rows = self._db.read(
            "SELECT at, value FROM host_samples WHERE host = ? AND probe = ? AND slot >= ?"
            " ORDER BY slot",
            *(host, probe, since // SAMPLE_SECONDS),
        )
        return [(at, value) for at, value in rows]

    def template(self, host: Host, name: str) -> CommandTemplate:
        """Raises InputError, naming the probes on offer, if the host has none of this name."""
        probes = every_probe_of(host)
        if name in FILE_PROBES and name not in probes:
            advice = self._say("probes.reading.needs_repair", host=host.name)
            raise InputError(f"{host.name} has no {name!r}, as it lists no `paths`. {advice}")
        return probes.get(name) or pick(probes_of(host), name, host.name)

    async def _unreachable(self, host: Host, name: str, error: UnavailableError) -> Reading:
        why = await self.clean(f"{error}\n{error.advice}")
        return Reading(host.name, name, self._clock.time(), False, why)

    def _remember(self, reading: Reading) -> None:
        self._latest[reading.host] = reading
        if reading.probe in CHARTED_PROBES and reading.value is not None:
            self._values[reading.host, reading.probe] = reading.value
            self._background.spawn(self._store_sample(reading))

    async def _read(self, host: Host, name: str, args: dict[str, str], seconds: float) -> Reading:
        template, at = self.template(host, name), self._clock.time()
        result = await self._shells.run(host.name, host.address, template.build(args), seconds)
        reading = await self._parse(host, name, template, args, result)
        advice = await self._advice(host, template, result.output)
        lines = [shorten(reading.text, MAX_CHARS), *advice]
        if result.status is None:
            why = "overflowed" if result.overflowed else "timed_out"
            lines.append(self._say(f"probes.reading.{why}", seconds=seconds))
        return replace(reading, at=at, text="\n".join(filter(None, lines)))

    async def _parse(
        self,
        host: Host,
        name: str,
        template: CommandTemplate,
        args: Mapping[str, str],
        result: CommandResult,
    ) -> Reading:
        output, notes = _NOTE.subn("", result.output)
        if template.summarize:
            output = await asyncio.to_thread(template.summarize, _plain(output), args)
        output = await self.clean(output)
        value, parts = template.parse(output) if template.parse else (None, {})
        if result.status != 0 and template.parse in (first_number, unwell_containers):
            value = None  # It would be a number from an error message.
        refused = value is None and (_SUDO_REFUSAL.search(output) or _DENIED.search(output))
        at, lacks_rights = self._clock.time(), bool(notes or refused)
        return Reading(host.name, name, at, True, output, result.status, value, parts, lacks_rights)

    async def _advice(self, host: Host, template: CommandTemplate, output: str) -> list[str]:
        """How to grant the rights that the probe lacked.

        The output only chooses among the probe's own commands, so a log cannot dictate a rule.
        """
        notes = _NOTE.findall(output)
        advice = []
        if "repair" in notes and not host.repairable:
            advice.append(self._say("probes.reading.needs_repair", host=host.name))
        was_refused = bool(_SUDO_REFUSAL.search(output))
        commands = [
            command
            for command in sudo_commands("this probe", template)
            if was_refused or f"root: {command.program.rpartition('/')[2]}" in notes
        ]
        if commands or (host.repairable and "root: sh" in notes):

            async def run(argv: Sequence[str]) -> str:
                seconds = self._hosts.limits.probe_seconds
                return (await self._shells.run(host.name, host.address, argv, seconds)).output

            sudo = await Sudo.of_host(run, commands)
            advice.append(self._say("probes.reading.needs_root", host=host.name))
            advice += [sudo.full_line] if host.repairable else sudo.lines(commands)
        return advice

    async def _store_sample(self, reading: Reading) -> None:
        series = reading.host, reading.probe
        slot = int(reading.at // SAMPLE_SECONDS)

        def store(connection: sqlite3.Connection) -> None:
            connection.execute(
                "REPLACE INTO host_samples VALUES (?, ?, ?, ?, ?)",
                (*series, slot, reading.at, reading.value),
            )
            connection.execute(
                "DELETE FROM host_samples WHERE host = ? AND probe = ? AND slot <= ?",
                (*series, slot - HISTORY_SECONDS // SAMPLE_SECONDS),
            )

        await self._db.transact(store)
