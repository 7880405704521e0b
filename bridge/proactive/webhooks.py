"""Alerts from Alertmanager and Uptime Kuma. Their text is outside text."""

import asyncio
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

from bridge.core import Core
from bridge.errors import InputError, UnavailableError
from bridge.ops.hosts import Hosts
from bridge.proactive.inquiries import Inquiries
from bridge.proactive.problems import NOTICE, WEBHOOK, Key, Problem, Problems, one_line

MAX_NAME_CHARS = 80
MAX_DETAIL_CHARS = 300
MAX_KEPT_IN_A_DAY = 5_000
# Alertmanager can be set never to say that an alert has ended.
FORGET_SECONDS = 7 * 86_400

_KUMA_DOWN, _KUMA_UP = 0, 1
_HOST_LABELS = ("instance", "host", "hostname", "node", "nodename")
# The machine in `mars`, `mars.lan:9100`, `[fd00::1]:22` or `https://me@mars.lan/health`.
_ADDRESS = re.compile(r"(?:\w+://)?(?:[^/@]*@)?\[?((?<=\[)[^]]*|[^:/]*)")


class PrometheusAlert(BaseModel):
    status: Literal["firing", "resolved"]
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    starts_at: str = Field(default="", alias="startsAt")


class KumaHeartbeat(BaseModel):
    status: int
    msg: str | None = None


class KumaMonitor(BaseModel):
    id: int | None = None
    name: str
    hostname: str | None = None
    url: str | None = None


class Payload(BaseModel):
    """Alertmanager sends `alerts`. Uptime Kuma sends the rest, or `msg` alone for a notice."""

    alerts: list[PrometheusAlert] | None = None
    heartbeat: KumaHeartbeat | None = None
    monitor: KumaMonitor | None = None
    msg: str | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    identity: object
    name: str
    detail: str
    state: Literal["firing", "resolved", "notice"]
    places: Sequence[str] = ()
    """Names and addresses, of which one may be a configured host."""


def _signals(payload: Payload) -> Iterator[Signal]:
    if payload.alerts is not None:
        for alert in payload.alerts:
            labels, notes = alert.labels or {}, alert.annotations or {}
            name = " ".join(labels[it] for it in ("alertname", "instance") if it in labels)
            detail = " ".join(notes[it] for it in ("summary", "description") if it in notes)
            # With its start, so that firing again is news even if its end was never sent.
            identity = sorted(labels.items()), alert.starts_at
            places = [labels[it] for it in _HOST_LABELS if it in labels]
            yield Signal(identity, name or "Alertmanager", detail, alert.status, places)
    elif (beat := payload.heartbeat) and (monitor := payload.monitor):
        if beat.status in (_KUMA_DOWN, _KUMA_UP):  # The others are pending and maintenance.
            state: Literal["firing", "resolved"] = "resolved" if beat.status else "firing"
            words = re.findall(r"\w[\w.-]*", monitor.name[:MAX_NAME_CHARS])
            places = [monitor.hostname or "", monitor.url or "", *words]
            yield Signal(monitor.id or monitor.name, monitor.name, beat.msg or "", state, places)
    elif payload.msg:
        yield Signal(payload.msg, payload.msg, payload.msg[MAX_NAME_CHARS:], "notice")
    else:
        raise InputError("The body has neither Alertmanager's `alerts` nor Uptime Kuma's `msg`.")


class Webhooks:
    def __init__(self, core: Core, hosts: Hosts, problems: Problems, inquiries: Inquiries) -> None:
        self._core = core
        self._hosts = hosts
        self._inquiries = inquiries
        self._problems = problems
        self._one_at_a_time = asyncio.Lock()

    async def receive(self, payload: Payload) -> int:
        """Gives the number of alerts in it, once they are on disk."""
        signals = list(_signals(payload))
        if not self._core.settings.proactive.webhooks:
            return 0
        now = self._core.clock.time()
        started, ended, places = [], [], {}
        for signal in signals:
            digest = hashlib.sha256(ascii(signal.identity).encode()).hexdigest()
            key = Key("", NOTICE if signal.state == "notice" else WEBHOOK, digest)
            if signal.state == "resolved":
                ended.append(key)
            else:
                places[key] = signal.places
                name = one_line(signal.name, MAX_NAME_CHARS)
                detail = one_line(signal.detail, MAX_DETAIL_CHARS)
                started.append(
                    Problem(key, name, detail, now, now if key.check == NOTICE else None)
                )
        async with self._one_at_a_time:
            known = {it.key: it for it in self._problems.open() if it.key.check == WEBHOOK}
            started = [problem for problem in started if problem.key not in known]
            room = MAX_KEPT_IN_A_DAY - self._problems.count_since(now - 86_400)
            if started and len(started) > room:
                raise UnavailableError(f"More than {MAX_KEPT_IN_A_DAY:,} alerts came in a day.")
            await self._problems.record(started, ended)
            for key in ended:
                known.pop(key, None)
            old = now - FORGET_SECONDS
            await self._problems.forget([it for it in known.values() if it.since < old])
        note = ""
        try:
            named = dict.fromkeys(place for problem in started for place in places[problem.key])
            machines = (
                found[1] for it in named if (found := _ADDRESS.match(it[:MAX_DETAIL_CHARS]))
            )
            note = await self._inquiries.into_hosts(self._hosts.known_as(machines))
        finally:
            self._problems.tell_soon(note)
        return len(signals)
