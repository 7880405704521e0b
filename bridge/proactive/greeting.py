"""The morning greeting: code gathers the day's news, and a model, if there is one, words it."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from datetime import date, datetime, time, timedelta

from bridge.chat.service import Chat
from bridge.chat.skills.base import LookUpResult
from bridge.chat.skills.weather import WeatherSkill
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.memory.facts.fact import Fact
from bridge.memory.service import Memory
from bridge.ops.service import Ops
from bridge.proactive.alerts import AlertFormatter
from bridge.proactive.problems import Problem, Problems
from bridge.reports.outbox import GREETING, Outbox, Report
from bridge.reports.reminders import Reminder, Reminders
from bridge.settings import Settings
from bridge.settings.proactive import end_of
from bridge.speech import card, defang, spoken, words_of
from bridge.storage.database import Database

log = logging.getLogger(__name__)

NIGHT_SECONDS = 12 * 3600
TIMEOUT_SECONDS = 40
EXPIRY_SECONDS = 600
MAX_REMINDERS = 10
MAX_SOURCES = 3
MAX_QUOTED_CHARS = 160

_GREETED_ON = "greeted_on"
_FINDINGS_TOLD_AT = "findings_told_at"


def _first_sentence(text: str) -> str:
    first, stop, _ = " ".join(words_of(text).split()).partition("。")
    return (first.partition(". ")[0] + stop)[:MAX_QUOTED_CHARS]


class Greeting:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        outbox: Outbox,
        chat: Chat,
        weather: WeatherSkill,
        memory: Memory,
        ops: Ops,
        reminders: Reminders,
        problems: Problems,
        formatter: AlertFormatter,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._db = db
        self._outbox = outbox
        self._say = phrases
        self._chat = chat
        self._weather = weather
        self._memory = memory
        self._ops = ops
        self._reminders = reminders
        self._problems = problems
        self._formatter = formatter

    def is_due(self) -> bool:
        now, settings = self._clock.now(), self._settings.proactive
        greeted = self._db.get_state(_GREETED_ON) == now.date().isoformat()
        return settings.greeting and not greeted and bool(end_of(settings.morning, now))

    async def post(self, still_allowed: Callable[[], bool]) -> None:
        today = self._clock.now().date()
        weather = await self._forecast()
        midnight = datetime.combine(today + timedelta(days=1), time(), self._clock.zone)
        reminders = self._reminders.pending(most=MAX_REMINDERS, before=midnight.timestamp())
        overnight = self._problems.reported_since(self._clock.time() - NIGHT_SECONDS)
        problems = list(dict.fromkeys([*overnight, *self._problems.open()]))
        plans = len(self._ops.plans.pending())
        # Nothing checks a finding again, so each is told once, and after that only in the status.
        told_at, gathered_at = self._db.get_state(_FINDINGS_TOLD_AT), self._clock.time()
        findings = self._ops.findings.open_lines(since=float(told_at or 0))
        facts = self._memory.facts
        retractions = facts.retractions
        entry = await self._diary(today - timedelta(days=1))
        diary = entry.text if entry else ""

        news = [*map(self._reminders.line, reminders), *self._formatter.lines(problems), *findings]
        news += [self._say("proactive.greeting.plans_line", count=plans)] if plans else []
        said = await self._from_model(news, diary, weather.text)
        said = said or self._from_template(
            reminders, problems, len(findings), plans, diary, weather
        )
        shown = card(self._say("proactive.greeting.title"), *news) if news else ""
        if weather.sources:
            shown += card(self._say("weather.sources"), *map(defang, weather.sources[:MAX_SOURCES]))
        if not (self.is_due() and still_allowed() and retractions == facts.retractions):
            return

        def once_today(connection: sqlite3.Connection) -> bool:
            state = {_GREETED_ON: today.isoformat(), _FINDINGS_TOLD_AT: str(gathered_at)}
            connection.executemany("REPLACE INTO state VALUES (?, ?)", state.items())
            return True

        expires_at = self._clock.time() + EXPIRY_SECONDS
        marks = weather.outside
        marks |= Mark.HOME if problems or findings else Mark.NONE
        report = Report(GREETING, said + shown, outside=marks, expires_at=expires_at)
        posted = await self._outbox.post(report, together_with=once_today)
        await facts.link_report([entry] if entry else [], posted)

    async def _forecast(self) -> LookUpResult:
        nothing = LookUpResult("", outside=Mark.NONE)
        if not (location := self._settings.location):
            return nothing
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await self._weather.forecast(location, background=True)
        except (BridgeError, TimeoutError) as error:
            log.warning("The greeting goes without the weather: %r", error)
            return nothing

    async def _diary(self, day: date) -> Fact | None:
        try:
            return await asyncio.wait_for(self._memory.diary_of(day), TIMEOUT_SECONDS)
        except TimeoutError:
            log.warning("The greeting goes without the diary, which is not written yet")
            return None

    async def _from_model(self, news: list[str], diary: str, weather: str) -> str:
        nothing = self._say("proactive.greeting.nothing")
        instruction = self._say(
            "proactive.greeting.instruction",
            now=self._say.moment(self._clock.now()),
            news="\n".join(news) or nothing,
            diary=defang(diary) or nothing,
            weather=defang(weather[:2_000]) or nothing,
        )
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                said = await self._chat.remark(instruction)
        except (BridgeError, TimeoutError) as error:
            log.warning("The greeting is written without a model: %r", error)
            return ""
        return said if spoken(said) else ""

    def _from_template(
        self,
        reminders: list[Reminder],
        problems: list[Problem],
        findings: int,
        plans: int,
        diary: str,
        weather: LookUpResult,
    ) -> str:
        def say(key: str, **fields: object) -> str:
            return self._say(f"proactive.greeting.{key}", **fields)

        today = _first_sentence(weather.text) if weather.outside else self._weather.spoken_today()
        sentences = [say("hello"), today]
        if reminders:
            first = reminders[0]
            at, text = self._clock.local(first.due_at), words_of(first.text)
            sentences.append(say("reminder", at=at, text=text))
        sentences.append(self._formatter.sentences(problems).strip())
        if findings:
            sentences.append(self._say("investigator.findings.greeting", count=findings))
        if plans:
            sentences.append(say("plans", count=plans))
        if diary:
            sentences.append(say("diary", text=_first_sentence(diary)))
        return "\n".join(filter(None, sentences))
