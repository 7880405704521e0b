"""Times and lengths of time, as models and people write them. None means unreadable."""

import re
from datetime import datetime, timedelta

from bridge.settings.section import fold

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
_MOMENT = re.compile(
    r"(?:(\d{4})[-/](\d\d?)[-/](\d\d?)[t ])?(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?"
    r" ?(z|[+-]\d\d:?\d\d)?"
)


def folded(text: str) -> str:
    return " ".join(fold(text).split())


def read_seconds(text: str) -> float | None:
    """`5m`, `1h30m`, `2 days`, `1時間半`."""
    text = folded(text).removeprefix("+").removeprefix("pt").removesuffix("後")
    seconds, at = 0.0, 0
    while amount := _AMOUNT.match(text, at):
        unit = next(letter for letter in UNIT_SECONDS if amount[letter])
        seconds += (float(amount[1]) + 0.5 * ("半" in amount[0])) * UNIT_SECONDS[unit]
        at = amount.end()
    return seconds if text and at == len(text) else None


def read_moment(text: str, now: datetime) -> datetime | None:
    """A date and time in the zone of `now`. A time alone is the next time the clock shows it."""
    if not (match := _MOMENT.fullmatch(folded(text))):
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    if hour > 29 or minute > 59 or second > 59:  # Japanese writes 1 a.m. as 25:00 of the eve.
        return None
    try:
        zone = datetime.strptime(match[7].upper(), "%z").tzinfo if match[7] else now.tzinfo
        date = (year, month, day) if match[1] else now.astimezone(zone).timetuple()[:3]
        moment = datetime(*date, tzinfo=zone) + timedelta(0, hour * 3600 + minute * 60 + second)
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
