"""Repeat rules: reading one, saying it, and finding its next time."""

import itertools
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import jpholiday
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from bridge.common.phrases import Phrases
from bridge.common.text import fold_words
from bridge.reports.times import UNIT_SECONDS, add_months, is_capital_m, read_months, read_seconds

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
ORDINALS = ("1st", "2nd", "3rd", "4th", "5th", "last")

_NAMED = {
    "daily": "daily|day|everyday|毎日|毎朝|毎晩",
    "weekdays": "weekdays?|平日",
    "weekends": "weekends?|週末|土日",
    "weekly": "weekly|week|毎週",
    "monthly": "monthly|month|毎月",
    "month-end": "month[- ]end|月末",
    "yearly": "yearly|annually|year|毎年",
    "workdays": "(work(ing)?|business) ?days?|営業日",
    "days off": "days? off|休日|土日祝日?",
    "holidays": "(public )?holidays?|祝日",
    "first weekday": "(first|1st) weekday|月初の平日|最初の平日",
    "last weekday": "last weekday|月末の平日|最後の平日|最終平日",
    "first workday": "(first|1st) (work(ing)?|business) ?day|第[1一]営業日|最初の営業日",
    "last workday": "last (work(ing)?|business) ?day|最終営業日|最後の営業日",
}
_EXCEPT_HOLIDAYS = " except holidays"
_WRITTEN_EXCEPT_HOLIDAYS = re.compile(
    r"(.+?)[ ,、(]{0,3}(?:(?:except|excluding|not on) (?:public )?holidays|祝日(?:以外|を?除く))\)?"
)
# A rule that falls on this many holidays in a row, such as every New Year's Day, never fires.
_MAX_SKIPPED = 30
_SPELLED_OUT = {
    "hourly": "1h",
    "hour": "1h",
    "毎時": "1h",
    "biweekly": "2w",
    "隔週": "2w",
    "隔月": "2mo",
    "quarterly": "3mo",
}
_NEVER = {"", "no", "none", "never", "once", "false", "なし"}
_DAY = rf"({'|'.join(DAYS)})(?:(?:s|nes|rs|ur)?days?)?"
_DAY_RANGE = re.compile(rf"{_DAY}(?: ?- ?{_DAY})?")
_NTH_DAY = re.compile(rf"({'|'.join(ORDINALS)}) {_DAY}")
_INTERVAL = re.compile(r"(\d+)(mo|[wdhms])")
_LONGEST_MONTHS = 120
_LONGEST_INTERVAL = 3660 * UNIT_SECONDS["d"]


def read_repeat(text: str) -> str | None:
    """The rule in its one stored form, "" for no repeat, or None if it is unreadable."""
    if excepting := _WRITTEN_EXCEPT_HOLIDAYS.fullmatch(fold_words(text)):
        rule = _read_plain_repeat(excepting[1], is_capital_m(text))
        return rule + _EXCEPT_HOLIDAYS if rule else None
    return _read_plain_repeat(fold_words(text), is_capital_m(text))


def _read_plain_repeat(text: str, capital_m: bool) -> str | None:
    text = text.removeprefix("every ").removesuffix("ごと")
    text = re.sub(" of (the|each|every) month$", "", text)
    text = _SPELLED_OUT.get(text, text)
    if capital_m:  # Past a year, as in `30M`, minutes are as likely to be meant as months.
        months = read_months(f"{text}o")
        return _every(months) if months and months <= 12 else None
    if months := read_months(text):
        return _every(months) if months <= _LONGEST_MONTHS else None
    if text in _NEVER:
        return ""
    for name, spellings in _NAMED.items():
        if re.fullmatch(spellings, text):
            return name
    if seconds := read_seconds(text):
        if seconds % 60 or seconds > _LONGEST_INTERVAL:
            return None
        unit = next(unit for unit, length in UNIT_SECONDS.items() if seconds % length == 0)
        return f"{seconds / UNIT_SECONDS[unit]:.0f}{unit}"
    parts = re.split(" ?[,、] ?", text)
    if len(nth := [m for part in parts if (m := _NTH_DAY.fullmatch(part))]) == len(parts):
        return ",".join(sorted({f"{match[1]} {match[2]}" for match in nth}))
    days: set[int] = set()
    for part in parts:
        if not (span := _DAY_RANGE.fullmatch(part)):
            return None
        first, last = DAYS.index(span[1]), DAYS.index(span[2] or span[1])
        days |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    return ",".join(DAYS[day] for day in sorted(days))


def _every(months: int) -> str:
    return {1: "monthly", 12: "yearly"}.get(months, f"{months}mo")


