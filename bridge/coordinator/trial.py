"""Asks each model for one word, apart from any running coordinator and its cooldowns."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.request import Message, ModelRequest
from bridge.coordinator.slots import ModelSlot
from bridge.coordinator.workers.base import Worker
from bridge.settings import Settings
from bridge.settings.lanes import NatsSettings

PING = ModelRequest(
    "chat", "This is a test of the connection.", [Message("user", "Answer only: OK")]
)


@dataclass(frozen=True, slots=True)
class Trial:
    lane: str
    name: str
    cause: str = ""
    """Empty if the model answered."""
    fix: str = ""


async def try_workers(settings: Settings, workers: Mapping[str, Sequence[Worker]]) -> list[Trial]:
    """Closes the workers afterwards. No other machine is fallen back on."""
    settings = settings.model_copy(update={"nats": NatsSettings()})
    clock, phrases = Clock(settings.timezone), Phrases(settings.language)
    async with BackgroundTasks() as background:
        coordinator = Coordinator(settings, clock, phrases, background, workers)
        async with coordinator.running():
            slots = coordinator.registry.slots("chat", list(workers))
            return await asyncio.gather(*(_try_slot(coordinator, slot) for slot in slots))


async def _try_slot(coordinator: Coordinator, slot: ModelSlot) -> Trial:
    name = f"{slot.lane}/{slot.name}"
    try:
        await coordinator.complete(replace(PING, lanes=[slot.lane], models=[slot.model]))
    except UnavailableError as error:
        cause, _, fix = error.advice.removeprefix(f"{name}: ").partition("\n")
        return Trial(slot.lane, name, cause or str(error), fix or str(error))
    return Trial(slot.lane, name)
