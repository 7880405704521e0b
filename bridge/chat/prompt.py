"""The chat model's prompt: what never changes first, so that the provider can cache it."""

import re
from collections.abc import Sequence

from bridge.chat.skills.base import Effect, LookUp, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.coordinator.request import Message
from bridge.settings import Settings
from bridge.settings.characters import Character
from bridge.speech import EMOTIONS, MOTIONS
from bridge.storage.transcript import WINDOW_CHARS, Entry, newest_that_fit, read_correction

# One huge message, or a server that has since been given more context, must not limit it for ever.
REMEMBER_SECONDS = 600
MIN_CHARS = 400
PAUSE_SECONDS = 3600
_TAIL_CHARS = 150
_CODES_OWN_TAG = re.compile(r"[<＜](?=[\s/]*+(?:outcome|context)\b)", re.IGNORECASE)


class ContextBudget:
    """How much conversation each lane accepts, learnt from requests it refused as too long."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        # Kept apart for guests, so that their long messages never shorten the owner's history.
        self._limits: dict[tuple[str, bool], tuple[int, float]] = {}

    def history(self, turn: Turn, lane: str) -> list[Entry]:
        limit = self._limit(turn, lane)
        return turn.history if limit is None else newest_that_fit(turn.history, limit)

    def entries(self, turn: Turn, lane: str) -> Sequence[Entry]:
        limit = self._limit(turn, lane)
        return turn.entries if limit is None else [_clipped(each, limit) for each in turn.entries]

    def shrink(self, turn: Turn, lane: str) -> bool:
        """Halves the lane's limit after a refusal. False when nothing more can be left out."""
        refused = self._size(turn, lane)
        limit = self._limit(turn, lane) or WINDOW_CHARS
        while (limit := limit // 2) >= MIN_CHARS // 2:
            self._limits[lane, turn.utterance.guest] = limit, self._clock.time()
            if self._size(turn, lane) < refused:
                return True
        self._limits.pop((lane, turn.utterance.guest), None)  # The conversation was not to blame.
        return False

    def _size(self, turn: Turn, lane: str) -> int:
        return sum(len(e.text) for e in (*self.history(turn, lane), *self.entries(turn, lane)))

    def _limit(self, turn: Turn, lane: str) -> int | None:
        limit, since = self._limits.get((lane, turn.utterance.guest), (0, 0))
        return limit if limit and 0 <= self._clock.time() - since < REMEMBER_SECONDS else None


def _clipped(entry: Entry, limit: int) -> Entry:
    """A look-up's end stays, since it closes the result and says what to do with it."""
    if len(entry.text) <= (limit := max(limit, MIN_CHARS)):
        return entry
    return entry._replace(
        text=f"{entry.text[: limit - _TAIL_CHARS]}…{entry.text[-_TAIL_CHARS + 1 :]}"
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _escaped(text: str) -> str:
    """No message, page or reply can pass for a note that code wrote."""
    return _CODES_OWN_TAG.sub("&lt;", text)


class Prompt:
    def __init__(
        self, settings: Settings, clock: Clock, phrases: Phrases, skills: Sequence[Skill]
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._skills = skills
        self.budget = ContextBudget(clock)
        say = phrases
        self._speech_rules = say(
            "chat.prompt.speech",
            emotions=" ".join(f"[{emotion}]" for emotion in EMOTIONS),
            motions=" ".join(MOTIONS),
        )

        def guides(tags: Sequence[LookUp | Effect]) -> str:
            lines = (say(f"{tag.phrases}.guide") for tag in tags)
            return "\n".join(f"- {line}" for line in lines if line)

        self._tag_rules = say(
            "chat.prompt.tags",
            lookups=guides([lookup for skill in skills for lookup in skill.lookups]),
            effects=guides([effect for skill in skills for effect in skill.effects]),
        )

    def persona(self, character: Character) -> str:
        """Who is speaking and how. It says nothing about the owner."""
        who = self._say(
            "chat.prompt.persona", name=character.name, personality=character.personality
        )
        return _paragraphs(who, self._speech_rules)

    def owner_system(self, character: Character, lane: str) -> str:
        location = self._settings.location
        return _paragraphs(
            self.persona(character),
            self._tag_rules,
            location and self._say("chat.prompt.location", location=location),
            *(skill.system_prompt(lane) for skill in self._skills),
        )

    async def build(self, turn: Turn, lane: str, note: str) -> tuple[str, list[Message]]:
        """The system prompt and messages. `note` is added to the last message."""
        say, utterance = self._say, turn.utterance
        context = [say("chat.prompt.now", now=say.moment(self._clock.now()))]
        if utterance.guest:
            system = _paragraphs(self.persona(turn.character), say("chat.prompt.guest"))
        else:
            system = self.owner_system(turn.character, lane)
            context += [await skill.turn_context(turn, lane) for skill in self._skills]
        messages = [
            *self._history(self.budget.history(turn, lane)),
            Message(
                "user",
                f"<context>\n{_paragraphs(*context)}\n</context>\n{_escaped(utterance.text)}",
            ),
            *map(self._message, self.budget.entries(turn, lane)),
        ]
        if turn.mark and not utterance.guest:
            kind = "web" if Mark.WEB in turn.mark else "home"
            note = _paragraphs(
                say("chat.prompt.outside", offer=say(f"chat.prompt.offer.{kind}")), note
            )
        if note:
            last = messages.pop().text if messages[-1].role == "user" else ""
            messages.append(Message("user", _paragraphs(last, note)))
        return system, messages

    def _history(self, entries: Sequence[Entry]) -> list[Message]:
        """Made from stored values alone, so that it is the same bytes in the next turn."""
        messages, previous = [], None
        for entry in entries:
            at = self._clock.local(entry.at)
            if (
                previous is None
                or at.date() != previous.date()
                or (at - previous).total_seconds() >= PAUSE_SECONDS
            ):
                moment = self._say("chat.prompt.moment", moment=self._say.moment(at))
                messages.append(Message("user", moment))
            messages.append(self._message(entry))
            previous = at
        return messages

    def _message(self, entry: Entry) -> Message:
        text = _escaped(entry.text)
        match entry.role:
            case "assistant":
                return Message("assistant", text)
            case "report":
                return Message("assistant", f"<report>\n{text}\n</report>")
            case "outcome":
                return Message("user", f"<outcome>\n{text}\n</outcome>")
            case "omitted":
                return Message("user", self._say("chat.prompt.omitted"))
            case "user" if entry.outside_since is None and (correction := read_correction(text)):
                note = self._say("memory.corrected", **correction)
                return Message("user", f"<context>{note}</context>")
        return Message("user", text)