def describe_repeat(rule: str, say: Phrases) -> str:
    if (plain := rule.removesuffix(_EXCEPT_HOLIDAYS)) != rule:
        return say("reminders.repeat.except_holidays", rule=describe_repeat(plain, say))
    if rule in _NAMED:
        return say(f"reminders.repeat.{rule}")
    if interval := _INTERVAL.fullmatch(rule):
        return say(f"reminders.repeat.every_{interval[2]}", count=interval[1])
    names = dict(zip(DAYS, say("chat.weekdays").split(), strict=True))
    names |= zip(ORDINALS, say("reminders.repeat.ordinals").split(), strict=True)
    days = re.sub(r"\w+", lambda word: names[word[0]], rule).replace(",", ", ")
    return say(f"reminders.repeat.{'nth_days' if ' ' in rule else 'days'}", days=days)


def next_time(rule: str, start: datetime, after: float) -> float:
    """The rule's first time that is later than `after` and no earlier than `start`, or infinity."""
    if rule in _DAY_TESTS:
        return _next_on_day("daily", _DAY_TESTS[rule], start, after, tries=366)
    if (plain := rule.removesuffix(_EXCEPT_HOLIDAYS)) in _DAY_TESTS:
        test = _DAY_TESTS[plain]
        return _next_on_day("daily", lambda day: test(day) and _is_ordinary(day), start, after, 366)
    if plain != rule:
        return _next_on_day(plain, _is_ordinary, start, after, tries=_MAX_SKIPPED)
    return _next_plain_time(rule, start, after)


def runs_per_day(rule: str) -> int:
    """The most times that the rule can fall on one day."""
    seconds = read_seconds(rule.removesuffix(_EXCEPT_HOLIDAYS))
    return math.ceil(UNIT_SECONDS["d"] / seconds) if seconds else 1


def _is_ordinary(day: date) -> bool:
    return not jpholiday.is_holiday(day)


def _is_weekday(day: date) -> bool:
    return day.weekday() < 5


def _is_workday(day: date) -> bool:
    return _is_weekday(day) and _is_ordinary(day)


def _month_edge(test: Callable[[date], bool], step: int) -> Callable[[date], bool]:
    """A test for the month's last day that passes `test`, or with a step of -1 for its first."""

    def is_edge(day: date) -> bool:
        beyond = (day + timedelta(days) for days in itertools.count(step, step))
        return test(day) and next(filter(test, beyond)).month != day.month

    return is_edge


_DAY_TESTS: dict[str, Callable[[date], bool]] = {
    "workdays": _is_workday,
    "days off": lambda day: not _is_workday(day),
    "holidays": jpholiday.is_holiday,
    "first weekday": _month_edge(_is_weekday, -1),
    "last weekday": _month_edge(_is_weekday, 1),
    "first workday": _month_edge(_is_workday, -1),
    "last workday": _month_edge(_is_workday, 1),
}


def _next_on_day(
    rule: str, test: Callable[[date], bool], start: datetime, after: float, tries: int
) -> float:
    for _ in range(tries):
        due = _next_plain_time(rule, start, after)
        if test(day := datetime.fromtimestamp(due, start.tzinfo).date()):
            return due
        after = datetime.combine(day, time(23, 59, 59, 999_000), start.tzinfo).timestamp()
    return math.inf


def _next_plain_time(rule: str, start: datetime, after: float) -> float:
    if months := read_months(rule):
        times = (add_months(start, step).timestamp() for step in itertools.count(0, months))
        return next(due for due in times if due > after)
    seconds = read_seconds(rule)
    zone = UTC if seconds and seconds % UNIT_SECONDS["d"] else start.tzinfo
    # Triggers are given local time, labelled UTC. Told of daylight saving, they would fire
    # twice in the hour that repeats, and move an interval of days by an hour.
    first = start.astimezone(zone).replace(tzinfo=UTC)
    if seconds:
        triggers = [IntervalTrigger(seconds=seconds, start_date=first, timezone=UTC)]
    else:
        shared = {"hour": first.hour, "minute": first.minute, "second": first.second}
        triggers = [
            CronTrigger(**fields, **shared, start_date=first, timezone=UTC)
            for fields in _calendar_fields(rule, first)
        ]
    # Start an hour early: a local time that daylight saving skips falls due an hour later.
    local = datetime.fromtimestamp(after, zone).replace(tzinfo=UTC) - timedelta(hours=1)
    while True:
        local = min(trigger.get_next_fire_time(None, local) for trigger in triggers)
        due: float = local.replace(tzinfo=zone, fold=0).timestamp()
        if due > after:
            return due
        local += timedelta(seconds=1)


def _calendar_fields(rule: str, first: datetime) -> list[dict[str, Any]]:
    """A month that is too short for the day has its reminder on its last day."""
    if rule == "yearly":
        leap_day = (first.month, first.day) == (2, 29)
        return [{"month": first.month, "day": "last" if leap_day else first.day}]
    if rule == "month-end" or (rule == "monthly" and first.day == 31):
        return [{"day": "last"}]
    if rule == "monthly":
        return [{"day": first.day}, *([{"month": 2, "day": "last"}] if first.day > 28 else [])]
    if " " in rule:
        return [{"day": rule}]
    days = {"daily": "*", "weekdays": "mon-fri", "weekends": "sat,sun", "weekly": first.weekday()}
    return [{"day_of_week": days.get(rule, rule)}]
