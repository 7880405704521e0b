from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bridge.core import Core
from bridge.memory import Memory
from bridge.ops import Ops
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
        pass

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield
