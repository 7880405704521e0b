import asyncio
import math
from datetime import timedelta

import pytest

from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.errors import StorageError
from bridge.common.scheduler import RETRY_SECONDS, Scheduler
from tests.support.bridge import eventually


@pytest.fixture
async def scheduler(clock):
    scheduler = Scheduler(clock, BackgroundTasks())
    async with scheduler.running():
        yield scheduler
    await scheduler.background.stop()


class Counter:
    runs = 0

    async def count(self):
        self.runs += 1


async def runs_after(seconds, scheduler, counter):
    scheduler.clock.advance(seconds)
    await eventually(lambda: scheduler.idle)
    return counter.runs


async def test_a_failed_job_is_logged_and_tried_again(scheduler, clock, caplog):
    attempts = []

    async def work():
        attempts.append(clock.time())
        if len(attempts) == 1:
            raise StorageError("the disk is full")
        return math.inf

    scheduler.add(work)
    await eventually(lambda: attempts)
    clock.advance(RETRY_SECONDS)
    await eventually(lambda: len(attempts) == 2)
    assert "the disk is full" in caplog.text


async def test_missed_runs_are_made_up_once_and_a_clock_set_back_adds_no_delay(scheduler):
    counter = Counter()
    scheduler.every(60, counter.count)
    steps = [0, 59, 1, 86_400, -7_200, 60]
    assert [await runs_after(step, scheduler, counter) for step in steps] == [1, 1, 2, 3, 3, 4]


async def test_a_clock_set_back_during_a_run_adds_no_delay(scheduler, clock):
    runs = []

    async def work():
        runs.append(clock.time())
        if len(runs) == 1:
            clock.advance(-7_200)
        return runs[-1] + 60

    scheduler.add(work)
    await eventually(lambda: len(runs) == 2)
    assert runs[1] < runs[0]


async def test_a_timed_job_runs_once_unless_it_is_cancelled(scheduler):
    counter = Counter()
    scheduler.after(60, counter.count)
    scheduler.after(60, counter.count).cancel()
    assert [await runs_after(step, scheduler, counter) for step in (59, 1, 60)] == [0, 1, 1]
    assert not scheduler.jobs


async def test_waking_a_running_job_runs_it_once_more_afterwards(scheduler):
    events, release = [], asyncio.Event()

    async def work():
        events.append("start")
        await release.wait()
        events.append("end")

    job = scheduler.every(60, work)
    await eventually(lambda: events)
    for _ in range(3):
        job.wake()
        await asyncio.sleep(0.01)
    release.set()
    await eventually(lambda: job.idle)
    assert events == ["start", "end", "start", "end"]


async def test_a_real_clock_notices_that_the_machine_slept(clock):
    class SleptClock(Clock):
        slept = timedelta()

        def now(self):
            return super().now() + self.slept

    counter, scheduler = Counter(), Scheduler(SleptClock(clock.zone), BackgroundTasks())
    scheduler.after(3_600, counter.count)
    async with scheduler.running():
        scheduler.clock.slept = timedelta(hours=2)
        await eventually(lambda: counter.runs)
