"""Decides which of a reply's effects are carried out or held (trust rules 2 and 3)."""

import logging
from collections.abc import Sequence

from bridge.chat.held import Held
from bridge.chat.rerun import Rerun, clean_view
from bridge.chat.skills.base import Effect, GuardedLookUp, WithOutsideText
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError, InputError, NotFoundError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.reports.failures import apology
from bridge.speech import Tag
from bridge.storage.transcript import Entry

log = logging.getLogger(__name__)

MAX_PER_REPLY = 12
# Few people type or say more than this at once.
PASTED_CHARS = 200

_Results = dict[Tag, BridgeError | None]
"""Each tag, with the error that refused it. One that has none was carried out or held."""


class Effects:
    def __init__(
        self, effects: Sequence[Effect], clock: Clock, phrases: Phrases, rerun: Rerun
    ) -> None:
        self.by_tag = {effect.tag: effect for effect in effects}
        self.held = Held(clock, phrases, self.by_tag)
        self._say = phrases
        self._rerun = rerun

    async def run_written(self, turn: Turn, tags: Sequence[Tag]) -> None:
        """For the effects that the model wrote in the turn's newest entry."""
        if len(tags) > MAX_PER_REPLY:
            turn.reply.say_line(self._say("chat.too_many", most=MAX_PER_REPLY))
            _remove_tags(turn, tags[MAX_PER_REPLY:])
            tags = tags[:MAX_PER_REPLY]
        clean = await self._clean_run(turn) if self._needs_clean_run(turn, tags) else []
        clean = [tag for tag in clean if not self.lookup_for(tag)]
        replaced = [tag for tag in tags if tag.tag in {each.tag for each in clean}]
        _remove_tags(turn, replaced)
        rest = [tag for tag in tags if tag not in replaced]
        # The first run's outcomes go directly after its entry, and the clean run's after its own.
        await self._run_with_retry(turn, rest, turn.mark)
        if clean:
            _add_tags(turn, clean, Mark.NONE)
            await self._run_with_retry(turn, clean, Mark.NONE)

    def lookup_for(self, tag: Tag) -> GuardedLookUp | None:
        """Set if this use of an effect's tag only looks."""
        lookup = self.by_tag[tag.tag].lookup if tag.tag in self.by_tag else None
        return lookup if lookup and lookup.applies(tag) else None

    async def decide_lookups(self, turn: Turn, tags: Sequence[Tag]) -> list[Tag]:
        """What runs in place of guarded look-ups that were written with outside text in view."""
        instruction = f"{self.by_tag[tags[0].tag].phrases}.clean_run"
        written = [] if turn.utterance.mark else await self._clean_run(turn, instruction)
        if clean := [tag for tag in written if self.lookup_for(tag)]:
            _remove_tags(turn, [tag for tag in tags if tag not in clean])
            return clean
        for error in filter(None, (await self._run_all(turn, tags, turn.mark)).values()):
            turn.reply.say_line(apology(error, self._say))
        return []

    async def run_typed(self, turn: Turn, tag: Tag) -> None:
        """For a typed command, which is no part of the model's history."""
        await self._run_one(turn, tag, turn.utterance.mark)

    async def run_confirmed(self, turn: Turn) -> None:
        turn.reply.say_line(self._say("chat.held.confirmed"))
        lines = []
        for tag in turn.confirmed:
            if self.lookup_for(tag):  # The answer runs it, since a model must read its result.
                continue
            try:
                turn.reply.say_line(await self.by_tag[tag.tag].run(turn, tag))
                lines.append(self._say("chat.outcome.confirmed", tag=tag.tag))
            except BridgeError as error:
                log.warning("<%s> was not carried out: %s", tag.tag, error)
                turn.reply.say_line(apology(error, self._say))
                lines.append(self._say("chat.outcome.refused", tag=tag.tag, why=error))
        if lines:
            turn.entries.append(Entry("outcome", "\n".join(lines)))

    def _needs_clean_run(self, turn: Turn, tags: Sequence[Tag]) -> bool:
        if not turn.mark or turn.utterance.mark:
            return False
        jobs = sum(self._starts_job(tag) for tag in tags)
        return jobs > 1 or not all(self._is_allowed(turn, tag, turn.mark) for tag in tags)

    async def _clean_run(self, turn: Turn, instruction: str = "chat.prompt.clean_run") -> list[Tag]:
        view = clean_view(turn)
        written = await self._rerun.tags(view, self._say(instruction))
        turn.timeline.mark("clean_run")
        done = [tag for tag in written if any(str(tag) in entry.text for entry in view.entries)]
        return [tag for tag in written if tag.tag in self.by_tag and tag not in done][
            :MAX_PER_REPLY
        ]

    def _starts_job(self, tag: Tag) -> bool:
        return self.by_tag[tag.tag].with_outside_text is WithOutsideText.ALLOW_WITH_HOME_TEXT

    def _is_allowed(self, turn: Turn, tag: Tag, mark: Mark) -> bool:
        """Whether a run with that mark in view may have the effect without the owner's word."""
        if not mark or self.by_tag[tag.tag].with_outside_text is WithOutsideText.ALLOW:
            return True
        # One job a turn, so that a log line cannot spend the owner's quota.
        return mark == Mark.HOME and self._starts_job(tag) and not turn.started_job

    async def _run_with_retry(self, turn: Turn, tags: Sequence[Tag], mark: Mark) -> None:
        results = await self._run_all(turn, tags, mark)
        refused = {tag: error for tag, error in results.items() if error}
        if corrections := await self._corrections(turn, refused, mark):
            _add_tags(turn, corrections, mark)
            retried = await self._run_all(turn, corrections, mark)
            results |= retried
            for correction in corrections:
                del refused[next(tag for tag in refused if tag.tag == correction.tag)]
            refused |= {tag: error for tag, error in retried.items() if error}
        done = [tag for tag, error in results.items() if not error and tag in turn.done]
        if turn.mark and (done := [tag for tag in done if not self._is_always_allowed(tag)]):
            # She was told to promise nothing, and a receipt is not spoken.
            for name in dict.fromkeys(tag.tag for tag in done):
                turn.reply.say_line(self._say(f"chat.done.{name}"))
        for error in refused.values():
            turn.reply.say_line(apology(error, self._say))

    def _is_always_allowed(self, tag: Tag) -> bool:
        return self.by_tag[tag.tag].with_outside_text is WithOutsideText.ALLOW

    async def _corrections(
        self, turn: Turn, refused: dict[Tag, BridgeError], mark: Mark
    ) -> list[Tag]:
        """Once a turn, the model may rewrite refused tags. What cannot be undone is not guessed."""
        names = [
            tag.tag
            for tag, error in refused.items()
            if isinstance(error, InputError | NotFoundError)
            and not self.by_tag[tag.tag].hold_if_pasted
        ]
        if not names or turn.retried or turn.superseded:
            return []
        turn.retried = True
        view = turn if mark else clean_view(turn)
        corrections = []
        for tag in await self._rerun.tags(view, self._say("chat.prompt.correct")):
            if tag.tag in names and tag not in refused and tag not in turn.requested_effects:
                names.remove(tag.tag)
                corrections.append(tag)
        return corrections

    async def _run_all(self, turn: Turn, tags: Sequence[Tag], mark: Mark) -> _Results:
        """Each tag gets its outcome, whatever becomes of the others."""
        results: _Results = {}
        lines = []
        for tag in tags:
            turn.requested_effects.append(tag)
            name = tag.tag
            if len(namesakes := [each for each in tags if each.tag == name]) > 1:
                name = self._say("chat.outcome.nth", tag=name, number=namesakes.index(tag) + 1)
            try:
                await self._run_one(turn, tag, mark)
            except BridgeError as error:
                log.warning("<%s> was not carried out: %s", tag.tag, error)
                results[tag] = error
                lines.append(self._say("chat.outcome.refused", tag=name, why=error))
            else:
                results[tag] = None
                outcome = "done" if tag in turn.done else "held"
                lines.append(self._say(f"chat.outcome.{outcome}", tag=name))
        if lines:
            turn.entries.append(_entry(turn, Entry("outcome", "\n".join(lines)), mark))
        return results

    async def _run_one(self, turn: Turn, tag: Tag, mark: Mark) -> None:
        effect = self.by_tag[tag.tag]
        pasted = effect.hold_if_pasted and len(turn.utterance.text) > PASTED_CHARS
        if pasted or not self._is_allowed(turn, tag, mark):
            await self.held.add(turn, tag)
            return
        turn.reply.say_line(await effect.run(turn, tag))
        turn.done.append(tag)
        if self._starts_job(tag):
            turn.started_job = True
            self.held.replace_with(turn, tag)


def _entry(turn: Turn, entry: Entry, mark: Mark) -> Entry:
    return entry._replace(outside_since=turn.outside_since, mark=mark) if mark else entry


def _add_tags(turn: Turn, tags: Sequence[Tag], mark: Mark) -> None:
    turn.entries.append(_entry(turn, Entry("assistant", "".join(map(str, tags))), mark))


def _remove_tags(turn: Turn, tags: Sequence[Tag]) -> None:
    """A tag that is neither run nor held leaves the reply, where it would look as if it had run."""
    index = max(i for i, entry in enumerate(turn.entries) if entry.role == "assistant")
    text = turn.entries[index].text
    for tag in tags:
        text = text.replace(str(tag), "")
    turn.entries[index] = turn.entries[index]._replace(text=text or "…")
