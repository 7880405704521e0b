"""Whether what a probe or a web server answered is a fault."""

import asyncio
from collections.abc import Callable

import httpx

from bridge.ops.prober import Reading
from bridge.proactive.problems import one_line
from bridge.proactive.streaks import WHOLE, Fault, Faults
from bridge.prompts import Phrases
from bridge.settings.proactive import CheckSettings

# An open problem ends only this far inside its limit, as a share of the limit.
MARGIN = 0.03
URL_SECONDS = 15
MAX_PAGE_BYTES = 1024**2
MAX_DETAIL_CHARS = 300

# The probes whose parts are each a reading of the same kind as the whole.
_BY_PART = ("disk", "certificate", "certificates")


def judge_probe(
    reading: Reading, check: CheckSettings, name: Callable[[str], str], say: Phrases
) -> Faults:
    def broken(why: str) -> Faults:
        return {WHOLE: Fault(name(WHOLE), one_line(why, MAX_DETAIL_CHARS))}

    if not reading.ok:
        return broken(reading.text[-MAX_DETAIL_CHARS:] or f"exit {reading.exit_status}")
    if check.contains not in reading.text:
        return broken(say("proactive.check.lacks", text=check.contains))
    if check.above is None and check.below is None:
        return {}
    if reading.value is None:
        return broken(say("proactive.check.no_number"))
    values = reading.parts if reading.probe in _BY_PART else {WHOLE: reading.value}
    faults = {}
    for subject, value in values.items():
        for side, limit, sign in (("above", check.above, 1), ("below", check.below, -1)):
            if limit is not None and (excess := (value - limit) * sign) > -_margin(limit, value):
                detail = say(f"proactive.check.{side}", value=value, limit=limit)
                faults[subject] = Fault(name(subject), detail, borderline=excess <= 0)
    return faults


def _margin(limit: float, value: float) -> float:
    """None for a small count, which is well again as soon as it is back at its limit."""
    margin = abs(limit) * MARGIN
    return 0 if margin < 1 and value % 1 == 0 else margin


async def judge_url(http: httpx.AsyncClient, check: CheckSettings, say: Phrases) -> str:
    """What is wrong, or "". The address is never quoted, since it may hold a secret."""
    page = bytearray()
    try:
        async with (
            asyncio.timeout(URL_SECONDS),
            http.stream("GET", str(check.url), timeout=None) as response,
        ):
            status = response.status_code
            if status != check.status if check.status else status >= 400:
                return f"HTTP {status}"
            if not check.contains:
                return ""
            async for chunk in response.aiter_bytes():
                page += chunk
                if len(page) > MAX_PAGE_BYTES:
                    break
    except TimeoutError:
        return say("proactive.check.silent", seconds=URL_SECONDS)
    except httpx.HTTPError as error:
        return one_line(f"{type(error).__name__} {error}", MAX_DETAIL_CHARS)
    found = check.contains in page.decode(response.encoding or "utf-8", errors="replace")
    return "" if found else say("proactive.check.lacks", text=check.contains)
