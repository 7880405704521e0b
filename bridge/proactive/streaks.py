"""Tells a real change from a blip. It does no I/O: readings go in, and changes come out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bridge.proactive.problems import Key

RECHECK_SECONDS = 30
READINGS_TO_START = 3
READINGS_TO_END = 10
# Readings further apart than this had the machine's sleep between them, and are not a streak.
MAX_GAP_SECONDS = 200


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    detail: str
    borderline: bool = False
    """Within its limit, but too near it for an open problem to end."""


Reading = Mapping[str, Fault]
"""What one check found wrong, by subject. It is empty when all is well."""


@dataclass(frozen=True, slots=True)
class Streak:
    length: int
    last_at: float
    fault: Fault | None
    """None when it is a problem that seems to have ended."""

    @property
    def needed(self) -> int:
        return READINGS_TO_START if self.fault else READINGS_TO_END


class Streaks:
    """For each subject, how many readings in a row have disagreed with the record."""

    def __init__(self) -> None:
        self._streaks: dict[Key, Streak] = {}

    def undecided(self) -> set[tuple[str, str]]:
        """The hosts and checks that are worth reading again soon."""
        return {key[:2] for key in self._streaks}

    def note(
        self, host: str, check: str, reading: Reading | None, open_: Collection[str], now: float
    ) -> None:
        """`open_` has the subjects of the check's open problems. No reading ends every streak."""
        before = {k: self._streaks.pop(k) for k in list(self._streaks) if k[:2] == (host, check)}
        if reading is None:
            return
        bad = {subject for subject, fault in reading.items() if not fault.borderline}
        for subject in sorted(bad.difference(open_) | set(open_).difference(reading)):
            key = Key(host, check, subject)
            last = before.get(key)
            length = last.length if last and abs(now - last.last_at) <= MAX_GAP_SECONDS else 0
            self._streaks[key] = Streak(length + 1, now, reading.get(subject))

    def take_changes(self) -> dict[Key, Fault | None]:
        """Once one is sure, those more than half-way come with it: they likely share a cause."""
        sure = {it.needed for it in self._streaks.values() if it.length >= it.needed}
        ripe = [
            k for k, it in self._streaks.items() if it.needed in sure and it.length * 2 > it.needed
        ]
        return {key: self._streaks.pop(key).fault for key in ripe}
