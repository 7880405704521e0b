"""A model's answer to one utterance: it speaks, looks things up, and speaks again."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field, replace

from bridge.chat.draft import Draft
from bridge.chat.effects import Effects
from bridge.chat.late import LateAnswers
from bridge.chat.prompt import Prompt
from bridge.chat.skills.base import LookUp, LookUpResult
from bridge.chat.turn import Turn
from bridge.common.background import BackgroundTasks
from bridge.common.errors import BridgeError, UnavailableError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.coordinator.attempt import Attempt
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import ModelRequest
from bridge.reports.failures import apology
from bridge.settings import Settings
from bridge.speech import Tag, card, defang, spoken
from bridge.storage.transcript import Entry

MAX_ROUNDS = 3
MAX_LOOKUPS = 5
MAX_QUERY_CHARS = 500
MAX_SOURCES = 9


@dataclass(slots=True)
class _Round:
    """One run of the model: what it has said, and what it has asked for."""

    draft: Draft
    is_last: bool
    effects: list[Tag] = field(default_factory=list)
    lookups: list[tuple[Tag, asyncio.Task[LookUpResult]]] = field(default_factory=list)
    undecided: list[Tag] = field(default_factory=list)
    """Guarded look-ups that were written with outside text in view."""
    wants_lookup: bool = False


class Answerer:
    def __init__(
        self,
        settings: Settings,
        phrases: Phrases,
        background: BackgroundTasks,
        coordinator: Coordinator,
        prompt: Prompt,
        lookups: Sequence[LookUp],
        effects: Effects,
        late: LateAnswers,
    ) -> None:
        self._settings = settings
        self._background = background
        self._say = phrases
        self._coordinator = coordinator
        self._prompt = prompt
        self._lookups = {lookup.tag: lookup for lookup in lookups}
        self._effects = effects
        self._late = late

    async def answer(self, turn: Turn) -> None:
        try:
            if confirmed := [tag for tag in turn.confirmed if self._effects.lookup_for(tag)]:
                round_ = _Round(Draft(turn.reply), is_last=False)
                for tag in confirmed:
                    self._start_lookup(turn, round_, tag)
                async with _cancelling_lookups(round_):
                    if not await self._collect_lookups(turn, round_):
                        return
            for number in range(MAX_ROUNDS + 1):
                if not await self._run_round(turn, _Round(Draft(turn.reply), number == MAX_ROUNDS)):
                    break
        finally:  # What was searched for is shown even when the answer fails.
            for source_card in turn.source_cards:
                turn.reply.say_line(source_card)

    async def _run_round(self, turn: Turn, round_: _Round) -> bool:
        """True if look-ups brought results, which the model answers from in another round."""
        async with _cancelling_lookups(round_):
            await self._generate(turn, round_)
            if round_.undecided:
                for tag in await self._effects.decide_lookups(turn, round_.undecided):
                    self._start_lookup(turn, round_, tag)
            await self._run_effects(turn, round_)
            return bool(round_.lookups) and await self._collect_lookups(turn, round_)

    async def _generate(self, turn: Turn, round_: _Round) -> None:
        """Asks each model in turn until one finishes, and adds its text to the turn."""
        draft, guest = round_.draft, turn.utterance.guest
        lanes = self._settings.guest_lanes if guest else None
        request = ModelRequest(
            "chat",
            images=turn.utterance.images,
            lanes=lanes,
            guest=guest,
            may_use_subscription=lanes is not None or not turn.utterance.viewer,
        )
        try:
            async with aclosing(self._coordinator.attempts(request)) as attempts:
                async for attempt in attempts:
                    said = spoken(draft.speech)  # By a model that then failed.
                    resume = said and self._say("chat.prompt.resume", said=said)
                    system, messages = await self._prompt.build(turn, attempt.lane, resume)
                    turn.timeline.mark("prompt")
                    written = replace(request, system=system, messages=messages)
                    await self._stream(turn, round_, attempt, written)
                    if attempt.error and attempt.error.cause == "too_long":
                        attempt.retry = self._prompt.budget.shrink(turn, attempt.lane)
            self._dispatch(turn, round_, draft.filter.close())
            draft.flush()
        except BaseException:
            draft.restart()
            round_.effects.clear()  # In the history they would look as if they had run.
            raise
        finally:
            # With its tags, or the model would learn from its own history to leave them out.
            tags = [*round_.effects, *round_.undecided, *(tag for tag, _ in round_.lookups)]
            if text := (draft.speech + "".join(map(str, tags))).strip():
                turn.entries.append(Entry("assistant", text, turn.outside_since, mark=turn.mark))
            turn.timeline.mark("writing")

    async def _stream(
        self, turn: Turn, round_: _Round, attempt: Attempt, request: ModelRequest
    ) -> None:
        draft, started = round_.draft, False
        async with aclosing(attempt.stream(request)) as outputs:
            async for output in outputs:
                if not started:
                    started = True
                    self._begin_attempt(turn, round_, attempt)
                if isinstance(output, str):
                    silent_so_far = not draft.speech
                    self._dispatch(turn, round_, draft.filter.feed(output))
                    if silent_so_far:  # The first words go out before any more is read.
                        await asyncio.sleep(0)

    def _begin_attempt(self, turn: Turn, round_: _Round, attempt: Attempt) -> None:
        """At a model's first text: the previous model's is dropped, and the change is announced."""
        round_.draft.restart()
        if not turn.utterance.guest:
            turn.reply.say_line(self._coordinator.notice(attempt))
        turn.timeline.lane, turn.timeline.model = attempt.lane, attempt.slot.model
        turn.timeline.mark("first_text")

    def _dispatch(self, turn: Turn, round_: _Round, pieces: Sequence[str | Tag]) -> None:
        """Text is spoken, an effect is queued, and a look-up starts. Guests' tags do nothing."""
        for piece in pieces:
            if isinstance(piece, str):
                round_.draft.speak(piece)
            elif turn.utterance.guest:
                continue
            elif piece.tag in self._lookups:
                self._start_lookup(turn, round_, piece)
            elif self._effects.lookup_for(piece):
                self._guard_lookup(turn, round_, piece)
            elif piece.tag in self._effects.by_tag and piece not in turn.requested_effects:
                turn.requested_effects.append(piece)
                round_.effects.append(piece)

    def _guard_lookup(self, turn: Turn, round_: _Round, tag: Tag) -> None:
        """With no arguments there is nothing that outside text could have put in them."""
        if not turn.mark or not tag.argument.strip("{} \n") or round_.is_last:
            self._start_lookup(turn, round_, tag)
            return
        round_.wants_lookup = round_.draft.muted = True
        if tag not in round_.undecided and len(round_.undecided) < MAX_LOOKUPS:
            round_.undecided.append(tag)

    def _phrases(self, tag: Tag) -> str:
        return (self._lookups.get(tag.tag) or self._effects.by_tag[tag.tag]).phrases

    def _start_lookup(self, turn: Turn, round_: _Round, tag: Tag) -> None:
        round_.wants_lookup = True
        round_.draft.muted = True  # Text after a look-up is a guess at its result.
        started = [earlier for earlier, _ in round_.lookups]
        if round_.is_last or tag in started or len(started) == MAX_LOOKUPS:
            return
        if all(earlier.tag != tag.tag for earlier in started):
            turn.reply.say_line(self._say(f"{self._phrases(tag)}.announce"))
        if guarded := self._effects.lookup_for(tag):
            work = guarded.run(turn, tag)
        else:
            work = self._lookups[tag.tag].run(turn, tag.argument[:MAX_QUERY_CHARS])
        round_.lookups.append((tag, asyncio.ensure_future(work)))

    async def _run_effects(self, turn: Turn, round_: _Round) -> None:
        speech = round_.draft.speech
        if round_.effects:
            if not (round_.wants_lookup or spoken(speech)):  # A receipt is shown, not spoken.
                turn.reply.say_line(self._say("chat.acknowledged"))
            work = self._background.spawn(self._effects.run_written(turn, round_.effects))
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                # A client that leaves must not stop an effect halfway, or lose its outcome.
                await asyncio.wait([work])
                raise
            turn.timeline.mark("effects")
        if round_.wants_lookup and round_.is_last:
            turn.reply.say_line(self._say("chat.out_of_rounds"))
        elif not (round_.effects or round_.wants_lookup or _has_content(speech)):
            raise UnavailableError(self._say("chat.speechless"))

    async def _collect_lookups(self, turn: Turn, round_: _Round) -> bool:
        """Waits for the look-ups and adds their results. False if every one of them failed."""
        tasks = [task for _, task in round_.lookups]
        _, slow = await asyncio.wait(tasks, timeout=self._settings.lookup_patience_seconds)
        if slow:  # AITuberKit locks its input box during a reply.
            await self._late.hand_over(turn)
        results, failures, outside = [], [], Mark.NONE
        for tag, task in round_.lookups:
            try:
                result = await task
            except BridgeError as error:
                failures.append(apology(error, self._say))
                results.append(self._say("chat.prompt.failed_lookup", request=tag))
                continue
            outside |= result.outside
            found = result.text[: result.max_chars] or self._say("chat.prompt.nothing_found")
            results.append(self._say("chat.prompt.lookup", request=tag, found=found))
            if lines := list(dict.fromkeys(map(defang, result.sources)))[:MAX_SOURCES]:
                title = self._say(f"{self._phrases(tag)}.sources")
                turn.source_cards.append(card(title, *lines))
        turn.timeline.mark("lookup")
        for failure in dict.fromkeys(failures):
            turn.reply.say_line(failure)
        if len(failures) == len(tasks):
            lines = [self._say("chat.outcome.failed", tag=tag.tag) for tag, _ in round_.lookups]
            turn.entries.append(
                Entry("outcome", "\n".join(lines), turn.outside_since, mark=turn.mark)
            )
            return False
        turn.mark_outside_text(outside)
        text = "\n".join([*results, self._say("chat.prompt.answer_now")])
        # It quotes the queries, so it takes the marks of the run that wrote them too.
        entry = Entry("lookup", text, turn.outside_since, mark=turn.mark)
        turn.entries.append(entry)
        if not outside:  # A recalled fact is not stored here, where forgetting would not reach it.
            tags = dict.fromkeys(tag.tag for tag, _ in round_.lookups)
            lines = [self._say("chat.outcome.looked_up", tag=tag) for tag in tags]
            turn.stored_as[entry] = entry._replace(role="outcome", text="\n".join(lines))
        return True


@asynccontextmanager
async def _cancelling_lookups(round_: _Round) -> AsyncIterator[None]:
    try:
        yield
    finally:
        for _, task in round_.lookups:
            task.cancel()
        await asyncio.gather(*(task for _, task in round_.lookups), return_exceptions=True)


def _has_content(speech: str) -> bool:
    return "```" in speech or bool(spoken(speech).strip())
