"""When the avatar speaks first, what she watches, and how she reaches an owner who is away."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, SecretStr, model_validator

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.common.text import half_width
from bridge.settings.section import Section

_TIME = r"(\d\d?)(?::([0-5]\d))?"
_HOURS = re.compile(rf"{_TIME} *[-~〜–−ー] *{_TIME}")


def _normalise_hours(text: str) -> str:
    if not (text := half_width(text)):
        return ""
    match = _HOURS.fullmatch(text)
    if not match or max(int(match[1]), int(match[3])) > 24:
        raise phrased(InvalidValueError, "value.hours")
    start, end = (f"{int(match[at]) % 24:02}:{match[at + 1] or '00'}" for at in (1, 3))
    if start == end:
        raise phrased(InvalidValueError, "value.same_hours")
    return f"{start}-{end}"


Hours = Annotated[str, AfterValidator(_normalise_hours)]


def end_of(hours: Hours, now: datetime) -> float:
    """When these hours next end, or 0 if `now` is outside them."""
    if not hours:
        return 0
    start, end = (
        datetime.combine(now, time.fromisoformat(edge), now.tzinfo) for edge in hours.split("-")
    )
    day = timedelta(days=1)
    if now >= end:
        start, end = start + day * (start < end), end + day
    elif start > end:
        start -= day
    return end.replace(fold=now.fold).timestamp() if start <= now else 0


class ProactiveSettings(Section):
    quiet_hours: Hours = "23:00-07:00"
    """When only what the owner asked for is spoken; `""` for never."""
    reminders: bool = True
    """Whether reminders can be set, and fire."""
    routine_runs_per_day: int = Field(default=24, ge=0)
    """The most times that routines may run in a day, all together; 0 for none."""
    greeting: bool = True
    """Whether to greet the owner once each morning."""
    morning: Hours = "05:00-11:00"
    """The hours in which an open window gets the greeting."""
    nudges: bool = True
    """Whether to make a remark after a long silence."""
    nudge_minutes: float = Field(default=90, ge=1, le=10_080)
    """The silence before the first nudge, which doubles with each one left unanswered."""
    monitors: bool = True
    """Whether to watch the hosts and run `[checks]`."""
    unwatched: list[str] = Field(default=[])
    """What raises no alert: a host (`laptop`), a part (`mars:/mnt/old`) or a kind (`all:smart`)."""
    poll_seconds: float = Field(default=180, ge=1, le=86_400)
    """How often each check runs while all is well."""
    disk_percent: float = Field(default=90, gt=0, le=100)
    """How full a file system may be before it raises an alert."""
    investigations_per_day: int = Field(default=3, ge=0)
    """The most investigations that alerts may start in a day; 0 for none."""
    webhooks: bool = True
    """Whether alerts sent to `/api/alerts` are reported."""


class CheckSettings(Section):
    probe: str = ""
    """The probe to run, built in or from `[probes]`."""
    args: dict[str, str | int] = Field(default={})
    """The probe's arguments."""
    hosts: list[str] = Field(default=[])
    """Where to run the probe, by default every host that has it; for `url`, the host behind it."""
    above: float | None = Field(default=None, allow_inf_nan=False)
    """A reading above this is a problem."""
    below: float | None = Field(default=None, allow_inf_nan=False)
    """A reading below this is a problem."""
    url: HttpUrl | None = None
    """Instead of a probe, an address that this machine must be able to GET."""
    status: int | None = Field(default=None, ge=100, le=599)
    """The status that `url` must give; by default any below 400."""
    contains: str = ""
    """Text that the page or the probe's output must have."""
    every_seconds: float | None = Field(default=None, ge=1, le=604_800)
    """How often it runs; by default `proactive.poll_seconds`."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if bool(self.probe) == bool(self.url):
            raise phrased(InvalidValueError, "value.check_kind")
        others = {"args", "above", "below"} if self.url else {"status"}
        if misplaced := sorted(others & self.model_fields_set):
            kind = "url" if self.url else "probe"
            raise phrased(InvalidValueError, "value.check_key", key=misplaced[0], kind=kind)
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise phrased(InvalidValueError, "value.check_range")
        return self


class NotifySettings(Section):
    urls: list[SecretStr] = Field(default=[])
    """Apprise addresses that get a report which no window has taken."""
    after_seconds: float = Field(default=180, ge=0, le=86_400)
    """How long a report waits for a window first."""


class ProactiveKeys(Section):
    proactive: ProactiveSettings = ProactiveSettings()
    checks: dict[str, CheckSettings] = Field(default={})
    """The owner's own checks, by the name that an alert calls them."""
    notify: NotifySettings = NotifySettings()
