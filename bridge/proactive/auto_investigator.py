"""The investigations that alerts start. Only configured names go into one (trust rule 3)."""

import asyncio
import math
from collections.abc import Iterable, Sequence

from bridge.common.clock import Clock
from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Host
from bridge.ops.service import Ops
from bridge.proactive.checks import REACHABLE
from bridge.proactive.problems import CUSTOM, WEBHOOK, Key
from bridge.speech import words_of
from bridge.storage.database import Database

# This many hosts lost together point to the network or to this machine, where no probe can help.
OUTAGE_HOSTS = 3
# One fault sets off many rules, and they come one by one.
SAME_FAULT_SECONDS = 3600


class AutoInvestigator:
    """Each method returns a note for the alert: that it is being investigated, or why not."""

    def __init__(
        self, daily_limit: int, clock: Clock, phrases: Phrases, db: Database, ops: Ops
    ) -> None:
        self._daily_limit = daily_limit
        self._clock = clock
        self._db = db
        self._say = phrases
        self._ops = ops
        self._started_at: dict[str, float] = {}
        self._lock = asyncio.Lock()

    async def investigate_checks(self, started: Sequence[Key]) -> str:
        lost = {key.host for key in started if key.check == REACHABLE}
        if len(lost) >= OUTAGE_HOSTS:
            return self._say("proactive.investigation.outage")
        return await self._start(
            (key.host, key.check.removeprefix(CUSTOM))
            for key in started
            if key.host and (key.check == REACHABLE or key.host not in lost)
        )

    async def investigate_hosts(self, hosts: Iterable[Host]) -> str:
        """For another tool's alerts, of which nothing but the host may be passed on."""
        now = self._clock.time()
        return await self._start(
            (host.name, WEBHOOK)
            for host in hosts
            if abs(now - self._started_at.get(host.name, math.inf)) >= SAME_FAULT_SECONDS
        )

    async def _start(self, cases: Iterable[tuple[str, str]]) -> str:
        note = ""
        if not (most := self._daily_limit):
            return note
        async with self._lock:
            today = self._clock.now().date().isoformat()
            row = self._db.one("SELECT count FROM automatic_investigations WHERE day = ?", today)
            first = row["count"] + 1 if row else 1
            for number, (host, check) in enumerate(dict.fromkeys(cases), first):
                if number > most:
                    return note or self._say("proactive.investigation.capped", most=most)
                try:
                    await self._ops.investigate_check(host, check)
                except BridgeError as error:
                    why = words_of(str(error))
                    return note or self._say("proactive.investigation.skipped", why=why)
                self._started_at[host] = self._clock.time()
                await self._db.write(
                    "REPLACE INTO automatic_investigations VALUES (?, ?)", today, number
                )
                note = self._say("proactive.investigation.started")
        return note
