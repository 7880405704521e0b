"""Turns a forecast's numbers into text. Code writes all of it, so it is not outside text."""

from datetime import UTC, date, datetime, timedelta
from itertools import groupby, zip_longest

from bridge.chat.weather.open_meteo import Forecast
from bridge.common.phrases import Phrases, templates


class ForecastText:
    def __init__(self, say: Phrases, place: str, forecast: Forecast, now: datetime) -> None:
        self._say = say
        self._place = place
        self._forecast = forecast
        offset = timedelta(seconds=forecast.utc_offset_seconds)
        self._now = (now.astimezone(UTC) + offset).replace(tzinfo=None)

    def brief(self) -> str:
        """Today and tomorrow, a line each."""
        return "\n".join([self._heading(), *self._days()[:2]])

    def full(self) -> str:
        """The week by the day, and then today and tomorrow by the hour."""
        hours = [self._say("weather.by_the_hour"), *self._hours()]
        return "\n".join([self._heading(), *self._days(), *hours])

    def sentence(self) -> str:
        """Today's weather, to be spoken."""
        daily = self._forecast.daily
        rows = zip(daily.time, daily.weather_code, daily.temperature_2m_max, strict=False)
        for day, code, high in rows:
            if day == self._now.date() and code is not None and high is not None:
                sky = self._sky(code)
                return self._say("weather.sentence", place=self._place, sky=sky, high=round(high))
        return ""

    def _heading(self) -> str:
        return self._say("weather.heading", place=self._place, now=self._say.moment(self._now))

    def _days(self) -> list[str]:
        daily = self._forecast.daily
        rows = zip(
            daily.time,
            daily.weather_code,
            daily.temperature_2m_min,
            daily.temperature_2m_max,
            daily.precipitation_probability_max,
            daily.precipitation_sum,
            daily.wind_speed_10m_max,
            strict=False,
        )
        return [
            self._say(
                "weather.day",
                day=self._date(day),
                sky=self._sky(code),
                low=_number(low),
                high=_number(high),
                chance=_number(chance),
                rain=_number(rain, digits=1),
                wind=_number(wind),
            )
            for day, code, low, high, chance, rain, wind in rows
            if day >= self._now.date()
        ]

    def _hours(self) -> list[str]:
        hourly = self._forecast.hourly
        # A chance of rain is given at the end of its hour, and people look for it at the start.
        chances = hourly.precipitation_probability[1:]
        rows = zip_longest(hourly.time, hourly.weather_code, hourly.temperature_2m, chances)
        first, last = self._now - timedelta(hours=1), self._now.date() + timedelta(days=1)
        hours = [
            (at.date(), f"{at:%H:%M} {self._sky(code)} {_number(degrees)}℃ {_number(chance)}%")
            for at, code, degrees, chance in rows
            if at and at > first and at.date() <= last
        ]
        return [
            f"{self._date(day)}: {', '.join(text for _, text in group)}"
            for day, group in groupby(hours, key=lambda hour: hour[0])
        ]

    def _date(self, day: date) -> str:
        weekday = self._say("chat.weekdays").split()[day.weekday()]
        return self._say("weather.date", day=day, weekday=weekday)

    def _sky(self, code: float | None) -> str:
        return templates(self._say.language).get(f"weather.code.{_number(code)}", "?")


def _number(value: float | None, digits: int = 0) -> str:
    return "?" if value is None else f"{round(value, digits) + 0.0:g}"  # The sum turns -0 into 0.
