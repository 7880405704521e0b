"""One model on one worker: its bounded queues, and its cooldown after a failure."""

import asyncio
import math
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from bridge.common.clock import Clock
from bridge.coordinator.request import OWNER_CHAT, RequestKind, Role
from bridge.coordinator.workers.base import Cause, Worker, WorkerError

MAX_WAITING = 256
GUEST_CONCURRENCY = 2
WAIT_SECONDS = 30
"""How long a request that somebody is waiting for may stay in a queue."""

# Only these causes start a cooldown. Any other may come from one request's content.
NOT_SENT: set[Cause] = {"no_login", "unreachable"}
SETUP_FAULTS: set[Cause] = {"login", "missing", *NOT_SENT}
QUOTAS: set[Cause] = {"limit", "search_quota"}
OUTAGES: set[Cause] = {"down", "crashed", "cut", "silent", "slow", "tools"}

LONGEST_BACKOFF = 15 * 60
LONGEST_RESET = 8 * 24 * 3600


class Queues:
    """One for each kind of request, so the owner's chat waits only behind the owner's chat."""

    def __init__(self, worker: Worker) -> None:
        self.concurrency = worker.concurrency
        self._background_concurrency = worker.background_concurrency or worker.concurrency
        self._semaphores: dict[RequestKind, asyncio.Semaphore] = {}
        self._members: Counter[RequestKind] = Counter()
        self.running = 0

    @property
    def waiting(self) -> int:
        return self._members.total() - self.running

    def load(self, kind: RequestKind) -> float:
        return self._members[kind] / self._limit(kind)

    @asynccontextmanager
    async def acquire(self, kind: RequestKind) -> AsyncIterator[None]:
        if self._members[kind] >= self._limit(kind) + MAX_WAITING:
            raise WorkerError("busy")
        if kind not in self._semaphores:
            self._semaphores[kind] = asyncio.Semaphore(self._limit(kind))
        self._members[kind] += 1
        try:
            try:
                async with asyncio.timeout(None if kind.caller == "background" else WAIT_SECONDS):
                    await self._semaphores[kind].acquire()
            except TimeoutError as error:
                raise WorkerError("busy") from error
            self.running += 1
            try:
                yield
            finally:
                self.running -= 1
                self._semaphores[kind].release()
        finally:
            self._members[kind] -= 1

    def _limit(self, kind: RequestKind) -> int:
        if kind.caller == "guest":
            return min(self.concurrency, GUEST_CONCURRENCY)
        return self._background_concurrency if kind.caller == "background" else self.concurrency


class RateLimit:
    def __init__(self, per_minute: int, clock: Clock) -> None:
        self._clock = clock
        self._admitted: deque[float] = deque(maxlen=per_minute)

    def admit(self) -> bool:
        now, admitted = self._clock.time(), self._admitted
        if len(admitted) == admitted.maxlen and 0 <= now - admitted[0] < 60:
            return False
        admitted.append(now)
        return True


def name_of(model: str, machine: str) -> str:
    return f"{model}@{machine}" if machine else model


@dataclass(frozen=True, slots=True)
class Cooldown:
    lane: str
    model: str
    error: WorkerError
    since: float
    until: float
    """Equal to `since` when only that one request was at fault; infinite if no end is known."""
    backoff: float = 0
    machine: str = ""

    @property
    def ends_at(self) -> float | None:
        return self.until if math.isfinite(self.until) else None

    def is_active(self, now: float) -> bool:
        return self.since <= now < self.until  # A clock that was set back ends it too.

    def allows_last_resort(self, kind: RequestKind) -> bool:
        """Whether a request with no other model left tries this one during its cooldown."""
        cause = self.error.cause
        if cause == "gone":
            return False
        if kind == OWNER_CHAT or cause in NOT_SENT:
            return True
        # Guests and scripts can send chat in bulk. Searches and investigations are few.
        return kind.role != "chat" and cause not in QUOTAS


@dataclass(eq=False)
class ModelSlot:
    lane: str
    model: str
    worker: Worker
    queues: Queues
    input_tokens: int = 0
    output_tokens: int = 0
    never_logged_in: bool = False
    """Such a model is not set up, so it is passed over without a word while another answers."""
    _cooldowns: dict[RequestKind, Cooldown] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return name_of(self.model, self.worker.machine)

    def cooldown(self, kind: RequestKind, now: float) -> Cooldown | None:
        """The owner's failures apply to every caller in that role, but not the reverse."""
        if not self.worker.is_online():
            return self._new_cooldown(WorkerError("gone"), now, math.inf)
        if self.never_logged_in:
            return self._new_cooldown(WorkerError("no_login"), now, math.inf)
        known = [self._cooldowns.get(kind), self._cooldowns.get(RequestKind(kind.role, "owner"))]
        if (chat := self._cooldowns.get(OWNER_CHAT)) and chat.error.cause == "limit":
            known.append(chat)  # All roles share the quota that chat has used up.
        return next((cooldown for cooldown in known if cooldown and cooldown.is_active(now)), None)

    def failed(
        self, kind: RequestKind, error: WorkerError, now: float, base_seconds: float
    ) -> Cooldown:
        if error.cause not in SETUP_FAULTS | QUOTAS | OUTAGES:
            return self._new_cooldown(error, now, now if self.worker.is_online() else math.inf)
        backoff = base_seconds
        last = self._cooldowns.get(kind)
        # A model that is seldom asked has had no chance to answer since an old failure.
        if last and now - last.until < LONGEST_BACKOFF and error.cause not in SETUP_FAULTS:
            # Requests that fail side by side count as one failure.
            grown = last.backoff * (1 if last.is_active(now) else 2)
            backoff = max(base_seconds, min(grown, LONGEST_BACKOFF))
        stated = min(error.retry_in or 0, LONGEST_RESET)
        until = now + (stated if stated > 0 else backoff)
        cooldown = self._new_cooldown(error, now, until, backoff)
        if not (last and last.error.retry_in and last.is_active(now) and last.until >= until):
            self._cooldowns[kind] = cooldown
        return cooldown

    def answered(self, role: Role, started: float) -> None:
        """Ends the role's cooldowns, except those that began after this request had started."""
        self._cooldowns = {
            kind: cooldown
            for kind, cooldown in self._cooldowns.items()
            if kind.role != role or cooldown.since > started
        }

    def _new_cooldown(
        self, error: WorkerError, now: float, until: float, backoff: float = 0
    ) -> Cooldown:
        return Cooldown(self.lane, self.model, error, now, until, backoff, self.worker.machine)
