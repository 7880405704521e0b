"""Each host: the connection, the journal and the sudo rules."""

import asyncio
from collections.abc import AsyncIterator

from bridge.avatar.service import installed_unit
from bridge.doctor.finding import Finding, Level
from bridge.ops.checkup import check_host
from bridge.settings import Settings


async def check_hosts(settings: Settings) -> AsyncIterator[Finding]:
    checked = await asyncio.gather(*(check_host(settings, name) for name in settings.hosts))
    sandboxed = "NoNewPrivileges=yes" in installed_unit("bridge", settings.home)
    for (name, host), findings in zip(settings.hosts.items(), checked, strict=True):
        for each in findings:
            level: Level = "ok" if each.ok else "FAIL" if each.subject == "connection" else "warn"
            yield Finding(level, f"host {name}, {each.subject}", each.detail, each.fix)
        if sandboxed and not host.ssh:
            detail = "rules out sudo, so actions that need root fail on this machine"
            fix = "If you want them, run `avatar-bridge service install --allow-sudo`."
            yield Finding("warn", f"host {name}, the service's sandbox", detail, fix)
