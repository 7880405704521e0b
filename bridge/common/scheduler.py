"""Runs everything that is periodic or timed, on APScheduler and by the bridge's clock."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError

log = logging.getLogger(__name__)
logging.getLogger("apscheduler").setLevel(logging.WARNING)  # It logs every run at INFO.

RETRY_SECONDS = 10


class Scheduler:
    """A job never overlaps itself. One that raises is logged, and retried in `RETRY_SECONDS`.

    Jobs can be added at any time, and run only inside `running`.
    """

    def __init__(self, clock: Clock, background: BackgroundTasks) -> None:
        self.clock = clock
        self.background = background
        self.jobs: set[Job] = set()
        # No grace time: a run that was missed while the machine slept is made up, however late.
        self.timers = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    def add(self, work: Callable[[], Awaitable[float]]) -> "Job":
        """Runs `work` now, then at the time that it returns. `math.inf` waits for `Job.wake`."""
        return Job(self, work, work, self.clock.time())

    def every(self, seconds: float, work: Callable[[], Awaitable[object]]) -> "Job":
        """Runs `work` now, and again `seconds` after each run ends."""

        async def run() -> float:
            await work()
            return self.clock.time() + seconds

        return Job(self, run, work, self.clock.time())

    def after(self, seconds: float, work: Callable[[], Awaitable[object]]) -> "Job":
        """Runs `work` once, unless the job is cancelled first."""

        async def run() -> float:
            await work()
            job.cancel()
            return math.inf

        job = Job(self, run, work, self.clock.time() + seconds)
        return job

    @property
    def idle(self) -> bool:
        return all(job.idle for job in self.jobs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On exit no further run starts. Runs in progress end with the background tasks."""
        self.timers.start()
        try:
            with self.clock.watch_jumps(self._reset_timers):
                self._reset_timers()
                yield
        finally:
            self.timers.pause()
            await asyncio.sleep(0)  # APScheduler logs an error for a fired timer that it cancels.
            self.timers.shutdown()

    def _reset_timers(self) -> None:
        for job in self.jobs:
            job.reset_timer()


class Job:
    def __init__(
        self, scheduler: Scheduler, run: Callable[[], Awaitable[float]], work: object, due: float
    ) -> None:
        self._scheduler = scheduler
        self._clock = scheduler.clock
        self._work = run
        self.name = f"{work.__module__}.{getattr(work, '__qualname__', work)}"
        self._timer: Any = None
        self._due = self._delay = math.inf
        self._running = False
        self._woken = False
        scheduler.jobs.add(self)
        self._schedule(due)

    @property
    def idle(self) -> bool:
        """Neither running nor due."""
        return not (self._running or self._woken) and self._due > self._clock.time()

    def wake(self) -> None:
        """Runs the job now, or once more after the run that is in progress."""
        if not self._woken:
            self._woken = True
            self._schedule(self._clock.time())

    def cancel(self) -> None:
        """No further run starts. One that is in progress finishes."""
        self._scheduler.jobs.discard(self)
        self.reset_timer()

    def reset_timer(self) -> None:
        """APScheduler reads the system's time, so it is given the delay that is left."""
        if self._timer:
            with suppress(JobLookupError):  # It has fired.
                self._timer.remove()
            self._timer = None
        if self._running or self._due == math.inf or self not in self._scheduler.jobs:
            return
        # A clock that is set back must not put the job off for hours.
        self._due = min(self._due, self._clock.time() + self._delay)
        run_date = datetime.now(UTC) + timedelta(seconds=max(self._due - self._clock.time(), 0))
        self._timer = self._scheduler.timers.add_job(self._start, "date", run_date=run_date)

    def _schedule(self, due: float) -> None:
        self._due, self._delay = due, max(due - self._clock.time(), 0)
        self.reset_timer()

    async def _start(self) -> None:
        if not self._running and self in self._scheduler.jobs:
            self._running, self._woken = True, False
            self.reset_timer()
            # A fresh context, or the run would inherit that of whichever task set a timer last.
            Context().run(self._scheduler.background.spawn, self._run())

    async def _run(self) -> None:
        started = self._clock.time()
        try:
            due = await self._work()
        except Exception as error:
            bug = not isinstance(error, BridgeError)
            log.error("%s failed, and will be tried again: %s", self.name, error, exc_info=bug)
            due = self._clock.time() + RETRY_SECONDS
        self._running = False
        now = self._clock.time()
        # If the clock was set back meanwhile, `due` may have been worked out from the old time.
        self._schedule(now if self._woken or now < started else due)
