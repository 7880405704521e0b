"""`<weather>`, and the forecast for the owner's `location` in every turn's context."""

import logging
import math
import re
from typing import NamedTuple

import httpx

from bridge.chat.skills.base import LookUp, LookUpResult, Skill
from bridge.chat.skills.search import SearchSkill
from bridge.chat.turn import Turn
from bridge.chat.weather.open_meteo import Forecast, OpenMeteo
from bridge.chat.weather.places import Place, PlaceQuery
from bridge.chat.weather.wording import ForecastText
from bridge.common.errors import BridgeError, InputError, NotFoundError, UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.settings import Settings
from bridge.speech import card, defang

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1800
RETRY_SECONDS = 300
UNKNOWN_PLACE_SECONDS = 86_400
STALE_SECONDS = 3 * 3600
MAX_PLACE_CHARS = 200

# The context is paid for in every turn, so it has the hours only when they are likely to be used.
_ABOUT_WEATHER = re.compile(
    r"天[気候]|気温|予報|[雨雪傘晴曇雷]|降[るりら水っ]|[暑寒涼暖]|洗濯|台風"
    r"|\b(weather|forecast|rain|snow|umbrella|sunny|cloudy|storm|windy|cold|warm|hot\b)",
    re.IGNORECASE,
)


class _Fetched(NamedTuple):
    asked: str
    label: str
    place: Place
    forecast: Forecast
    at: float


class WeatherSkill(Skill):
    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        phrases: Phrases,
        http: httpx.AsyncClient,
        search: SearchSkill,
    ) -> None:
        self._settings = settings
        self._enabled = settings.weather.enabled
        self._clock = scheduler.clock
        self._say = phrases
        self._api = OpenMeteo(settings.weather, http)
        self._search = search
        self._home: _Fetched | None = None
        self._problem = ""
        self.lookups = [LookUp("weather", "weather", self._look_up)]
        self._refreshed_for = self._location
        self._job = scheduler.add(self._refresh_home)

    @property
    def _location(self) -> str:
        """Read each time, since the set-up page changes it while the bridge runs."""
        return self._settings.location.strip()

    async def turn_context(self, turn: Turn, lane: str) -> str:
        """It never waits. Without a recent forecast, the model asks with `<weather>`."""
        if not (home := self._recent_home()):
            return ""
        if not _ABOUT_WEATHER.search(turn.utterance.text):
            return self._text(home).brief()
        if not turn.entries and not turn.source_cards:
            turn.source_cards.append(self._card(home))
        return self._text(home).full()

    def status_lines(self) -> list[str]:
        if home := self._recent_home():
            return [self._say("weather.status", about=" / ".join(self._sources(home)))]
        return [self._say("weather.status", about=self._problem)] if self._problem else []

    def spoken_today(self) -> str:
        """One sentence about `location`, or "" if there is no recent forecast."""
        return self._text(home).sentence() if (home := self._recent_home()) else ""

    async def forecast(self, place: str, /, *, background: bool = False) -> LookUpResult:
        """From Open-Meteo, or else from a search. An empty `place` is the owner's location."""
        if fetched := await self._try_open_meteo(place := self._place(place)):
            return self._result(fetched)
        return await self._search.search(self._search_query(place), background=background)

    async def _look_up(self, turn: Turn, place: str) -> LookUpResult:
        if self._home and (about_home := self._card(self._home)) in turn.source_cards:
            turn.source_cards.remove(about_home)  # The answer will not come from the context.
        if fetched := await self._try_open_meteo(place := self._place(place)):
            return self._result(fetched)
        return await self._search.look_up(turn, self._search_query(place))

    def _place(self, asked: str) -> str:
        if not (place := asked.strip()[:MAX_PLACE_CHARS] or self._location):
            raise InputError(self._say("weather.no_place"), 'location = "…"')
        return place

    def _search_query(self, place: str) -> str:
        return self._say("weather.search_query", place=place)

    async def _try_open_meteo(self, place: str) -> _Fetched | None:
        if not self._enabled:
            return None
        try:
            if place != self._location:
                return await self._fetch(place)
            self._home = self._recent_home() or await self._fetch(place)
        except BridgeError as error:
            log.warning("The weather is searched for instead. %s", error)
            return None
        return self._home

    async def _refresh_home(self) -> float:
        self._refreshed_for = self._location
        if not (self._enabled and self._location):
            return math.inf
        try:
            self._home = await self._fetch(self._location)
        except (NotFoundError, UnavailableError) as error:
            unknown = isinstance(error, NotFoundError)
            problem = self._say(f"weather.{'unknown_location' if unknown else 'unavailable'}")
            if problem != self._problem:
                log.warning("There is no forecast for `location`. %s", error)
            self._problem = problem
            return self._clock.time() + (UNKNOWN_PLACE_SECONDS if unknown else RETRY_SECONDS)
        self._problem = ""
        return self._clock.time() + REFRESH_SECONDS

    async def _fetch(self, name: str) -> _Fetched:
        query = PlaceQuery.parse(name)
        known = self._home.place if self._home and name == self._home.asked else None
        place = known or await self._api.find(query)
        forecast = await self._api.forecast(place)
        return _Fetched(name, query.label(place), place, forecast, self._clock.time())

    def _recent_home(self) -> _Fetched | None:
        if self._refreshed_for != self._location:
            self._problem = ""
            self._job.wake()
        home = self._home if self._home and self._home.asked == self._location else None
        return home if home and abs(self._clock.time() - home.at) < STALE_SECONDS else None

    def _text(self, fetched: _Fetched) -> ForecastText:
        return ForecastText(self._say, fetched.label, fetched.forecast, self._clock.now())

    def _result(self, fetched: _Fetched) -> LookUpResult:
        return LookUpResult(self._text(fetched).full(), self._sources(fetched), Mark.NONE)

    def _sources(self, fetched: _Fetched) -> list[str]:
        place = defang(" ".join(fetched.place.full_name.split()))
        return [self._say("weather.place", place=place), self._say("weather.credit")]

    def _card(self, fetched: _Fetched) -> str:
        return card(self._say("weather.sources"), *self._sources(fetched))
