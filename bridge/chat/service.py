"""A turn, from an utterance to its reply. Every client goes through `Chat.reply`."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import takewhile

from bridge.chat.answer import Answerer
from bridge.chat.effects import Effects
from bridge.chat.late import LateAnswers
from bridge.chat.prompt import Prompt
from bridge.chat.rerun import Rerun
from bridge.chat.skills.base import Command, Skill
from bridge.chat.turn import Reply, Timeline, Turn
from bridge.chat.utterance import Utterance
from bridge.common.errors import BridgeError, NotFoundError, StorageError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases, speaking_in
from bridge.common.scheduler import Scheduler
from bridge.common.tags import TAG_NAMES
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.reports.delivery import Delivery
from bridge.reports.failures import apology
from bridge.reports.outbox import Report
from bridge.settings import Settings
from bridge.settings.characters import Character, Characters
from bridge.speech import Tag, card, speakable
from bridge.storage.chat_log import ChatLog
from bridge.storage.database import Database
from bridge.storage.transcript import Entry, Thread, Transcript

log = logging.getLogger(__name__)

MAX_REPORTS = 8
MAX_REPORT_CHARS = 2_000
REPORT_MEMORY_SECONDS = 24 * 3600

_ANYTHING = re.compile(r".*", re.DOTALL)
_STATUS = re.compile(r"(状態|status)[。.?]?", re.IGNORECASE)

_MatchedCommand = tuple[Command, re.Match[str]]


class Chat:
    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        phrases: Phrases,
        db: Database,
        characters: Characters,
        transcript: Transcript,
        delivery: Delivery,
        coordinator: Coordinator,
        skills: Sequence[Skill],
        chat_log: ChatLog,
    ) -> None:
        clock, background = scheduler.clock, scheduler.background
        self._turn_seconds = settings.turn_seconds
        self._clock = clock
        self._characters = characters
        self._transcript = transcript
        self._chat_log = chat_log
        self._delivery = delivery
        self._outbox = delivery.outbox
        self._background = background
        self._say = phrases
        self._coordinator = coordinator
        self._skills = skills
        self._prompt = Prompt(settings, clock, phrases, skills)
        effects = [each for skill in skills for each in skill.effects]
        rerun = Rerun(coordinator, self._prompt, settings.turn_seconds)
        self._effects = Effects(effects, clock, phrases, rerun)
        lookups = [each for skill in skills for each in skill.lookups]
        self._late = LateAnswers(phrases, db, delivery, background)
        self._answerer = Answerer(
            settings,
            phrases,
            background,
            coordinator,
            self._prompt,
            lookups,
            self._effects,
            self._late,
        )
        self._commands = [Command(_STATUS, self._status)]
        self._commands += [each for skill in skills for each in skill.commands]
        self._answering: set[asyncio.Task[None]] = set()
        self.timelines: deque[Timeline] = deque(maxlen=20)
        self.on_owner_message: list[Callable[[], None]] = []

    async def reply(self, utterance: Utterance) -> AsyncGenerator[str, None]:
        """The reply as wire text. Failures are spoken. Closing it cancels the model's work."""
        reply = Reply()
        thread = self._transcript.thread(utterance.thread, guest=utterance.guest)
        turn = Turn(utterance, thread, self._characters.active, reply, Timeline(self._clock.time()))
        command = None if utterance.guest else self._match_command(turn)
        with (
            self._delivery.claim(0 if utterance.guest else MAX_REPORTS) as reports,
            self._chat_log.record(thread, utterance.text, [it.text for it in reports]) as recording,
        ):
            work = self._background.spawn(self._run_turn(turn, reports, command))
            if not command:
                self._answering.add(work)
            try:
                while text := await reply.read():
                    recording.add(text, (turn.switched_from or turn.character).id)
                    yield text
            finally:
                self._answering.discard(work)
                if not reply.ended and not command:
                    work.cancel()
            if turn.held and not turn.superseded:
                await asyncio.wait([self._save_held(thread, turn.held)])
            for report in reports:
                await self._outbox.close(report.id)

    def interrupt(self) -> None:
        """Before a stop: each reply that a model is writing ends by saying so."""
        for work in self._answering:
            work.cancel()

    async def remark(self, instruction: str) -> str:
        """Something for the avatar to say unasked. It has no effects and looks nothing up."""
        request = ModelRequest("chat", messages=[Message("user", instruction)], background=True)
        async with aclosing(self._coordinator.attempts(request)) as attempts:
            async for attempt in attempts:
                system = self._prompt.owner_system(self._characters.active, attempt.lane)
                result = await attempt.complete(replace(request, system=system))
        return speakable(result.text, TAG_NAMES)

    def warm_up(self) -> None:
        """Call this when the system prompt has changed."""
        # Deferred, since reading the profile can itself announce a change.
        self._background.spawn(self._warm_up())

    async def _warm_up(self) -> None:
        character, messages = self._characters.active, [Message("user", "")]
        self._coordinator.warm(
            {
                lane: ModelRequest("chat", self._prompt.owner_system(character, lane), messages)
                for lane in self._coordinator.chat_lanes
            }
        )

    def _save_held(self, thread: Thread, held: list[Tag]) -> asyncio.Task[None]:
        async def store() -> None:
            await self._transcript.save(thread)

        state = thread.state
        state.held, state.held_at, state.held_is_newest = held, self._clock.time(), True
        return self._background.spawn(store())

    def _match_command(self, turn: Turn) -> _MatchedCommand | None:
        typed = turn.utterance.typed
        if self._effects.held.receive(turn) and (match := _ANYTHING.fullmatch(typed)):
            if any(map(self._effects.lookup_for, turn.confirmed)):
                return None
            return Command(_ANYTHING, self._record_answer), match
        for command in self._commands:
            if (match := command.pattern.fullmatch(typed)) and command.applies(match):
                return command, match
        return None

    async def _run_turn(
        self, turn: Turn, reports: Sequence[Report], command: _MatchedCommand | None
    ) -> None:
        pinned = turn.utterance.pinned_character
        manner = next((each.speaks for each in self._characters.all if each.id == pinned), None)
        with speaking_in(manner):
            await self._answer(turn, reports, command)

    async def _answer(
        self, turn: Turn, reports: Sequence[Report], command: _MatchedCommand | None
    ) -> None:
        """Answers, and turns whatever goes wrong into speech."""
        seconds, advise = self._turn_seconds, not turn.utterance.guest
        try:
            for report in reports:
                turn.reply.say_line(report.text)
            await self._prepare(turn, reports)
            async with asyncio.timeout(seconds):
                if turn.confirmed:
                    # First, so that a crash cannot lead to a second run.
                    await self._transcript.save(turn.thread)
                    await asyncio.shield(self._background.spawn(self._effects.run_confirmed(turn)))
                if command:
                    await self._run_command(turn, *command)
                else:
                    await self._ask_model(turn)
        except BridgeError as error:
            if isinstance(error, StorageError):
                log.error("%s", error)
            turn.reply.say_line(apology(error, self._say, advise=advise))
        except TimeoutError:
            turn.reply.say_line(self._say("chat.out_of_time", seconds=round(seconds)))
        except asyncio.CancelledError:
            if not turn.handed_over:  # Otherwise its record stays, and the next start reports it.
                turn.reply.say_line(self._say("chat.stopping"))
                await self._late.finish(turn)
            raise
        except Exception:
            log.exception("A turn failed")
            turn.reply.say_line(apology(BridgeError(self._say("chat.bug")), self._say))
        finally:
            if turn.reply.empty and not turn.held:
                turn.reply.say_line(self._say("chat.speechless"))
            turn.reply.end()
            self.timelines.append(turn.timeline)
        await self._late.finish(turn)

    async def _prepare(self, turn: Turn, reports: Sequence[Report]) -> None:
        """Records that the reports were sent, and chooses the character who answers."""
        if not turn.utterance.guest:
            for notify in self.on_owner_message:
                notify()
        try:
            await self._outbox.mark_sent(reports)
            turn.character = await self._choose_character(turn.utterance, turn.thread)
        except NotFoundError as error:
            log.warning("%s", error)
            turn.reply.say_line(self._say("chat.character.unknown"))
        except StorageError as error:  # The owner is told when the turn itself cannot be saved.
            log.error("%s", error)

    async def _choose_character(self, utterance: Utterance, thread: Thread) -> Character:
        characters = self._characters
        if utterance.pinned_character:
            return characters.find(utterance.pinned_character)
        # A client that always names the same character must not undo a switch made by talking.
        if (picked := utterance.picked_character) and picked != thread.state.picked_character:
            thread.state.picked_character = picked
            await characters.activate(characters.find(picked))
        return characters.active

    async def _ask_model(self, turn: Turn) -> None:
        transcript, thread, utterance = self._transcript, turn.thread, turn.utterance
        thread.start_turn()
        reported = [] if utterance.guest else self._unseen_reports(thread)
        turn.history = transcript.window(thread) + reported
        turn.outside_since = max((e.outside_since or 0 for e in turn.history), default=0) or None
        for entry in turn.history:
            if entry.outside_since is not None:
                turn.mark |= entry.mark or Mark.WEB
        turn.mark_outside_text(utterance.mark)
        text = utterance.text + (self._say("chat.prompt.image") if utterance.images else "")
        message = _message(turn, text)
        # Queued, not awaited: the model need not wait for the disk.
        saving = [transcript.save(thread, turn.character.id, [*reported, message], defer=True)]
        try:
            await self._answerer.answer(turn)
        finally:
            kept = [turn.stored_as.get(entry, entry) for entry in turn.entries]
            # After a hand-over the answer comes back as a report, and the thread has moved on.
            if turn.handed_over:
                kept = list(takewhile(lambda entry: entry.role != "lookup", turn.entries))
            saving.append(transcript.save(thread, turn.character.id, kept, recalled=turn.recalled))
            await asyncio.gather(*saving)

    def _unseen_reports(self, thread: Thread) -> list[Entry]:
        reports = self._outbox.sent_after(
            thread.state.reports_seen, within=REPORT_MEMORY_SECONDS, most=MAX_REPORTS
        )
        if not reports:
            return []
        thread.state.reports_seen = reports[-1].sent_order or 0
        now, hidden = thread.turn, self._transcript.hidden_reports()
        return [
            Entry(
                "report",
                report.text[:MAX_REPORT_CHARS],
                now if report.outside else None,
                now,
                Mark(report.outside),
                report.created_at,
            )
            for report in reports
            if report.id not in hidden
        ]

    async def _run_command(self, turn: Turn, command: Command, match: re.Match[str]) -> None:
        try:
            outcome = await command.run(turn, match)
            if isinstance(outcome, Tag):
                await self._effects.run_typed(turn, outcome)
            else:
                turn.reply.say_line(outcome)
        finally:
            await self._transcript.save(turn.thread, turn.character.id, turn.entries)

    async def _record_answer(self, turn: Turn, match: re.Match[str]) -> str:
        """A yes or no to what was held enters the history, before the outcome that it led to."""
        if turn.entries:
            turn.thread.start_turn()
            turn.entries.insert(0, _message(turn, turn.utterance.text))
        return "" if turn.entries or turn.held else self._say("chat.held.nothing")

    async def _status(self, turn: Turn, match: re.Match[str]) -> str:
        sections = {
            "lanes": self._coordinator.status_lines(),
            "rest": [line for skill in self._skills for line in skill.status_lines()],
        }
        return self._say("chat.status.said") + "".join(
            card(self._say("chat.status.title"), *lines, headline=self._say(f"chat.status.{name}"))
            for name, lines in sections.items()
        )


def _message(turn: Turn, text: str) -> Entry:
    """An image is not stored, so the words that came with one stay the owner's own."""
    if turn.utterance.outside:
        return Entry("user", text, turn.thread.turn, mark=Mark.WEB)
    return Entry("user", text)
