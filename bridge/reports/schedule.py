"""Reads a tag's attributes as a schedule. Each one is honoured or refused, and none is ignored."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.reports.repeats import read_repeat
from bridge.reports.times import (
    UNIT_SECONDS,
    add_months,
    is_capital_m,
    names_hours,
    read_date,
    read_moment,
    read_months,
    read_seconds,
    read_zone,
    write_moment,
)
from bridge.speech import words_of

ATTRIBUTES = ("at", "in", "date", "tz", "repeat", "every", "until")
MAX_YEARS_AHEAD = 50
# The model works `at` out from a time that it was told to the minute, before it began to write.
AGREEMENT_SECONDS = 120


class Schedule(NamedTuple):
    start: datetime
    """In the zone whose clock a repeat follows."""
    repeat: str = ""
    until: datetime | None = None


class ScheduleReader:
    def __init__(self, now: datetime, say: Phrases) -> None:
        self._now = now
        self._say = say

    def read(self, attributes: Mapping[str, str]) -> Schedule:
        """Raises an InputError that can be spoken."""
        if unknown := [name for name in attributes if name not in ATTRIBUTES]:
            raise self._refusal("unknown_attribute", name=words_of(unknown[0][:40]))
        given = {name: value for name, value in attributes.items() if value.strip()}
        zone = read_zone(given["tz"]) if "tz" in given else self._now.tzinfo
        if zone is None:
            raise self._refusal("bad_zone")
        repeat = self._repeat(given)
        start = self._start(given, repeat, self._now.astimezone(zone))
        if "until" not in given:
            return Schedule(start, repeat)
        if not repeat:
            raise self._refusal("end_without_repeat")
        return Schedule(start, repeat, self._until(given["until"], start))

    def write(self, schedule: Schedule) -> dict[str, str]:
        """The attributes that `read` takes to mean the same at any later time."""
        start, repeat, until = schedule
        attributes = {
            "at": write_moment(start),
            "tz": "" if start.tzinfo == self._now.tzinfo else str(start.tzinfo),
            "repeat": repeat,
            "until": write_moment(until) if until else "",
        }
        return {name: value for name, value in attributes.items() if value}

    def _repeat(self, given: Mapping[str, str]) -> str:
        rules = {read_repeat(given[name]) for name in ("repeat", "every") if name in given} or {""}
        if (rule := rules.pop()) is None or rules:
            raise self._refusal("bad_repeat")
        return rule

    def _start(self, given: Mapping[str, str], repeat: str, now: datetime) -> datetime:
        day = None
        if "date" in given and not (day := read_date(given["date"])):
            raise self._refusal("bad_time")
        delayed = self._after(given["in"], now) if "in" in given else None
        if day and delayed and day != delayed.date():
            raise self._refusal("two_times")
        if "at" not in given:
            return delayed or self._after("" if day else repeat, now)
        if delayed and _is_whole_days(given["in"]):  # "In three days, at nine."
            return self._moment(given["at"], now, delayed.date())
        start = self._moment(given["at"], now, day)
        if delayed and abs(start.timestamp() - delayed.timestamp()) > AGREEMENT_SECONDS:
            raise self._refusal("two_times")
        return start

    def _moment(self, text: str, now: datetime, day: date | None) -> datetime:
        """`day` is the date of a time alone, and must agree with a date that is written out."""
        if day and (moment := read_moment(f"{day} {text}", now)):
            return moment
        if not (moment := read_moment(text, now)):
            raise self._refusal("bad_time")
        if day and day != moment.date():
            raise self._refusal("two_times")
        return moment

    def _after(self, length: str, start: datetime, unreadable: str = "bad_time") -> datetime:
        if is_capital_m(length):
            raise self._refusal("minutes_or_months")
        months, seconds = read_months(length) or 0, read_seconds(length) or 0
        if months > MAX_YEARS_AHEAD * 12 or seconds > MAX_YEARS_AHEAD * 366 * UNIT_SECONDS["d"]:
            raise self._refusal("too_far", years=MAX_YEARS_AHEAD)
        if not (months or seconds):
            raise self._refusal(unreadable)
        if _is_whole_days(length):  # The same time on the clock, across daylight saving too.
            return add_months(start, months) + timedelta(seconds=seconds)
        return datetime.fromtimestamp(start.timestamp() + seconds, start.tzinfo)

    def _until(self, text: str, start: datetime) -> datetime:
        """A date alone includes that day. A time alone, or a length, counts from the start."""
        if abs(start.year - self._now.year) > MAX_YEARS_AHEAD:
            raise self._refusal("too_far", years=MAX_YEARS_AHEAD)
        day = read_date(text)
        until = read_moment(f"{day} 23:59:59" if day else text, start)
        until = until or self._after(text, start, "bad_end")
        if until.year > self._now.year + 2 * MAX_YEARS_AHEAD:
            raise self._refusal("too_far", years=MAX_YEARS_AHEAD)
        return until

    def _refusal(self, phrase: str, **fields: object) -> InputError:
        return InputError(self._say(f"reminders.refused.{phrase}", **fields))


def _is_whole_days(length: str) -> bool:
    """True of `3d` and of months, but not of `24h`, which means that much real time."""
    return not names_hours(length) and (read_seconds(length) or 0) % UNIT_SECONDS["d"] == 0
