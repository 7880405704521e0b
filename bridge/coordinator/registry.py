"""The workers of each lane, which of them may take a request, and how each is doing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.coordinator.request import OWNER_CHAT, ModelRequest, Role
from bridge.coordinator.slots import ModelSlot, Queues
from bridge.coordinator.workers.base import Worker
from bridge.coordinator.workers.claude.worker import ClaudeWorker
from bridge.coordinator.workers.gemini import GeminiWorker
from bridge.coordinator.workers.local import LocalWorker
from bridge.coordinator.workers.searxng import SearxngWorker
from bridge.settings import Settings

TRUSTED_LANE = "claude"


def _claude(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if settings.claude.models:
        yield ClaudeWorker(settings.claude, settings.home / "claude", phrases)


def _gemini(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if key := settings.gemini.api_key:
        yield GeminiWorker(settings.gemini, key.get_secret_value(), phrases)


def _local(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    if model := settings.local.model:
        yield LocalWorker(settings.local, model, phrases)
    if url := settings.local.searxng_url:
        yield SearxngWorker(url, phrases)


def _agent(settings: Settings, phrases: Phrases) -> Iterator[Worker]:
    from bridge.coordinator.workers.agent.worker import AgentWorker

    yield AgentWorker(settings.agent, settings.home / "agent", phrases)


LANES: dict[str, Callable[[Settings, Phrases], Iterator[Worker]]] = {
    "claude": _claude,
    "gemini": _gemini,
    "local": _local,
    "agent": _agent,
}


def configured_workers(settings: Settings) -> dict[str, list[Worker]]:
    """By lane, for the lanes in use. Making a worker starts nothing."""
    phrases = Phrases(settings.language)
    names = dict.fromkeys([*settings.lanes, *(settings.guest_lanes or ())])
    return {name: list(LANES[name](settings, phrases)) for name in names}


class WorkerRegistry:
    def __init__(
        self, settings: Settings, clock: Clock, workers: Mapping[str, Sequence[Worker]]
    ) -> None:
        self._settings = settings
        self._clock = clock
        self.lanes = {lane: _make_slots(lane, members) for lane, members in workers.items()}

    def set_remote(self, lane: str, workers: Sequence[Worker]) -> None:
        """Remote workers go before this machine's own, which may well have no login."""
        known = {(slot.worker, slot.model): slot for slot in self.lanes[lane]}
        slots = []
        for fresh in _make_slots(lane, workers):
            slot = known.get((fresh.worker, fresh.model), fresh)
            if slot.queues.concurrency != fresh.queues.concurrency:
                slot.queues = fresh.queues
            slots.append(slot)
        self.lanes[lane] = slots + [slot for slot in known.values() if not slot.worker.machine]

    def set_local(self, lane: str, workers: Sequence[Worker]) -> None:
        remote = [slot for slot in self.lanes.get(lane, ()) if slot.worker.machine]
        self.lanes[lane] = remote + _make_slots(lane, workers)

    def slots(
        self, role: Role, lanes: Sequence[str] | None = None, models: Sequence[str] | None = None
    ) -> list[ModelSlot]:
        """In order of preference, on cooldown or not."""
        found: list[ModelSlot] = []
        for lane in dict.fromkeys(self._settings.lanes if lanes is None else lanes):
            if role == "investigate" and lane not in (
                TRUSTED_LANE,
                *self._settings.investigate_lanes,
            ):
                continue
            found += (slot for slot in self.lanes.get(lane, ()) if role in slot.worker.roles)
        if models:
            found = [
                slot for model in dict.fromkeys(models) for slot in found if slot.model == model
            ]
        return found

    def slots_for(self, request: ModelRequest) -> list[ModelSlot]:
        """Workers that share a lane and a model come least busy first."""
        slots = self.slots(request.role, request.lanes, request.models)
        return [
            slot
            for _, equals in groupby(slots, lambda s: (s.lane, s.model, bool(s.worker.machine)))
            for slot in sorted(equals, key=lambda slot: slot.queues.load(request.kind))
        ]

    def status(self) -> list[dict[str, Any]]:
        return [self._lane_status(lane, slots) for lane, slots in self.lanes.items()]

    def _lane_status(self, lane: str, slots: Sequence[ModelSlot]) -> dict[str, Any]:
        models = [self._slot_status(slot) for slot in slots]
        ready = any(model["state"] == "ready" for model in models)
        is_set_up = not all(slot.never_logged_in for slot in slots)
        queues = {slot.queues for slot in slots}
        return {
            "name": lane,
            "state": "ready" if ready else "resting" if is_set_up else "unconfigured",
            "running": sum(each.running for each in queues),
            "waiting": sum(each.waiting for each in queues),
            "models": models,
        }

    def _slot_status(self, slot: ModelSlot) -> dict[str, Any]:
        cooldown = slot.cooldown(OWNER_CHAT, self._clock.time())
        return {
            "name": slot.model,
            "machine": slot.worker.machine or None,
            "state": "resting" if cooldown else "ready",
            "cause": cooldown and cooldown.error.cause,
            "detail": cooldown and cooldown.error.detail,
            "resets_at": cooldown and cooldown.ends_at,
            "input_tokens": slot.input_tokens,
            "output_tokens": slot.output_tokens,
        }


def _make_slots(lane: str, workers: Sequence[Worker]) -> list[ModelSlot]:
    """Every worker is asked for a model before any is asked for the next one."""
    queued = [(worker, Queues(worker)) for worker in workers]
    models = dict.fromkeys(model for worker in workers for model in worker.models)
    return [
        ModelSlot(lane, model, worker, queues)
        for model in models
        for worker, queues in queued
        if model in worker.models
    ]
