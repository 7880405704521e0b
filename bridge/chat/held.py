"""Effects that wait for the owner: how they are shown, confirmed and dropped (trust rule 2)."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bridge.chat.skills.base import Effect
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.reports.repeats import describe_repeat, read_repeat
from bridge.reports.times import read_moment
from bridge.speech import Tag, card, defang, speakable, spoken
from bridge.storage.transcript import Entry

CONFIRM_SECONDS = 600
# More than this cannot be checked by eye, and may well be a page that a client spliced in.
MAX_HELD_CHARS = 600
_SPOKEN_ATTRIBUTES = ("name", "at", "tz", "repeat", "until", "replaces", "via", "report")
_PLAIN_BRACKETS = str.maketrans("<>[]＜＞［］", "()()()()")

_PAUSE = r"[\s、。,.!~〜ー…]*+"
_YES_WORD = (
    r"はー?い|うん|ええ|そう(?:だね|です|して)|(?:それで)?いい(?:よ|です|ね)|(?:それで|で)?(?:お願い|おねがい)"
    r"(?:します|する)?|よろしく|頼む|たのむ|もちろん|ぜひ|どうぞ|了解|りょうかい|オッケー|おっけー|オーケー"
    r"|やって|進めて|確定|yes|yeah|yep|sure|ok(?:ay)?|please|go ahead|do it|confirm"
)
_YES = re.compile(rf"(?:(?:{_YES_WORD})(?:ください|です)?[よね]?{_PAUSE}){{1,4}}", re.IGNORECASE)
_NO = re.compile(
    rf"(?:(?:いいえ|いや|ううん|やっぱり?(?:いい)?|やめ(?:て|る|とく|ておく|といて)|いらない|だめ|ダメ"
    rf"|キャンセル|no(?:pe| thanks)?|never mind|cancel)[よね]?{_PAUSE}){{1,3}}",
    re.IGNORECASE,
)
_CONFIRM = re.compile(
    r"(?:確定(?:して|する|します|で)?|confirm)(?:[。.!]*+\Z|[。、.,!\n]++\s*+(?P<rest>.+))",
    re.IGNORECASE | re.DOTALL,
)


class Held:
    def __init__(self, clock: Clock, phrases: Phrases, effects: Mapping[str, Effect]) -> None:
        self._clock = clock
        self._say = phrases
        self._effects = effects

    def receive(self, turn: Turn) -> bool:
        """Applies a new message to what is held. True if the message is only an answer to that.

        It never waits, so that two messages cannot both confirm one request.
        """
        state, typed, now = turn.thread.state, turn.utterance.typed, self._clock.time()
        confirm = _CONFIRM.fullmatch(typed)
        if confirm and confirm["rest"] and turn.utterance.mark:
            confirm = None  # A page that a client spliced in could begin with the word.
        only_confirms = bool(confirm and not confirm["rest"])
        if not (held := state.held):
            return only_confirms
        is_next, state.held_is_newest = state.held_is_newest, False
        state.held_at = state.held_at or now  # 0.1.0 stored no time.
        expired = now - state.held_at > CONFIRM_SECONDS
        yes = only_confirms or (is_next and bool(_YES.fullmatch(typed)))
        no = is_next and bool(_NO.fullmatch(typed))
        if (yes or confirm) and not expired:
            turn.confirmed, state.held = held, []
        elif (yes or confirm) and is_next:  # So late a yes may mean something else, so ask again.
            state.held = []
            self._show(turn, held)
        elif no or expired:
            self._drop(turn)
        return yes or no

    async def add(self, turn: Turn, tag: Tag) -> None:
        """Raises a BridgeError for a request that could not be carried out if confirmed."""
        if turn.reply.ended or turn.superseded:
            # The owner might say yes to something else before this card has been shown.
            raise InputError(self._say("chat.held.too_late"))
        try:
            tag = await self._as_shown(turn, tag)
            turn.thread.state.held = [each for each in turn.thread.state.held if each != tag]
        finally:
            self._drop(turn)  # A yes must never confirm anything but the newest request.
        self._show(turn, [tag])

    def replace_with(self, turn: Turn, started: Tag) -> None:
        """A job that has started ends an earlier offer of one, which would run it a second time."""
        state = turn.thread.state
        if not turn.superseded and any(tag.tag == started.tag for tag in state.held):
            state.held = [tag for tag in state.held if tag.tag != started.tag]
            turn.reply.say_line(self._say("chat.held.replaced", what=self.titles([started])))
            turn.entries.append(
                Entry("outcome", self._say("chat.outcome.dropped", tag=started.tag))
            )

    async def _as_shown(self, turn: Turn, tag: Tag) -> Tag:
        """What is stored is what the card can show."""
        effect = self._effects[tag.tag]
        tag = await effect.resolve(turn, tag) if effect.resolve else replace(tag, attributes={})
        details = {defang(name): defang(value) for name, value in tag.attributes.items()}
        tag = Tag(tag.tag, defang(tag.argument), details)
        if len(str(tag)) > MAX_HELD_CHARS:
            raise InputError(self._say("chat.held.too_long"))
        return tag

    def titles(self, tags: Sequence[Tag]) -> str:
        names = (self._say(f"{self._effects[tag.tag].phrases}.title") for tag in tags)
        return " / ".join(dict.fromkeys(names))

    def _drop(self, turn: Turn) -> None:
        held, turn.thread.state.held = turn.thread.state.held, []
        if held:
            turn.reply.say_line(self._say("chat.held.dropped", what=self.titles(held)))
            lines = [self._say("chat.outcome.dropped", tag=tag.tag) for tag in held]
            turn.entries.append(Entry("outcome", "\n".join(lines)))

    def _show(self, turn: Turn, tags: Sequence[Tag]) -> None:
        turn.held = list(dict.fromkeys([*turn.held, *tags]))
        cards = "".join(self._card(tag).rstrip("\n") for tag in turn.held)
        said = [*map(self._sentence, turn.held), self._say("chat.held.ask")]
        turn.reply.closing = "\n".join([cards, *said])

    def _card(self, tag: Tag) -> str:
        title = self._say("chat.held.title", what=self.titles([tag]))
        details = (self._detail(*each) for each in tag.attributes.items())
        return card(title, self._subject(tag), *details, self._say("chat.held.how"))

    def _sentence(self, tag: Tag) -> str:
        given = [name for name in _SPOKEN_ATTRIBUTES if name in tag.attributes]
        details = [self._detail(name, tag.attributes[name], aloud=True) for name in given]
        words = self._say("chat.held.separator").join([self._subject(tag, aloud=True), *details])
        # Without brackets, the filter cannot take some of the words for a tag and skip them.
        words = " ".join(spoken(speakable(words.translate(_PLAIN_BRACKETS))).split())
        return self._say("chat.held.said", what=self.titles([tag]), words=words)

    def _subject(self, tag: Tag, *, aloud: bool = False) -> str:
        ends = tag.tag == "quiet" and read_moment(tag.argument, self._clock.now())
        return self._detail("until", tag.argument, aloud=aloud) if ends else tag.argument

    def _detail(self, name: str, value: str, *, aloud: bool = False) -> str:
        say, now = self._say, self._clock.now()
        if name in ("at", "until") and (moment := read_moment(value, now)):
            value = say.spoken_moment(moment, now) if aloud else say.moment(moment)
        elif name == "repeat" and (rule := read_repeat(value)):
            value = describe_repeat(rule, say)
        elif name == "kind":
            value = say.known("console.memory.kind", value)
        elif name in ("via", "report"):
            value = say.known(f"chat.held.{name}", value)
        if aloud and name == "until":
            return say("reminders.until", moment=value)
        if aloud and name in ("at", "repeat"):
            return value
        return f"{say(f'chat.held.label.{name}')}: {value}"
