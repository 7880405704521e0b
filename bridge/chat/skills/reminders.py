"""`<remind>`, `<routine>`, `<reminders>` and `<unremind>`, and the typed commands for them."""

import asyncio
import re

from bridge.chat.skills.base import Command, Effect, Skill, WithOutsideText
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError, NotFoundError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.common.text import fold_words
from bridge.reports.reminders import Reminder, Reminders
from bridge.reports.repeats import runs_per_day
from bridge.reports.schedule import Schedule, ScheduleReader
from bridge.reports.times import read_seconds
from bridge.speech import Tag, card

MAX_IN_PROMPT = 8
MAX_PROMPT_LINE_CHARS = 80
MAX_LISTED = 30

_LIST = re.compile(r"((リマインダー?|ルーティン)(一覧)?|reminders|routines)[。.?]?", re.IGNORECASE)
_CANCEL = re.compile(r"(?:取り?消し?|cancel) ?(#?\d+)[。.]?", re.IGNORECASE)
_SNOOZE = re.compile(
    r"(?:あと|後|もう|スヌーズ|snooze(?: for)?) ?(\d[\w. ]{0,20}?)(?:だけ|待って|後に?)?[。.!]?"
    r"|(?:スヌーズ|snooze)[。.!]?",
    re.IGNORECASE,
)
_DEFAULT_SNOOZE = "10m"
_ROUTINE_OPTIONS = {"via": ("investigate", "search", "weather"), "report": ("always", "problems")}
"""Each attribute's values. The first is the default."""
_NUMBER = re.compile(r"#(\d{1,18})(?: .*)?|(\d{1,18})")


