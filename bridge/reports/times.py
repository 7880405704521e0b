"""Times and lengths of time, as models and people write them. None means unreadable."""

import calendar
import re
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from bridge.common.text import fold, fold_words, half_width

UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}

_UNITS = {
    "w": "weeks?|週間?|w",
    "d": "days?|日間?|d",
    "h": "hours?|hrs?|時間|h",
    "m": "minutes?|mins?|分間?|m",
    "s": "seconds?|secs?|秒間?|s",
}
_UNIT = "|".join(f"(?P<{letter}>{spellings})" for letter, spellings in _UNITS.items())
_AMOUNT = re.compile(rf"(\d{{1,7}}(?:\.\d{{1,3}})?) ?(?:{_UNIT})(半)? ?")
_MONTHS = re.compile(r"p?(\d{1,4}) ?(?:(mos?|months?|[かヶケカヵ箇]月間?)|y|yrs?|years?|年間?)後?")
_ISO_MONTHS = re.compile(r"p(\d{1,4})m")
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")
_DATE = r"(\d{4})[-/](\d\d?)[-/](\d\d?)"
_MOMENT = re.compile(
    rf"(?:{_DATE}[t ])?(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?"
    r" ?(z|[+-]\d\d:?\d\d)?"
)


def read_seconds(text: str) -> float | None:
    """`5m`, `1h30m`, `2 days`, `1時間半`."""
    text = fold_words(text).removeprefix("+").removeprefix("pt").removesuffix("後")
    seconds, at = 0.0, 0
    while amount := _AMOUNT.match(text, at):
        unit = next(letter for letter in UNIT_SECONDS if amount[letter])
        seconds += (float(amount[1]) + 0.5 * ("半" in amount[0])) * UNIT_SECONDS[unit]
        at = amount.end()
    return seconds if text and at == len(text) else None


def names_hours(text: str) -> bool:
    """Whether a length has a unit that is shorter than a day."""
    amounts = _AMOUNT.finditer(fold_words(text)) if read_seconds(text) else ()
    return any(amount[unit] for amount in amounts for unit in "hms")


def read_months(text: str) -> int | None:
    """`3mo`, `3か月`, `P3M`, `2 years`."""
    if iso := _ISO_MONTHS.fullmatch(fold_words(text)):
        return int(iso[1])
    match = _MONTHS.fullmatch(fold_words(text))
    return int(match[1]) * (1 if match[2] else 12) if match else None


def is_capital_m(text: str) -> bool:
    """`3M` is months in many date libraries, and minutes to anyone who types in capitals."""
    return bool(re.search(r"^\D*(?<![PTpt])\d+ ?M(?![A-Za-z])\D*$", half_width(text)))


def add_months(moment: datetime, months: int) -> datetime:
    """A month that is too short for the day gives its last day."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    _, last_day = calendar.monthrange(year, month + 1)
    return moment.replace(year, month + 1, min(moment.day, last_day))


def read_zone(text: str) -> tzinfo | None:
    """`America/New_York`, `UTC`, `JST` or an offset. It reads back what `str` makes of a zone."""
    if offset := _OFFSET.fullmatch(fold_words(text)):
        length = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-length if offset[1] == "-" else length)
    name = _zone_names().get(fold_words(text).replace(" ", "_"))
    return ZoneInfo(name) if name else None


@cache
def _zone_names() -> dict[str, str]:
    """Without names such as EST, which people use all year but the database does not."""
    places = {fold(name): name for name in available_timezones() if "/" in name}
    return places | {"utc": "UTC", "gmt": "UTC", "z": "UTC", "jst": "Asia/Tokyo"}


def read_date(text: str) -> date | None:
    match = re.fullmatch(_DATE, fold_words(text))
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None


def read_moment(text: str, now: datetime) -> datetime | None:
    """A date and time in the zone of `now`. A time alone is the next time the clock shows it."""
    if not (match := _MOMENT.fullmatch(fold_words(text))):
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    if hour > 29 or minute > 59 or second > 59:  # Japanese writes 1 a.m. as 25:00 the day before.
        return None
    try:
        zone = datetime.strptime(match[7].upper(), "%z").tzinfo if match[7] else now.tzinfo
        ymd = (year, month, day) if match[1] else now.astimezone(zone).timetuple()[:3]
        moment = datetime(*ymd, tzinfo=zone) + timedelta(0, hour * 3600 + minute * 60 + second)
        if not match[1] and moment <= now:
            moment += timedelta(days=1)
        return moment.astimezone(now.tzinfo)
    except (ValueError, OverflowError):
        return None


def write_moment(moment: datetime) -> str:
    """The shortest form that `read_moment` gives back unchanged."""
    # Only the hour that comes twice when summer time ends needs its offset.
    shown = moment if moment.fold else moment.replace(tzinfo=None)
    return shown.isoformat(" ", "seconds" if moment.second else "minutes")
