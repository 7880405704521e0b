"""`<quiet>`: mutes, for a while, the reports that the owner did not ask for."""

import re

from bridge.chat.skills.base import Command, Effect, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.common.text import fold_words
from bridge.reports.quiet_hours import QuietHours
from bridge.reports.times import read_moment, read_seconds, write_moment
from bridge.speech import Tag, card

DEFAULT_SECONDS = 2 * 3600
MAX_DAYS = 30

_OFF = "off"
_MUTE = re.compile(
    r"(?:しばらく|ちょっと|少し|(?P<length>\d+(?:分間?|時間半?|日間?)))?[、 ]?"
    r"(?:静か|しずか)にして(?:て|いて)?(?:ね|ください)?[。.!]?"
    r"|(?:be )?quiet(?: for (?:a while|(?P<span>\d+ ?(?:h|m|d|hours?|minutes?|days?))))?[.!]?",
    re.IGNORECASE,
)
_RESUME = re.compile(r"(もう(話して|しゃべって)も?いいよ|you can talk again)[。.!]?", re.IGNORECASE)


class QuietSkill(Skill):
    def __init__(self, clock: Clock, phrases: Phrases, quiet_hours: QuietHours) -> None:
        self._clock = clock
        self._quiet_hours = quiet_hours
        self._say = phrases
        self.effects = [Effect("quiet", "proactive.quiet", self._mute, resolve=self._resolve)]
        self.commands = [Command(_MUTE, self._typed), Command(_RESUME, self._typed)]

    def status_lines(self) -> list[str]:
        until = self._quiet_hours.muted_until()
        return [self._line(until)] if until > self._clock.time() else []

    async def _mute(self, turn: Turn, tag: Tag) -> str:
        until = self._until(tag)
        await self._quiet_hours.mute(until)
        line = self._line(until) if until else self._say("proactive.quiet.over")
        return card(self._say("proactive.quiet.title"), line)

    async def _resolve(self, turn: Turn, tag: Tag) -> Tag:
        until = self._until(tag)
        return Tag(tag.tag, write_moment(self._clock.local(until)) if until else _OFF)

    def _until(self, tag: Tag) -> float:
        asked = fold_words(tag.argument or next(iter(tag.attributes.values()), ""))
        if asked == _OFF:
            return 0
        now = self._clock.now()
        seconds = DEFAULT_SECONDS if asked in ("", "しばらく") else read_seconds(asked)
        if moment := read_moment(asked, now):
            seconds = moment.timestamp() - now.timestamp()
        if not seconds or not 0 < seconds <= MAX_DAYS * 86_400:
            raise InputError(self._say("proactive.quiet.bad_length", days=MAX_DAYS))
        return now.timestamp() + seconds

    def _line(self, until: float) -> str:
        moment = self._say.moment(self._clock.local(until))
        return self._say("proactive.quiet.until", moment=moment)

    async def _typed(self, turn: Turn, match: re.Match[str]) -> Tag:
        mute = match.re is _MUTE
        tag = Tag("quiet", (match["length"] or match["span"] or "") if mute else _OFF)
        self._until(tag)
        turn.reply.say_line(self._say(f"proactive.quiet.{'agreed' if mute else 'resumed'}"))
        return tag
