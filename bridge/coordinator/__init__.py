"""Gives each task to the first lane that can take it."""

import asyncio
import logging
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from bridge.coordinator.attempt import attempt, fit_to_send
from bridge.coordinator.board import Board
from bridge.coordinator.roster import Roster
from bridge.coordinator.seat import Seat, Setback
from bridge.coordinator.task import Answering, Event, Notice, Result, Task
from bridge.coordinator.wording import Wording
from bridge.core import Core
from bridge.errors import UnavailableError
from bridge.workers.job import Job, Role, Source
from bridge.workers.lanes import configured_workers
from bridge.workers.remote import require_nats
from bridge.workers.worker import Cause, Worker, WorkerError

if TYPE_CHECKING:
    from bridge.workers.remote.fleet import Fleet

log = logging.getLogger(__name__)


class Coordinator:
    def __init__(self, core: Core, workers: Mapping[str, Sequence[Worker]] | None = None) -> None:
        self._core = core
        self._workers = configured_workers(core.settings) if workers is None else workers
        self._wording = Wording(core.phrases, core.clock)
        self._announced: set[tuple[str, str]] = set()
        self._warming: asyncio.Task[None] | None = None
        self._usual_job: Callable[[str], Awaitable[Job]] | None = None
        self._fleet = self._make_fleet() if core.settings.nats.url else None
        self.roster = Roster(core, self._workers)
        self.board = Board(core, self.complete)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for workers in self._workers.values():
                for worker in workers:
                    stack.push_async_callback(worker.close)
            if self._fleet:
                await stack.enter_async_context(self._fleet.running())
            if not self.roster.seats("chat"):
                self._give_up("chat", ())
            stack.callback(self._stop_warming)
            yield

    async def stream(self, task: Task) -> AsyncGenerator[Event, None]:
        """Closing or cancelling it cancels the work.

        With no lane left it raises UnavailableError, whose message is a sentence to speak.
        """
        now = self._core.clock.time
        seats = self.roster.seats_for(task)
        setbacks = {seat: seat.resting(task.role, now()) for seat in seats}
        told = {""}
        for seat in _with_second_chances(task, self._worth_trying(seats, task.role), setbacks):
            try:
                async with seat.queues.slot(task):
                    started = now()
                    if (news := seat.resting(task.role, started)) not in (None, setbacks[seat]):
                        setbacks[seat] = news  # It failed another task while this one waited.
                        continue
                    job = await task.job_for(seat.lane)
                    async with aclosing(attempt(seat, job, task.background)) as outputs:
                        first = await anext(outputs)
                        notice = self._notice(seats[0], seat, setbacks) if task.announce else ""
                        if notice not in told:
                            told.add(notice)
                            yield Notice(notice)
                        yield Answering(seat.lane, seat.model)
                        yield first
                        async for output in outputs:
                            yield output
            except WorkerError as error:
                log.warning("%s/%s failed (%s)", seat.lane, seat.model, error)
                cooldown = self._core.settings.cooldown_seconds
                setbacks[seat] = seat.failed(task.role, error, now(), cooldown)
            else:
                seat.answered(task.role, started)
                return
        raise self._give_up(task.role, setbacks.values())

    async def complete(self, task: Task) -> Result:
        pieces: list[str] = []
        sources: list[Source] = []
        async with aclosing(self.stream(task)) as events:
            async for event in events:
                if isinstance(event, Answering):
                    answering, pieces = event, []
                elif isinstance(event, str):
                    pieces.append(event)
                elif isinstance(event, Source):
                    sources.append(event)
        return Result("".join(pieces), sources, answering.lane, answering.model)

    def require(
        self, role: Role, lanes: Sequence[str] | None = None, models: Sequence[str] | None = None
    ) -> None:
        """Raises the UnavailableError that a task of this role would meet right now."""
        seats = self.roster.seats(role, lanes, models)
        if not self._worth_trying(seats, role):
            setbacks = (seat.resting(role, self._core.clock.time()) for seat in seats)
            raise self._wording.unavailable(role, list(filter(None, setbacks)), self._fleet_notes())

    def warm(self, job_for: Callable[[str], Awaitable[Job]]) -> None:
        """Gets processes ready, in the background, for jobs with this system prompt."""
        self._stop_warming()
        self._usual_job = job_for
        self._warming = self._core.background.spawn(self._warm(job_for))

    async def stand_by(self, task: Task) -> None:
        """Until it is cancelled, the model that would get this task is kept ready for it."""
        for seat in self._worth_trying(self.roster.seats_for(task), task.role)[:1]:
            await seat.worker.stand_by(fit_to_send(await task.job_for(seat.lane)), seat.model)

    def status(self) -> list[dict[str, Any]]:
        """Each lane, for `/api/status`."""
        return self.roster.status()

    def status_lines(self) -> list[str]:
        """Each lane, in the owner's language."""
        now = self._core.clock.time()
        lines: list[str] = []
        for lane, seats in self.roster.lanes.items():
            states = [self._wording.state(lane, s.name, s.resting("chat", now)) for s in seats]
            lines += states or [self._core.phrases("lanes.state.unconfigured", lane=lane)]
        return lines + self._fleet_notes()

    def _make_fleet(self) -> "Fleet":
        require_nats()
        from bridge.workers.remote.fleet import Fleet

        return Fleet(self._core.settings.nats, self._workers.keys(), self._seat_fleet)

    def _seat_fleet(self) -> None:
        assert self._fleet
        for lane in self._workers:
            self.roster.seat_remote(lane, self._fleet.workers(lane))
        if self._usual_job:
            self.warm(self._usual_job)

    def _fleet_notes(self) -> list[str]:
        if not self._fleet or self._fleet.is_manned():
            return []
        link = self._fleet.link
        key = "lanes.remote.unlinked" if link.trouble else "lanes.remote.nobody"
        return [self._core.phrases(key, server=link.server, trouble=link.trouble)]

    def _worth_trying(self, seats: Sequence[Seat], role: Role) -> list[Seat]:
        now = self._core.clock.time()
        resting = {seat: setback for seat in seats if (setback := seat.resting(role, now))}
        return [
            *(seat for seat in seats if seat not in resting),
            *(seat for seat, setback in resting.items() if setback.worth_a_last_try),
        ]

    def _notice(self, preferred: Seat, seat: Seat, setbacks: Mapping[Seat, Setback | None]) -> str:
        """Once when the preferred model drops out, and once when it is back."""
        usual = preferred.lane, preferred.model
        if (seat.lane, seat.model) == usual:
            if usual not in self._announced:
                return ""
            self._announced.remove(usual)
            return self._wording.back(seat.lane)
        if usual in self._announced or not (setback := setbacks[preferred]):
            return ""
        if setback.until > setback.since:
            self._announced.add(usual)
        return self._wording.taking_over(setback)

    async def _warm(self, job_for: Callable[[str], Awaitable[Job]]) -> None:
        """Only the first worker that looks usable, since the others are rarely needed."""
        setbacks: dict[Worker, Setback] = {}
        for seat in self._worth_trying(self.roster.seats("chat"), "chat"):
            if seat.worker not in setbacks:
                try:
                    return await seat.worker.warm(fit_to_send(await job_for(seat.lane)))
                except WorkerError as error:
                    machine = seat.worker.machine
                    setbacks[seat.worker] = Setback(seat.lane, seat.model, error, 0, 0, 0, machine)
        if setbacks:
            self._give_up("chat", setbacks.values())
        return None

    def _give_up(self, role: Role, setbacks: Iterable[Setback | None]) -> UnavailableError:
        """Tells the terminal, and returns what to tell the caller."""
        unavailable = self._wording.unavailable(
            role, list(filter(None, setbacks)), self._fleet_notes()
        )
        log.warning("%s\n%s", unavailable, unavailable.advice)
        return unavailable

    def _stop_warming(self) -> None:
        if self._warming:
            self._warming.cancel()
        self._usual_job = None


def _with_second_chances(
    task: Task, seats: Sequence[Seat], setbacks: Mapping[Seat, Setback | None]
) -> Iterator[Seat]:
    """Goes on only after a failure, which by then is the seat's entry in `setbacks`."""

    def met(seat: Seat, cause: Cause) -> bool:
        return bool((setback := setbacks[seat]) and setback.error.cause == cause)

    for seat in seats:
        yield seat
        if met(seat, "gone") and seat.worker.is_present():  # Another of its queue group is left.
            yield seat
        while met(seat, "too_long") and task.shorten and task.shorten(seat.lane):
            yield seat
