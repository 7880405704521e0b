import asyncio
from dataclasses import replace

import pytest

from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.coordinator.slots import MAX_WAITING
from bridge.coordinator.workers.local import LocalWorker
from bridge.settings.lanes import LocalSettings
from tests.support.bridge import eventually
from tests.support.lanes import task
from tests.support.mock_api import Hang, UsageLimit


async def cancel(work):
    for each in work:
        each.cancel()
    await asyncio.wait(work)


async def test_chat_passes_a_full_background_queue(start_lanes, model):
    lanes = await start_lanes("local")
    model.script(*[Hang()] * 3)
    chore = replace(task(), background=True)
    chores = [asyncio.create_task(lanes.complete(chore)) for _ in range(3 + MAX_WAITING)]
    await eventually(lambda: len(model.requests) == 3)
    assert (lanes.status()[0]["running"], lanes.status()[0]["waiting"]) == (3, MAX_WAITING)
    with pytest.raises(UnavailableError, match="順番待ち"):
        await lanes.complete(chore)
    assert (await lanes.complete(task())).lane == "local"

    await cancel(chores)
    assert (lanes.status()[0]["running"], lanes.status()[0]["waiting"]) == (0, 0)
    assert (await lanes.complete(chore)).lane == "local"


async def test_queued_tasks_pass_over_a_model_that_failed_meanwhile(start_lanes, model):
    lanes = await start_lanes("gemini", "local", gemini={"concurrency": 1})
    model.script(UsageLimit())
    results = await asyncio.gather(*(lanes.complete(task()) for _ in range(5)))
    assert {result.lane for result in results} == {"local"}
    assert [request.api for request in model.requests].count("gemini") == 1


async def test_workers_of_one_lane_share_its_work_and_rest_separately(start_lanes, model):
    settings = LocalSettings(base_url=f"{model.url}/v1", concurrency=1)
    pair = [LocalWorker(settings, "mock", Phrases("ja")) for _ in range(2)]
    lanes = await start_lanes("local", workers={"local": pair})
    model.script(Hang())
    stuck = asyncio.create_task(lanes.complete(task()))
    await eventually(lambda: model.requests)
    assert (await lanes.complete(task())).text
    await cancel([stuck])

    model.script(UsageLimit())
    assert (await lanes.complete(task())).text
    assert [each["state"] for each in lanes.status()[0]["models"]] == ["resting", "ready"]