class ReminderSkill(Skill):
    def __init__(
        self, clock: Clock, phrases: Phrases, reminders: Reminders, routine_runs_per_day: int
    ) -> None:
        self._routine_runs_per_day = routine_runs_per_day
        self._clock = clock
        self._say = phrases
        self._reminders = reminders
        self.effects = [
            Effect("remind", "reminders.set", self._set, resolve=self._resolve_time),
            Effect("routine", "routines.set", self._set_routine, resolve=self._resolve_routine),
            Effect("reminders", "reminders.list", self._list, WithOutsideText.ALLOW),
            Effect("unremind", "reminders.cancel", self._cancel, resolve=self._resolve_reminder),
        ]
        self.commands = [
            Command(_LIST, self._typed_list),
            Command(_CANCEL, self._typed_cancel),
            Command(_SNOOZE, self._snooze, applies=self._can_snooze),
        ]

    async def turn_context(self, turn: Turn, lane: str) -> str:
        soonest = self._reminders.pending(most=MAX_IN_PROMPT)
        lines = "\n".join(self._reminders.line(it)[:MAX_PROMPT_LINE_CHARS] for it in soonest)
        return lines and self._say("reminders.briefing", most=MAX_IN_PROMPT, lines=lines)

    async def _set(self, turn: Turn, tag: Tag) -> str:
        reminder = await self._reminders.add(tag.argument, *await self._schedule(tag))
        return card(self._say("reminders.set.done"), self._reminders.line(reminder))

    async def _resolve_time(self, turn: Turn, tag: Tag) -> Tag:
        schedule = await self._schedule(tag)
        self._reminders.check(tag.argument, *schedule)
        attributes = ScheduleReader(self._clock.now(), self._say).write(schedule)
        return Tag(tag.tag, tag.argument, attributes)

    async def _set_routine(self, turn: Turn, tag: Tag) -> str:
        timed, options = await self._split_routine(tag)
        start, repeat, until = await self._schedule(timed)
        routine = await self._reminders.add(tag.argument, start, repeat, until, **options)
        return card(self._say("routines.set.done"), self._reminders.line(routine))

    async def _resolve_routine(self, turn: Turn, tag: Tag) -> Tag:
        timed, options = await self._split_routine(tag)
        timed = await self._resolve_time(turn, timed)
        return Tag(tag.tag, tag.argument, timed.attributes | options)

    async def _split_routine(self, tag: Tag) -> tuple[Tag, dict[str, str]]:
        """The tag with only its times, and the routine's options. Both have been checked."""
        times, options = dict(tag.attributes), {}
        for name, values in _ROUTINE_OPTIONS.items():
            options[name] = fold_words(times.pop(name, "")) or values[0]
            if options[name] not in values:
                raise InputError(self._say(f"routines.refused.bad_{name}"))
        if not (most := self._routine_runs_per_day):
            off = self._say("routines.refused.off")
            raise UnavailableError(off, "proactive.routine_runs_per_day")
        timed = Tag(tag.tag, tag.argument, times)
        if runs_per_day((await self._schedule(timed)).repeat) > most:
            too_often = self._say("routines.refused.too_often", most=most)
            raise UnavailableError(too_often, "proactive.routine_runs_per_day")
        return timed, options

    def _can_snooze(self, match: re.Match[str]) -> bool:
        """At any other time these words are ordinary talk."""
        return bool(read_seconds(match[1] or _DEFAULT_SNOOZE) and self._reminders.just_said())

    async def _snooze(self, turn: Turn, match: re.Match[str]) -> Tag:
        if not (reminder := self._reminders.just_said()):
            raise NotFoundError(self._say("reminders.cancel.not_found"))
        turn.reply.say_line(self._say("reminders.snoozed"))
        return Tag("remind", reminder.text, {"in": match[1] or _DEFAULT_SNOOZE})

    async def _schedule(self, tag: Tag) -> Schedule:
        # In a thread, since the first `tz` lists the zone database on disk.
        reader = ScheduleReader(self._clock.now(), self._say)
        return await asyncio.to_thread(reader.read, tag.attributes)

    async def _list(self, turn: Turn, tag: Tag) -> str:
        found = self._matching(tag.argument) or self._reminders.pending(most=MAX_LISTED)
        if not found:
            return self._say("reminders.list.empty")
        lines = [self._reminders.line(reminder) for reminder in found[:MAX_LISTED]]
        if others := self._reminders.count() - len(lines):
            lines.append(self._say("reminders.list.others", count=others))
        return card(self._say("reminders.list.title"), *lines, self._say("reminders.list.how"))

    async def _cancel(self, turn: Turn, tag: Tag) -> str:
        reminder = await self._reminders.cancel(self._find_one(tag.argument).id)
        return card(self._say("reminders.cancel.done"), self._reminders.line(reminder))

    async def _resolve_reminder(self, turn: Turn, tag: Tag) -> Tag:
        return Tag(tag.tag, self._reminders.line(self._find_one(tag.argument)))

    def _find_one(self, name: str) -> Reminder:
        found = self._matching(name)
        if not found:
            raise NotFoundError(self._say("reminders.cancel.not_found"))
        if len(found) > 1:
            lines = [
                *map(self._reminders.line, found[:MAX_LISTED]),
                self._say("reminders.list.how"),
            ]
            raise InputError(self._say("reminders.cancel.which"), "\n".join(lines))
        return found[0]

    def _matching(self, name: str) -> list[Reminder]:
        """By number, else by the whole text, else by a part of it."""
        if not (name := fold_words(name)):
            return []
        pending = self._reminders.pending()
        if number := _NUMBER.fullmatch(name):
            return [it for it in pending if it.id == int(number[1] or number[2])]
        similar = [it for it in pending if name in fold_words(it.text)]
        return [it for it in similar if name == fold_words(it.text)] or similar

    async def _typed_list(self, turn: Turn, match: re.Match[str]) -> Tag:
        if self._reminders.count():
            turn.reply.say_line(self._say("reminders.list.said"))
        return Tag("reminders", "")

    async def _typed_cancel(self, turn: Turn, match: re.Match[str]) -> Tag:
        self._find_one(match[1])
        turn.reply.say_line(self._say("reminders.cancel.said"))
        return Tag("unremind", match[1])
