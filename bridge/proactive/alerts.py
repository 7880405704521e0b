"""Turns problems into reports: words them, batches them, and merges those that have to wait."""

import asyncio
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

from bridge.chat.skills.base import Command, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import NotFoundError
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.common.text import fold_words
from bridge.proactive.problems import (
    FLAPS,
    NOTICE,
    OOM,
    RIGHTS,
    WEBHOOK,
    Problem,
    Problems,
    Severity,
    by_importance,
)
from bridge.reports.delivery import Delivery
from bridge.reports.outbox import Outbox, Report
from bridge.reports.push import PushNotifier
from bridge.reports.quiet_hours import QuietHours
from bridge.speech import card, defang, words_of

ALERT = "monitor"
"""The kind of an alert's report."""

MAX_NAMED_ALOUD = 3
MAX_SHOWN = 20
BATCH_SECONDS = 60
# Alertmanager repeats an alert that is firing, so one not sent for this long may have ended.
UNHEARD_SECONDS = 7 * 86_400

_DISMISS = re.compile(r"(?:アラート削除|dismiss alert) (.+)", re.IGNORECASE)


class AlertFormatter:
    def __init__(self, clock: Clock, phrases: Phrases) -> None:
        self._clock = clock
        self._say = phrases

    def summary(self, problems: Sequence[Problem]) -> str:
        return f"{self._say('proactive.alert.summary')}\n{self.alert(problems)}"

    def sentences(self, problems: Sequence[Problem]) -> str:
        now, problems = self._clock.time(), by_importance(problems)
        steady = [it for it in problems if not it.is_flapping(now)]
        groups = {
            "started": [it for it in steady if not it.ended_at],
            "flapping": [it for it in problems if it.is_flapping(now)],
            "ended": [it for it in steady if it.ended_at and not it.is_notice],
            **{
                check: [it for it in problems if it.key.check == check]
                for check in (NOTICE, OOM, RIGHTS)
            },
        }
        return "".join(
            self._say(f"proactive.alert.{phrase}", names=self._names(group)) + "\n"
            for phrase, group in groups.items()
            if group
        )

    def lines(self, problems: Sequence[Problem]) -> list[str]:
        """For a card: what is still wrong comes first."""
        shown = by_importance(problems)[:MAX_SHOWN]
        lines = [self._line(problem) for problem in shown]
        if others := len(problems) - len(shown):
            lines.append(self._say("reminders.list.others", count=others))
        return lines

    def alert(self, problems: Sequence[Problem], note: str = "") -> str:
        shown = card(self._say("proactive.alert.title"), *self.lines(problems))
        return (self.sentences(problems) + note).rstrip() + shown

    def _names(self, problems: Sequence[Problem]) -> str:
        names = list(dict.fromkeys(problem.name for problem in problems))
        aloud = [words_of(name.replace("`", "")) for name in names[:MAX_NAMED_ALOUD]]
        said, *rest = (self._say("proactive.alert.name", name=name) for name in aloud)
        for name in rest:
            said = self._say("proactive.alert.also", names=said, name=name)
        if others := len(names) - len(aloud):
            return self._say("proactive.alert.and_others", names=said, count=others)
        return said

    def _line(self, problem: Problem) -> str:
        local = self._clock.local
        state = "notice" if problem.is_notice else "ended" if problem.ended_at else "started"
        return self._say(
            f"proactive.alert.{state}_line",
            since=local(problem.since),
            until=local(problem.ended_at or problem.since),
            name=" ".join([defang(problem.name), *self._remarks(problem)]),
            detail=defang(problem.detail),
        ).rstrip()

    def _remarks(self, problem: Problem) -> Iterator[str]:
        clock = self._clock
        if problem.severity == Severity.CRITICAL:
            yield self._say("proactive.alert.critical")
        if problem.flaps >= FLAPS:
            yield self._say("proactive.alert.flaps", count=problem.flaps + 1)
        heard_at = None if problem.ended_at else problem.heard_at
        if heard_at and clock.time() - heard_at > UNHEARD_SECONDS:
            yield self._say("proactive.alert.unheard", at=clock.local(heard_at))


class AlertReporter:
    """Posts each start and each end of a problem to the outbox, at most once."""

    def __init__(
        self, scheduler: Scheduler, problems: Problems, formatter: AlertFormatter, outbox: Outbox
    ) -> None:
        self._clock = scheduler.clock
        self._problems = problems
        self._formatter = formatter
        self._outbox = outbox
        self._batch_ends_at = -math.inf
        self._note = ""
        self._lock = asyncio.Lock()
        self._job = scheduler.add(self._report_batch)

    async def report(self, note: str = "") -> bool:
        """Posts everything that is unreported as one report. False if there was nothing."""
        async with self._lock:
            if problems := self._problems.unreported():
                report = Report(ALERT, self._formatter.alert(problems, note or self._note))
                await self._outbox.post(report, partial(self._problems.mark_reported, problems))
            self._note = ""
        return bool(problems)

    def report_soon(self, note: str = "") -> None:
        """The first call is reported at once. Those within `BATCH_SECONDS` share one report."""
        self._note = self._note or note
        self._job.wake()

    async def _report_batch(self) -> float:
        now = self._clock.time()
        if now < self._batch_ends_at <= now + BATCH_SECONDS:
            return self._batch_ends_at
        if await self.report():
            self._batch_ends_at = now + BATCH_SECONDS
        return self._problems.next_settling()


class AlertMerger:
    """Replaces the alerts that pile up in quiet hours, or with no listener, by one summary."""

    def __init__(
        self,
        scheduler: Scheduler,
        problems: Problems,
        formatter: AlertFormatter,
        delivery: Delivery,
        quiet_hours: QuietHours,
        push: PushNotifier,
    ) -> None:
        self._problems = problems
        self._formatter = formatter
        self._delivery = delivery
        self._quiet_hours = quiet_hours
        self._push = push
        self.job = scheduler.add(self._merge)

    async def _merge(self) -> float:
        if self._delivery.has_listeners and not self._quiet_hours.until():
            return math.inf
        outbox = self._delivery.outbox
        alerts = [
            it
            for it in outbox.waiting()
            if it.kind == ALERT and not (it.sent_order or self._push.is_pending(it))
        ]
        if len(alerts) > 1 and not self._delivery.any_claimed(alerts):
            problems = self._problems.reported_since(alerts[0].created_at)
            await outbox.merge(alerts, self._formatter.summary(problems))
        return math.inf


class ProblemSkill(Skill):
    """Lists the open problems in the status, and has the command that dismisses an alert."""

    def __init__(self, phrases: Phrases, problems: Problems, formatter: AlertFormatter) -> None:
        self._say = phrases
        self._problems = problems
        self._formatter = formatter
        self.commands = [Command(_DISMISS, self._dismiss)]

    def status_lines(self) -> list[str]:
        return self._formatter.lines(self._problems.open())

    async def _dismiss(self, turn: Turn, match: re.Match[str]) -> str:
        """Uptime Kuma sends no end for a monitor that is deleted or paused while it is down."""
        name = fold_words(match[1])
        alerts = [it for it in self._problems.open() if it.key.check == WEBHOOK]
        named = [it for it in alerts if fold_words(it.name) == name]
        named = named or [it for it in alerts if fold_words(it.name).startswith(f"{name} ")]
        if not named:
            raise NotFoundError(self._say("proactive.dismiss.not_found"))
        await self._problems.forget(named)
        return self._say("proactive.dismiss.done", count=len(named))
