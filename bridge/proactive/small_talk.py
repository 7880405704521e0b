"""Nudges after a long silence, and when one or a greeting is worth a model call."""

import asyncio
import logging
import math
import random
from collections.abc import Callable

from bridge.chat.service import Chat
from bridge.common.errors import BridgeError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.memory.facts.fact import Fact
from bridge.memory.service import Memory
from bridge.proactive.greeting import Greeting
from bridge.reports.delivery import Delivery
from bridge.reports.outbox import NUDGE, SMALL_TALK, Outbox, Report
from bridge.reports.quiet_hours import QuietHours
from bridge.settings.proactive import ProactiveSettings
from bridge.speech import defang, spoken
from bridge.storage.database import Database

log = logging.getLogger(__name__)

MAX_UNANSWERED = 3
TIMEOUT_SECONDS = 60
EXPIRY_SECONDS = 120
RECENT_FACTS = 50
CHECK_SECONDS = 60
GUESTS_GONE_SECONDS = 1_800
# A longer gap between two checks means that the machine slept, which is not the owner's silence.
ASLEEP_SECONDS = 15 * 60
# So that a window which keeps closing, or a full disk, does not cost a model call each time.
GREET_AGAIN_SECONDS = 300

_UNANSWERED = "unanswered_nudges"


class Nudges:
    def __init__(
        self,
        settings: ProactiveSettings,
        scheduler: Scheduler,
        phrases: Phrases,
        db: Database,
        outbox: Outbox,
        chat: Chat,
        memory: Memory,
    ) -> None:
        self._settings = settings
        self._clock = scheduler.clock
        self._say = phrases
        self._db = db
        self._outbox = outbox
        self._background = scheduler.background
        self._chat = chat
        self._memory = memory
        self._unanswered = int(db.get_state(_UNANSWERED) or 0)
        self._silent_since = self._clock.time()
        self._owner_messages = 0

    def reset_timer(self) -> None:
        self._silent_since = self._clock.time()

    def owner_spoke(self) -> None:
        self._owner_messages += 1
        self.reset_timer()
        if self._unanswered:
            self._unanswered = 0
            self._background.spawn(self._withdraw())

    def is_due(self) -> bool:
        settings = self._settings
        if not settings.nudges or self._unanswered >= MAX_UNANSWERED:
            return False
        wait = settings.nudge_minutes * 60 * (1 << self._unanswered)
        return self._clock.time() >= self._silent_since + wait

    async def post(self, still_allowed: Callable[[], bool]) -> None:
        heard = self._owner_messages
        self.reset_timer()
        facts = self._memory.facts
        retractions, recent = facts.retractions, facts.page(limit=RECENT_FACTS)
        topics = [*random.sample(recent, min(3, len(recent))), *facts.diary(limit=1)]
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                said = await self._chat.remark(self._instruction(topics))
        except (BridgeError, TimeoutError) as error:
            log.warning("No nudge this time: %r", error)
            return
        current = heard == self._owner_messages and retractions == facts.retractions
        if spoken(said) and current and still_allowed():
            self._unanswered += 1
            await self._db.set_state(_UNANSWERED, str(self._unanswered))
            expires_at = self._clock.time() + EXPIRY_SECONDS
            report = Report(NUDGE, said, outside=Mark.NONE, expires_at=expires_at)
            await facts.link_report(topics, await self._outbox.post(report))

    def _instruction(self, topics: list[Fact]) -> str:
        say = self._say
        earlier = self._db.read(
            "SELECT text FROM outbox WHERE kind = ? AND id NOT IN hidden_reports"
            " ORDER BY id DESC LIMIT 3",
            NUDGE,
        )
        nothing = say("proactive.greeting.nothing")
        return say(
            "proactive.nudge.instruction",
            now=say.moment(self._clock.now()),
            topics="\n".join(f"- {defang(fact.text)}" for fact in topics) or nothing,
            said="\n".join(spoken(text) for (text,) in reversed(earlier)) or nothing,
        )

    async def _withdraw(self) -> None:
        """One that is still waiting would talk over the answer."""
        await self._outbox.withdraw(NUDGE)
        await self._db.set_state(_UNANSWERED, str(self._unanswered))


class SmallTalk:
    """Decides when a greeting or a nudge may be made."""

    def __init__(
        self,
        scheduler: Scheduler,
        db: Database,
        delivery: Delivery,
        quiet_hours: QuietHours,
        greeting: Greeting,
        nudges: Nudges,
    ) -> None:
        self._clock = scheduler.clock
        self._db = db
        self._delivery = delivery
        self._quiet_hours = quiet_hours
        self._greeting = greeting
        self._nudges = nudges
        self._allowed_at = -math.inf
        self._greeted_at = -math.inf
        self.job = scheduler.add(self._check)

    def _is_allowed(self) -> bool:
        """Small talk draws on the owner's memories, so it is not made during a live stream."""
        since = self._clock.time() - GUESTS_GONE_SECONDS
        recent_guest = "SELECT 1 FROM messages WHERE created_at > ? AND guest LIMIT 1"
        return (
            self._delivery.has_listeners
            and not self._quiet_hours.until()
            and not self._db.one(recent_guest, since)
        )

    async def _check(self) -> float:
        now = self._clock.time()
        if self._quiet_hours.until():
            await self._delivery.outbox.withdraw(*SMALL_TALK)
        if not self._is_allowed():
            self._allowed_at = -math.inf
            return now + CHECK_SECONDS if self._delivery.has_listeners else math.inf
        if abs(now - self._allowed_at) > ASLEEP_SECONDS:
            self._nudges.reset_timer()
        self._allowed_at = now
        if self._greeting.is_due() and abs(now - self._greeted_at) >= GREET_AGAIN_SECONDS:
            self._greeted_at = now
            self._nudges.reset_timer()
            await self._greeting.post(self._is_allowed)
        elif self._nudges.is_due():
            await self._nudges.post(self._is_allowed)
        return now + CHECK_SECONDS
