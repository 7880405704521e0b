"""What the owner is told about failures and lanes."""

import math
from collections.abc import Sequence

from bridge.common.clock import Clock
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases, templates
from bridge.coordinator.request import RequestKind
from bridge.coordinator.slots import QUOTAS, Cooldown, name_of

MAX_COUNTDOWN_SECONDS = 120


class LaneMessages:
    def __init__(self, phrases: Phrases, clock: Clock) -> None:
        self._phrases = phrases
        self._clock = clock

    def taking_over(self, cooldown: Cooldown) -> str:
        if cooldown.error.cause == "limit":
            return self._phrases("lanes.taking_over_at_limit")
        return self._phrases("lanes.taking_over", cause=self._cause(cooldown))

    def back(self, lane: str) -> str:
        return self._phrases("lanes.back", lane=self._name(lane))

    def unavailable(
        self, kind: RequestKind, cooldowns: Sequence[Cooldown], notes: Sequence[str]
    ) -> UnavailableError:
        """The message gives the preferred lane's failure. The advice covers every lane."""
        role = kind.role
        if not cooldowns:
            set_up = "\n".join([*notes, self._phrases(f"lanes.set_up.{role}")])
            return UnavailableError(self._phrases(f"lanes.no_lane.{role}"), set_up)
        # Where another machine serves a lane, a missing login on this one is not worth reporting.
        served = {each.lane for each in cooldowns if each.machine}
        cooldowns = [
            each
            for each in cooldowns
            if each.machine
            or each.lane not in served
            or each.error.cause not in ("login", "no_login")
        ]
        preferred = [each for each in cooldowns if each.lane == cooldowns[0].lane]
        soonest = min(preferred, key=lambda each: each.until)
        said = [self._phrases(f"lanes.cannot.{role}", cause=self._cause(soonest))]
        advice = [line for cooldown in cooldowns for line in self._advice(cooldown)]
        if soonest.error.cause == "limit":
            if soonest.error.retry_in:
                lane, at = self._name(soonest.lane), self._at(soonest)
                said.append(self._phrases("lanes.returns", lane=lane, at=at))
            if len(preferred) == len(cooldowns):
                advice.append(self._phrases(f"lanes.add_a_fallback.{role}"))
        else:
            advice += notes
        waited_for = [
            each for each in cooldowns if each.ends_at and not each.allows_last_resort(kind)
        ]
        first = min(waited_for, key=lambda each: each.until, default=None)
        if first and not (first is soonest and len(said) > 1):
            said += self._next_try(first)
        # A fix that several models share comes once, after the last of them.
        once = reversed(dict.fromkeys(reversed(advice)))
        return UnavailableError(" ".join(said), "\n".join(once))

    def state(self, lane: str, model: str, cooldown: Cooldown | None) -> str:
        if not cooldown:
            return self._phrases("lanes.state.ready", lane=lane, model=model)
        cause = self._phrases(f"lanes.label.{cooldown.error.cause}")
        if not cooldown.ends_at:
            return self._phrases("lanes.state.away", lane=lane, model=model, cause=cause)
        at = self._at(cooldown)
        return self._phrases("lanes.state.resting", lane=lane, model=model, cause=cause, at=at)

    def _next_try(self, cooldown: Cooldown) -> list[str]:
        seconds = math.ceil(cooldown.until - self._clock.time())
        if seconds > MAX_COUNTDOWN_SECONDS or (seconds > 0 and cooldown.error.cause in QUOTAS):
            return [self._phrases("lanes.retries", at=self._at(cooldown))]
        return [self._phrases("lanes.retries_in", seconds=seconds)] if seconds > 0 else []

    def _advice(self, cooldown: Cooldown) -> list[str]:
        error = cooldown.error
        label = self._phrases(f"lanes.label.{error.cause}")
        name = name_of(cooldown.model, cooldown.machine)
        lines = [f"{cooldown.lane}/{name}: {label} {error.detail}".rstrip()]
        key = f"lanes.mend.{cooldown.lane}.{error.cause}"
        if error.cause == "gone":
            lines.append(self._phrases("lanes.remote.mend", machine=cooldown.machine))
        elif key in templates(self._phrases.language):
            mend = self._phrases(key, model=cooldown.model)
            if cooldown.machine:
                mend = self._phrases("lanes.remote.there", machine=cooldown.machine, mend=mend)
            lines.append(mend)
        return lines

    def _cause(self, cooldown: Cooldown) -> str:
        return self._phrases(f"lanes.cause.{cooldown.error.cause}", lane=self._name(cooldown.lane))

    def _name(self, lane: str) -> str:
        return self._phrases.known("lanes.name", lane)

    def _at(self, cooldown: Cooldown) -> str:
        at = self._clock.local(cooldown.until)
        today = at.date() == self._clock.now().date()
        return self._phrases("lanes.at_time" if today else "lanes.at_date", at=at)
