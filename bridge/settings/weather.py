"""Where forecasts come from."""

from typing import Literal

from pydantic import HttpUrl

from bridge.settings.section import Section


class WeatherSettings(Section):
    forecast_url: Literal[""] | HttpUrl = HttpUrl("https://api.open-meteo.com/v1/forecast")
    """Open-Meteo's forecast API, or your own copy of it; `""` leaves the weather to search."""
    geocoding_url: Literal[""] | HttpUrl = HttpUrl("https://geocoding-api.open-meteo.com/v1/search")
    """Open-Meteo's search for place names; `""` does the same."""

    @property
    def enabled(self) -> bool:
        return bool(self.forecast_url and self.geocoding_url)


class WeatherKeys(Section):
    weather: WeatherSettings = WeatherSettings()
