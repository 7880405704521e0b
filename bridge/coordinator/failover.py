"""Gives each request to the first model that can take it, and to the next when that one fails."""

import asyncio
import logging
import math
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.attempt import Attempt, AttemptHistory, sanitized
from bridge.coordinator.messages import LaneMessages
from bridge.coordinator.registry import LANES, WorkerRegistry, configured_workers
from bridge.coordinator.request import OWNER_CHAT, ModelRequest, RequestKind, Result, Role
from bridge.coordinator.slots import Cooldown, ModelSlot, RateLimit
from bridge.coordinator.usage import DailyUsage
from bridge.coordinator.workers.base import Worker, WorkerError
from bridge.coordinator.workers.remote.extra import require_nats
from bridge.settings import Settings
from bridge.storage.database import Database

if TYPE_CHECKING:
    from bridge.coordinator.workers.remote.client import RemoteWorkers

log = logging.getLogger(__name__)


class Coordinator:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        background: BackgroundTasks,
        workers: Mapping[str, Sequence[Worker]] | None = None,
        db: Database | None = None,
    ) -> None:
        self._usage = DailyUsage(clock, background, db)
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._background = background
        self._workers = dict(configured_workers(settings) if workers is None else workers)
        self._without_login: set[Worker] = set()
        self._have_logged_in: set[Worker] = set()
        self._login_checked_at = clock.time()
        self._messages = LaneMessages(phrases, clock)
        self._announced: set[tuple[str, str]] = set()
        self._guest_limit = RateLimit(settings.guest_messages_per_minute, clock)
        self._warming: asyncio.Task[None] | None = None
        self._warm_requests: Mapping[str, ModelRequest] = {}
        self._remote = self._connect_remote() if settings.nats.url else None
        self.registry = WorkerRegistry(settings, clock, self._workers)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close_workers)
            if self._remote:
                await stack.enter_async_context(self._remote.running())
            if not self.registry.slots("chat"):
                self._give_up(OWNER_CHAT, ())
            stack.callback(self._stop_warming)
            yield

    async def attempts(self, request: ModelRequest) -> AsyncGenerator[Attempt, None]:
        """Yields an attempt on each model in turn, until the caller has run one that succeeds.

        The caller may write the prompt anew for each. An attempt keeps its place in the model's
        queue until the next is asked for, so use `aclosing`. With no model left this raises
        UnavailableError, whose message is a sentence to speak.
        """
        if request.guest and not self._guest_limit.admit():
            raise UnavailableError(self._say("lanes.too_many_guests"))
        now, kind = self._clock.time, request.kind
        slots = self._worth_asking(self.registry.slots_for(request), kind)
        untried, history = [*slots], AttemptHistory(slots)
        failures = history.failures
        while slot := self._first_choice(untried, kind):
            # A model that only thinks must leave half of the turn to the next one.
            is_last = all(each is slot or each.never_logged_in for each in untried)
            seconds = math.inf if is_last else self._settings.turn_seconds / 2
            attempt = Attempt(slot, history, seconds, self._usage)
            try:
                async with slot.queues.acquire(kind):
                    if slot is not self._first_choice(untried, kind):
                        continue  # It failed another request while this one waited.
                    started = now()
                    yield attempt
            except WorkerError as busy:
                attempt.error = busy
            self._note_login(slot, attempt.error)
            if not (error := attempt.error):
                slot.answered(request.role, started)
                self._look_for_new_logins(slots, request)
                return
            log.warning("%s/%s failed (%s)", slot.lane, slot.model, error)
            # When a remote process is gone, another one of its queue group may be left.
            replaced = error.cause == "gone" and slot not in failures and slot.worker.is_online()
            if not (attempt.retry or replaced):
                untried.remove(slot)
            failures[slot] = slot.failed(kind, error, now(), self._settings.cooldown_seconds)
        failed = _set_up(self._worth_asking(slots, kind))
        raise self._give_up(kind, (history.cooldown(slot, kind, now()) for slot in failed))

    async def complete(self, request: ModelRequest) -> Result:
        """The whole reply of the first model that gives one."""
        async with aclosing(self.attempts(request)) as attempts:
            async for attempt in attempts:
                result = await attempt.complete(request)
        return result

    def notice(self, attempt: Attempt) -> str:
        """What to tell the owner at an attempt's first text, if anything.

        It says once that the preferred model has dropped out, and once that it is back.
        """
        history, first = attempt.history, _set_up(attempt.history.slots)[0]
        preferred = first.lane, first.model
        if (attempt.lane, attempt.slot.model) == preferred:
            if preferred not in self._announced:
                return ""
            self._announced.remove(preferred)
            return self._messages.back(attempt.lane)
        cooldown = history.cooldown(first, OWNER_CHAT, self._clock.time())
        if preferred in self._announced or not cooldown:
            return ""
        if cooldown.until > cooldown.since:
            self._announced.add(preferred)
        if (notice := self._messages.taking_over(cooldown)) in history.notices:
            return ""
        history.notices.add(notice)
        return notice

    def require(
        self, role: Role, lanes: Sequence[str] | None = None, models: Sequence[str] | None = None
    ) -> None:
        """Raises the UnavailableError that background work in this role would meet right now."""
        kind = RequestKind(role, "background")
        slots = self._worth_asking(self.registry.slots(role, lanes, models), kind)
        if not self._candidates(slots, kind):
            cooldowns = (slot.cooldown(kind, self._clock.time()) for slot in slots)
            raise self._unavailable(kind, cooldowns)

    @property
    def chat_lanes(self) -> list[str]:
        """The lanes that can serve the owner's chat, now or once a remote worker joins."""
        return [it for it in self._settings.lanes if self._remote or self._workers.get(it)]

    def is_set_up(self, lanes: Sequence[str] | None = None) -> bool:
        """Whether chat has a model whose login or key is not known to be missing or refused."""
        slots = self.registry.slots("chat", lanes)
        return any(slot.worker not in self._without_login for slot in slots)

    async def reload(self, lane: str) -> None:
        """Makes this machine's workers of a lane afresh, from the settings as they are now."""
        old = self._workers.get(lane, ())
        self._workers[lane] = list(LANES[lane](self._settings, self._say))
        self.registry.set_local(lane, self._workers[lane])
        self._without_login.difference_update(old)
        for worker in old:
            await worker.close()

    def warm(self, requests: Mapping[str, ModelRequest]) -> None:
        """Starts processes in the background for chat with each lane's system prompt."""
        self._stop_warming()
        self._warm_requests = requests
        self._warming = self._background.spawn(self._warm(requests))

    async def reserve(self, request: ModelRequest) -> None:
        """Until it is cancelled, the model that would get this request is kept ready for it."""
        if slot := self._first_choice(self.registry.slots_for(request), request.kind):
            await slot.worker.reserve(sanitized(request), slot.model)

    def status(self) -> list[dict[str, Any]]:
        """Each lane, for `/api/status`."""
        lanes = self.registry.status()
        return [lane | {"today": self._usage.today(lane["name"])} for lane in lanes]

    def status_lines(self) -> list[str]:
        """Each lane, in the owner's language."""
        now = self._clock.time()
        lines: list[str] = []
        for lane, slots in self.registry.lanes.items():
            states = [
                self._messages.state(lane, s.name, s.cooldown(OWNER_CHAT, now)) for s in slots
            ]
            lines += states or [self._say("lanes.state.unconfigured", lane=lane)]
            for slot in slots:
                cooldown = slot.cooldown(RequestKind("search", "owner"), now)
                if cooldown and cooldown.ends_at and cooldown is not slot.cooldown(OWNER_CHAT, now):
                    name = self._say("lanes.state.search", model=slot.name)
                    lines.append(self._messages.state(lane, name, cooldown))
        return lines + self._remote_notes()

    async def _close_workers(self) -> None:
        async with AsyncExitStack() as stack:
            for workers in self._workers.values():
                for worker in workers:
                    stack.push_async_callback(worker.close)

    def _note_login(self, slot: ModelSlot, error: WorkerError | None) -> None:
        """A login that worked and is now gone is a failure, which the owner is told of."""
        worker, cause = slot.worker, error and error.cause
        if not cause:
            self._without_login.discard(worker)
            self._have_logged_in.add(worker)
        elif cause in ("login", "no_login"):
            self._without_login.add(worker)
        never = cause == "no_login" and not (worker.machine or worker in self._have_logged_in)
        for each in self.registry.lanes[slot.lane]:
            if each.worker is worker:
                each.never_logged_in = never

    def _look_for_new_logins(self, slots: Sequence[ModelSlot], request: ModelRequest) -> None:
        """After a reply, so that no turn waits for a process that will most likely refuse it."""
        now, waiting = self._clock.time(), {it.worker: it for it in slots if it.never_logged_in}
        is_due = abs(now - self._login_checked_at) >= self._settings.cooldown_seconds
        if waiting and is_due and request.role == "chat":
            self._login_checked_at = now
            for slot in waiting.values():
                self._background.spawn(
                    self._warm_slot(slot, self._warm_requests.get(slot.lane, request))
                )

    def _connect_remote(self) -> "RemoteWorkers":
        require_nats()
        from bridge.coordinator.workers.remote.client import RemoteWorkers

        return RemoteWorkers(self._settings.nats, self._workers.keys(), self._register_remote)

    def _register_remote(self) -> None:
        assert self._remote
        for lane in self._workers:
            self.registry.set_remote(lane, self._remote.workers(lane))
        if self._warm_requests:
            self.warm(self._warm_requests)

    def _remote_notes(self) -> list[str]:
        if not self._remote or self._remote.has_workers():
            return []
        connection = self._remote.connection
        key = "lanes.remote.unlinked" if connection.error else "lanes.remote.nobody"
        return [self._say(key, server=connection.server, trouble=connection.error)]

    def _worth_asking(self, slots: list[ModelSlot], kind: RequestKind) -> list[ModelSlot]:
        """An owner who chats on another lane is told what that one lacks, and not to log in."""
        if kind.role != "chat" and self.is_set_up():
            return [slot for slot in slots if not slot.never_logged_in]
        return slots

    def _first_choice(self, slots: Sequence[ModelSlot], kind: RequestKind) -> ModelSlot | None:
        return next(iter(self._candidates(slots, kind)), None)

    def _candidates(self, slots: Sequence[ModelSlot], kind: RequestKind) -> list[ModelSlot]:
        now = self._clock.time()
        cooling = {slot: cooldown for slot in slots if (cooldown := slot.cooldown(kind, now))}
        return [
            *(slot for slot in slots if slot not in cooling),
            *(slot for slot, cooldown in cooling.items() if cooldown.allows_last_resort(kind)),
        ]

    async def _warm(self, requests: Mapping[str, ModelRequest]) -> None:
        """Only the first worker that looks usable, since the others are rarely needed."""
        cooldowns: dict[Worker, Cooldown] = {}
        for slot in self._candidates(self.registry.slots("chat"), OWNER_CHAT):
            if slot.lane in requests and slot.worker not in cooldowns:
                if not (error := await self._warm_slot(slot, requests[slot.lane])):
                    return
                machine = slot.worker.machine
                cooldowns[slot.worker] = Cooldown(slot.lane, slot.model, error, 0, 0, 0, machine)
        if cooldowns:
            self._give_up(OWNER_CHAT, cooldowns.values())

    async def _warm_slot(self, slot: ModelSlot, request: ModelRequest) -> WorkerError | None:
        try:
            await slot.worker.warm(sanitized(request))
        except WorkerError as error:
            if error.cause in ("login", "no_login"):
                self._note_login(slot, error)
            return error
        if slot.never_logged_in:  # Warming does not show whether a refused login now works.
            self._note_login(slot, None)
        return None

    def _give_up(self, kind: RequestKind, cooldowns: Iterable[Cooldown | None]) -> UnavailableError:
        """Logs that no model is left, and returns the error for the caller."""
        unavailable = self._unavailable(kind, cooldowns)
        log.warning("%s\n%s", unavailable, unavailable.advice)
        return unavailable

    def _unavailable(
        self, kind: RequestKind, cooldowns: Iterable[Cooldown | None]
    ) -> UnavailableError:
        slots = self.registry.slots
        failed = list(filter(None, cooldowns))
        # With no model at all for this role, the set-up advice says this already.
        only_chats = failed and slots("chat", ["local"]) and not slots(kind.role, ["local"])
        notes = [self._say(f"lanes.use_local.{kind.role}")] if only_chats else []
        return self._messages.unavailable(kind, failed, notes + self._remote_notes())

    def _stop_warming(self) -> None:
        if self._warming:
            self._warming.cancel()
        self._warm_requests = {}


def _set_up(slots: list[ModelSlot]) -> list[ModelSlot]:
    """Those to tell the owner about. One with no login counts only if there is no other."""
    return [slot for slot in slots if not slot.never_logged_in] or slots
