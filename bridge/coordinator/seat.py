"""One model on one worker, and whether it is resting after a failure."""

import math
from dataclasses import dataclass, field

from bridge.coordinator.queues import Queues
from bridge.workers.job import Role
from bridge.workers.worker import Cause, Worker, WorkerError

# What a cause says about the next task. Those not listed are faults of the one request.
BEFORE_THE_MODEL: set[Cause] = {"no_login", "unreachable"}
MENDABLE: set[Cause] = {"login", "missing", *BEFORE_THE_MODEL}
OF_THE_MODEL: set[Cause] = {"limit", "down", "crashed", "cut", "tools", *MENDABLE}
OF_THE_ROLE: set[Cause] = {"silent", "empty", "rejected"}

LONGEST_BACKOFF = 15 * 60
LONGEST_RESET = 8 * 24 * 3600


def name_of(model: str, machine: str) -> str:
    return f"{model}@{machine}" if machine else model


@dataclass(frozen=True, slots=True)
class Setback:
    lane: str
    model: str
    error: WorkerError
    since: float
    until: float
    """Equal to `since` when only that one request was at fault; infinite while it is away."""
    backoff: float = 0
    machine: str = ""

    @property
    def ends_at(self) -> float | None:
        return self.until if math.isfinite(self.until) else None

    def lasts(self, now: float) -> bool:
        return self.since <= now < self.until  # A clock that was set back ends it too.

    @property
    def worth_a_last_try(self) -> bool:
        """An early try reaches the model only once the login or the connection is there."""
        return self.error.cause in BEFORE_THE_MODEL


@dataclass(eq=False)
class Seat:
    lane: str
    model: str
    worker: Worker
    queues: Queues
    input_tokens: int = 0
    output_tokens: int = 0
    _setbacks: dict[Role, Setback] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return name_of(self.model, self.worker.machine)

    def resting(self, role: Role, now: float) -> Setback | None:
        if not self.worker.is_present():
            return self._setback(WorkerError("gone"), now, math.inf)
        setback = self._setbacks.get(role)
        return setback if setback and setback.lasts(now) else None

    def failed(self, role: Role, error: WorkerError, now: float, cooldown: float) -> Setback:
        if error.cause not in OF_THE_MODEL | OF_THE_ROLE:
            return self._setback(error, now, now if self.worker.is_present() else math.inf)
        backoff = cooldown
        last = self._setbacks.get(role)
        # A model that is seldom asked has had no chance to answer since an old failure.
        if last and now - last.until < LONGEST_BACKOFF and error.cause not in MENDABLE:
            # Tasks that fail side by side count as one failure.
            grown = last.backoff * (1 if last.lasts(now) else 2)
            backoff = max(cooldown, min(grown, LONGEST_BACKOFF))
        stated = min(error.retry_in or 0, LONGEST_RESET)
        until = now + (stated if stated > 0 else backoff)
        setback = self._setback(error, now, until, backoff)
        for each in self.worker.roles if error.cause in OF_THE_MODEL else [role]:
            known = self.resting(each, now)
            if not known or not known.error.retry_in or known.until < until:
                self._setbacks[each] = setback
        return setback

    def answered(self, role: Role, started: float) -> None:
        """Ends the rest, unless another task met a failure after this one had started."""
        if (over := self._setbacks.get(role)) and over.since <= started:
            self._setbacks = {r: each for r, each in self._setbacks.items() if each is not over}

    def _setback(self, error: WorkerError, now: float, until: float, backoff: float = 0) -> Setback:
        return Setback(self.lane, self.model, error, now, until, backoff, self.worker.machine)
