"""The owner's own checks, and whether what a probe or a web server answered is a fault."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import httpx

from bridge.common.errors import ConfigError, InputError
from bridge.common.http import network_failure
from bridge.common.phrases import Phrases, phrased
from bridge.ops.probes.catalogue import every_probe_of, probes_of
from bridge.ops.probes.prober import Reading
from bridge.ops.service import Ops
from bridge.ops.templates import pick
from bridge.proactive.problems import CUSTOM, masked_line
from bridge.proactive.streaks import WHOLE, Fault, Faults
from bridge.proactive.unwatched import Unwatched
from bridge.settings import Settings
from bridge.settings.proactive import CheckSettings

# An open problem ends only this far inside its limit, as a share of the limit.
MARGIN = 0.03
URL_SECONDS = 15
MAX_PAGE_BYTES = 1024**2
MAX_DETAIL_CHARS = 300

# The probes whose parts are each a reading of the same kind as the whole.
_BY_PART = ("disk", "certificate", "certificates")

REACHABLE = "reachable"

Results = Mapping[str, Faults]
"""By check. One that is missing could not be read, so its state is unknown."""


def evaluate_probe(
    reading: Reading, check: CheckSettings, name: Callable[[str], str], say: Phrases
) -> Faults:
    def broken(why: str) -> Faults:
        return {WHOLE: Fault(name(WHOLE), masked_line(why, MAX_DETAIL_CHARS))}

    if not reading.ok:
        return broken(reading.text[-MAX_DETAIL_CHARS:] or f"exit {reading.exit_status}")
    if check.contains not in reading.text:
        return broken(say("proactive.check.lacks", text=check.contains))
    if check.above is None and check.below is None:
        return {}
    if reading.value is None:
        return broken(say("proactive.check.no_number"))
    values = reading.parts if reading.probe in _BY_PART else {WHOLE: reading.value}
    faults = {}
    for subject, value in values.items():
        for side, limit, sign in (("above", check.above, 1), ("below", check.below, -1)):
            if limit is not None and (excess := (value - limit) * sign) > -_margin(limit, value):
                detail = say(f"proactive.check.{side}", value=value, limit=limit)
                faults[subject] = Fault(name(subject), detail, borderline=excess <= 0)
    return faults


def _margin(limit: float, value: float) -> float:
    """Zero for a small count, which recovers as soon as it is back at its limit."""
    margin = abs(limit) * MARGIN
    return 0 if margin < 1 and value % 1 == 0 else margin


async def evaluate_url(http: httpx.AsyncClient, check: CheckSettings, say: Phrases) -> str:
    """What is wrong, or "". The address is never quoted, since it may hold a secret."""
    page = bytearray()
    try:
        async with (
            asyncio.timeout(URL_SECONDS),
            http.stream("GET", str(check.url), timeout=None) as response,
        ):
            status = response.status_code
            if status != check.status if check.status else status >= 400:
                return f"HTTP {status}"
            if not check.contains:
                return ""
            async for chunk in response.aiter_bytes():
                page += chunk
                if len(page) > MAX_PAGE_BYTES:
                    break
    except TimeoutError:
        return say("proactive.check.silent", seconds=URL_SECONDS)
    except httpx.HTTPError as error:
        kind, why = network_failure(error)
        return masked_line(say(f"errors.network.{kind}", why=why), MAX_DETAIL_CHARS)
    found = check.contains in page.decode(response.encoding or "utf-8", errors="replace")
    return "" if found else say("proactive.check.lacks", text=check.contains)


@dataclass(frozen=True, slots=True)
class Watch:
    host: str
    checks: tuple[str, ...]
    every: float
    read: Callable[[], Awaitable[Results]]


class CustomChecks:
    def __init__(
        self,
        settings: Settings,
        phrases: Phrases,
        http: httpx.AsyncClient,
        ops: Ops,
        unwatched: Unwatched,
    ) -> None:
        self._checks = settings.checks
        self._http = http
        self._say = phrases
        self._ops = ops
        self._settings = settings.proactive
        self._unwatched = unwatched

    def watches(self) -> Iterator[Watch]:
        for name, check in self._checks.items():
            every = check.every_seconds or self._settings.poll_seconds
            for host_name in self._hosts_for(check):
                read = partial(self._read_url if check.url else self._read_custom, host_name, name)
                yield Watch(host_name, (CUSTOM + name,), every, read)

    def verify(self) -> None:
        """A check that could never run stops start-up, as any other bad setting does."""
        for name, check in self._checks.items():
            try:
                for host in check.hosts:
                    self._ops.hosts.find(host)
                    if check.probe:
                        self._verify_probe(host, check)
                # A host may gain a tool later, so what it has now does not count here.
                watched = check.hosts or self._unwatched.watched_hosts(config_only=True)
                if check.probe and not any(self._may_run(host, check) for host in watched):
                    first = next((host.name for host in self._ops.hosts.all()), "local")
                    self._verify_probe(first, check)
                    raise phrased(InputError, "value.check_unwatched")
            except InputError as error:
                raise phrased(ConfigError, "config.check", name=name, cause=error) from error

    def _hosts_for(self, check: CheckSettings) -> Sequence[str]:
        hosts = self._ops.hosts
        if check.url:  # The host that serves it, so that its reboot raises no alert.
            address = check.url.host or ""
            named = [*check.hosts, address, address.partition(".")[0]]
            return [next((host.name for host in map(hosts.get, named) if host), "")]
        return [
            host.name
            for host in map(hosts.get, check.hosts or self._unwatched.watched_hosts())
            if host and self._may_run(host.name, check)
            if check.hosts or check.probe in probes_of(host)
        ]

    def _verify_probe(self, host: str, check: CheckSettings) -> None:
        pick(every_probe_of(self._ops.hosts.find(host)), check.probe, host).check(check.args)

    def _may_run(self, host: str, check: CheckSettings) -> bool:
        try:
            self._verify_probe(host, check)
        except InputError:
            return False
        return True

    def _name(self, host: str, check: str, subject: str) -> str:
        name = self._say("proactive.check.own", host=host, check=check, subject=subject)
        return masked_line(name, 120)

    async def _read_custom(self, host: str, name: str) -> Results:
        check = self._checks[name]
        reading = await self._ops.probe(host, check.probe, check.args)
        if not reading.reachable:
            return {}
        call = partial(self._name, host, name)
        return {CUSTOM + name: evaluate_probe(reading, check, call, self._say)}

    async def _read_url(self, host: str, name: str) -> Results:
        why = await evaluate_url(self._http, self._checks[name], self._say)
        return {CUSTOM + name: {WHOLE: Fault(name, why)} if why else {}}
