"""`avatar-bridge doctor`: every part is tried for real, whether or not the bridge is running."""

import asyncio
from collections.abc import AsyncIterator, Callable

from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.install.doctor.avatar import check_aituberkit, check_characters
from bridge.install.doctor.finding import Finding, Topic
from bridge.install.doctor.home import check_bridge, check_hosts, check_memory
from bridge.install.doctor.lanes import check_lanes
from bridge.install.doctor.tools import check_tools
from bridge.settings import Settings

Check = Callable[[Settings], AsyncIterator[Finding]]

BRIDGE_CHECKS: dict[str, Check] = {
    "lanes": check_lanes,
    "index": check_memory,
    "hosts": check_hosts,
    "tool_servers": check_tools,
    "characters": check_characters,
}
"""Skipped when the bridge runs on another machine."""


async def run_checks(settings: Settings) -> AsyncIterator[Finding]:
    """The checks run side by side, and their findings come in a fixed order."""
    here = {} if settings.avatar.bridge_url else BRIDGE_CHECKS
    checks = {"bridge": check_bridge, **here, "aituberkit": check_aituberkit}
    running = [asyncio.create_task(_run(name, check, settings)) for name, check in checks.items()]
    for task in running:
        for finding in await task:
            yield finding


async def _run(name: str, check: Check, settings: Settings) -> list[Finding]:
    findings = []
    try:
        async for finding in check(settings):
            findings.append(finding)
    except (BridgeError, OSError) as error:
        say = Phrases(settings.language)
        cause, _, fix = say.explain(error).partition("\n")
        findings.append(
            Topic(settings, name).worded("FAIL", say("doctor.stopped", cause=cause), fix)
        )
    return findings
