"""The one place that builds and wires everything."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bridge.avatar.voices import Voices
from bridge.clock import Clock
from bridge.coordinator import Coordinator
from bridge.core import Core, open_core
from bridge.errors import ConfigError
from bridge.memory import Memory
from bridge.ops import Ops
from bridge.outbox import Report
from bridge.proactive import Proactive
from bridge.proactive.status import ProblemSkill
from bridge.reminders import Reminders
from bridge.settings import Settings
from bridge.talk import Talk
from bridge.talk.council import Council
from bridge.talk.reply import apology
from bridge.talk.skills.characters import CharacterSkill
from bridge.talk.skills.council import CouncilSkill
from bridge.talk.skills.documents import DocumentSkill
from bridge.talk.skills.memory import MemorySkill
from bridge.talk.skills.quiet import QuietSkill
from bridge.talk.skills.reminders import ReminderSkill
from bridge.talk.skills.search import SearchSkill
from bridge.talk.skills.servers import ServerSkill
from bridge.web.services import Services

log = logging.getLogger(__name__)

RELOAD_SECONDS = 1


@asynccontextmanager
async def open_bridge(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        core = await stack.enter_async_context(open_core(settings, clock))
        coordinator = Coordinator(core)
        memory = Memory(core, coordinator)
        ops = Ops(core, coordinator, memory.passages_about)
        reminders = Reminders(core)
        council = Council(core, coordinator, ops)
        voices = Voices(core)
        search = SearchSkill(core, coordinator)
        # The order is the prompt's. The profile changes most often, so it comes last.
        skills = [
            search,
            CharacterSkill(core),
            ServerSkill(core, ops),
            ProblemSkill(core),
            CouncilSkill(core, council),
            ReminderSkill(core, reminders),
            QuietSkill(core),
            DocumentSkill(core, memory),
            MemorySkill(core, memory),
        ]
        talk = Talk(core, coordinator, skills)
        proactive = Proactive(core, talk, search, memory, ops, reminders)

        core.characters.on_change += [core.outbox.announce_character, talk.warm_up]
        memory.on_profile_change.append(talk.warm_up)
        for part in (coordinator, memory, ops, reminders, council, voices, proactive):
            await stack.enter_async_context(part.running())
        # Turns and loops stop first, while the parts that they use are still there.
        stack.push_async_callback(core.background.stop)
        core.background.spawn(core.outbox.deliver_for_ever())
        core.background.spawn(_follow_characters_file(core))
        talk.warm_up()
        yield Services(core, coordinator, talk, memory, ops, reminders, proactive, council, voices)


async def _follow_characters_file(core: Core) -> None:
    while True:
        await asyncio.sleep(RELOAD_SECONDS)
        try:
            core.characters.refresh()
        except (ConfigError, OSError) as error:
            log.error("%s", error)
            failure = ConfigError(core.phrases("talk.character.bad_file"), str(error))
            text = apology(failure, core.phrases)
            report = Report("config", text, outside=False, expires_at=core.clock.time() + 600)
            core.background.spawn(core.outbox.post(report))
