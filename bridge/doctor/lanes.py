"""Asks each model for one word, the way the bridge would."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.coordinator import Coordinator
from bridge.coordinator.task import Task
from bridge.core import open_core
from bridge.doctor.claude import check_login
from bridge.doctor.finding import Finding
from bridge.errors import UnavailableError
from bridge.settings import Settings
from bridge.settings.home import load_settings
from bridge.workers.job import Job, Message
from bridge.workers.lanes import configured_workers

PING = Job("chat", "This is a test of the connection.", [Message("user", "Answer only: OK")])
ADD_A_FALLBACK = (
    "Set api_key under [gemini], or model under [local], and keep that lane in `lanes`."
)


async def check_lanes(settings: Settings) -> AsyncIterator[Finding]:
    lanes = list(configured_workers(settings))
    if "claude" in lanes:
        yield (login := await asyncio.to_thread(check_login))
        if login.level != "ok":
            lanes.remove("claude")
    by_lane = await try_lanes(settings, lanes)
    for findings in by_lane.values():
        for finding in findings:
            yield finding
    working = [
        lane
        for lane, findings in by_lane.items()
        if lane in settings.lanes and any(finding.level == "ok" for finding in findings)
    ]
    if not working:
        yield Finding("FAIL", "fallback", "no lane on this machine answers", ADD_A_FALLBACK)
    elif len(working) == 1:
        detail = f"there is none: while {working[0]} is down or at its limit, nothing answers"
        yield Finding("warn", "fallback", detail, ADD_A_FALLBACK)
    else:
        yield Finding("ok", "fallback", " → ".join(working))


async def try_lanes(settings: Settings, lanes: Sequence[str]) -> dict[str, list[Finding]]:
    # In a home of its own, so that it shares nothing with a running bridge.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = load_settings(Path(scratch)).home
        settings = settings.model_copy(update={"home": home, "language": "en"})
        async with open_core(settings) as core:
            coordinator = Coordinator(core, configured_workers(settings))
            async with coordinator.running():
                tried = await asyncio.gather(*(_try_lane(coordinator, lane) for lane in lanes))
    return dict(zip(lanes, tried, strict=True))


async def _try_lane(coordinator: Coordinator, lane: str) -> list[Finding]:
    models = [seat.model for seat in coordinator.roster.seats("chat", [lane])]
    if not models:
        return [Finding("skip", f"lane {lane}", "not set up")]
    return await asyncio.gather(*(_try_model(coordinator, lane, model) for model in models))


async def _try_model(coordinator: Coordinator, lane: str, model: str) -> Finding:
    try:
        await coordinator.complete(replace(Task.of(PING, lanes=[lane]), models=[model]))
    except UnavailableError as error:
        cause, _, fix = error.advice.removeprefix(f"{lane}/{model}: ").partition("\n")
        return Finding("FAIL", f"lane {lane}/{model}", cause, fix or str(error))
    return Finding("ok", f"lane {lane}/{model}", "answers")
