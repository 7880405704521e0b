"""The avatar speaks first: alerts, the morning greeting and nudges, and the manners they keep."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.core import Core
from bridge.memory import Memory
from bridge.ops import Ops
from bridge.proactive.away import Away
from bridge.proactive.greeting import Greeting
from bridge.proactive.inquiries import Inquiries
from bridge.proactive.manners import Manners
from bridge.proactive.monitors import Monitors
from bridge.proactive.nudges import Nudges
from bridge.proactive.problems import Problems
from bridge.proactive.small_talk import SmallTalk
from bridge.proactive.webhooks import Webhooks
from bridge.reminders import Reminders
from bridge.talk import Talk
from bridge.talk.skills.search import SearchSkill


class Proactive:
    def __init__(
        self,
        core: Core,
        talk: Talk,
        search: SearchSkill,
        memory: Memory,
        ops: Ops,
        reminders: Reminders,
    ) -> None:
        self._core = core
        self.problems = Problems(core)
        inquiries = Inquiries(core, ops)
        self.webhooks = Webhooks(core, ops.hosts, self.problems, inquiries)
        monitors = Monitors(core, ops, self.problems, inquiries)
        away = Away(core)
        manners = Manners(core, self.problems, away.owes)
        nudges = Nudges(core, talk, memory)
        greeting = Greeting(core, talk, search, memory, ops, reminders, self.problems)
        small_talk = SmallTalk(core, greeting, nudges)

        core.outbox.must_wait = manners.must_wait
        core.outbox.cannot_store = core.phrases("proactive.alert.cannot_store")
        core.outbox.on_change += [manners.rounds.wake, away.rounds.wake, small_talk.rounds.wake]
        away.on_sent.append(manners.rounds.wake)
        talk.on_owner_message.append(nudges.owner_spoke)
        self.loops = [part.rounds for part in (self.problems, monitors, away, manners, small_talk)]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for rounds in self.loops:
            self._core.background.spawn(rounds.run_for_ever())
        yield
