"""Reads what is wrong from the output of each built-in probe. No I/O.

Each function gives its causes by subject, or None if the output says nothing either way.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bridge.common.phrases import Phrases
from bridge.ops.probes.prober import Reading

LOOP_RESTARTS = 3
CERTIFICATE_DAYS = 14
# The rate of filling is taken over each of these, to see both a runaway log and a nightly backup.
RATE_HOURS = (6, 24, 72)
MIN_RATE_HOURS = 5

_KILOBYTES = {"": 1, "K": 1, "M": 1024, "G": 1024**2, "T": 1024**3}
# A clean exit, SIGINT and SIGTERM. 137 is also what `docker stop` leaves when it loses patience.
_ASKED_TO_STOP = ("0", "130", "143", "137")


class Cause(NamedTuple):
    detail: str = ""
    borderline: bool = False
    log: str = ""


UNKNOWN = Cause(borderline=True)
"""It neither starts a problem nor ends one."""

Causes = dict[str, Cause]


def containers(reading: Reading, say: Phrases) -> Causes | None:
    if not reading.ok:
        return None
    details = dict(re.findall(r"^== (\S+)\n((?:(?!==).*\n?)*)", reading.text + "\n", re.MULTILINE))
    causes = {
        name: _container(status, details.get(name, ""), say)
        for name, status in container_statuses(reading).items()
    }
    return {name: cause for name, cause in causes.items() if cause}


def container_statuses(reading: Reading) -> dict[str, str]:
    return dict(re.findall(r"^== (\S+)\t(.*)", reading.text, re.MULTILINE))


def _container(status: str, details: str, say: Phrases) -> Cause | None:
    state = dict(re.findall(r'^ *"(\w+)": "?(.*?)"?,?$', details, re.MULTILINE))
    restarts, error = int(state.get("RestartCount", 0)), state.get("Error", "")
    out_of_memory = state.get("OOMKilled") == "true"
    if exited := re.match(r"Exited \((-?\d+)\)", status):
        if re.search("(week|month|year)s? ago", status):
            return None if exited[1] in _ASKED_TO_STOP else UNKNOWN
        # `Name` is a policy that restarts it after any crash, so somebody stopped it.
        on_purpose = "Name" in state or (exited[1] in _ASKED_TO_STOP and not out_of_memory)
        if on_purpose and not error:
            return None
    elif not re.search(r"^(?:Restarting|Dead)|unhealthy", status) and restarts < LOOP_RESTARTS:
        return None
    log = re.findall(r"^\| (.*)", details, re.MULTILINE)
    words = [
        status,
        say("proactive.cause.out_of_memory") if out_of_memory else "",
        say("proactive.cause.restarts", count=restarts) if restarts else "",
        error or (log[-1].partition(" ")[2] if log else ""),
    ]
    return Cause(" / ".join(filter(None, words)), log="\n".join(log))


def units(failed: Reading, states: Reading | None, say: Phrases) -> Causes | None:
    if failed.value is None:
        return None
    causes = dict.fromkeys(failed.parts, Cause("failed"))
    for block in states.text.split("\n\n") if states else ():
        unit = dict(re.findall(r"^(\w+)=(.*)", block, re.MULTILINE))
        if not (name := unit.get("Id")):
            continue
        state, result = unit.get("SubState", ""), unit.get("Result", "success")
        if state in ("failed", "auto-restart") and result != "success":
            kind = "timer" if ".timer" in unit.get("TriggeredBy", "") else "unit"
            status = unit.get("ExecMainStatus", "")
            detail = say(f"proactive.cause.{kind}", state=state, result=result, status=status)
            causes[name] = Cause(detail)
        else:  # A job that is running again has not succeeded yet.
            causes.setdefault(name, UNKNOWN)
    return causes


def mounts(reading: Reading, say: Phrases) -> Causes | None:
    """One that hangs is the disk check's to report."""
    if reading.value is None:
        return None
    found = re.findall(r"^(stale|missing): (.+?)(?: is in /etc/fstab .*)?$", reading.text, re.M)
    return {mount: Cause(say(f"proactive.cause.{kind}")) for kind, mount in found}


def pools(reading: Reading, say: Phrases) -> Causes | None:
    if not reading.ok:
        return None
    states = dict(re.findall(r"^pool (\S+): (\w+),", reading.text, re.MULTILINE))
    return {
        pool: Cause(say("proactive.cause.data_errors") if state == "ONLINE" else state)
        for pool, state in states.items()
        if reading.parts.get(pool)
    }


def arrays(reading: Reading, say: Phrases) -> Causes | None:
    """Thin pools are the disk check's to report."""
    if not reading.ok:
        return None
    states = re.findall(r"^(md\w+|btrfs .+ device \d+) ?: (.*(?:\n .*)*)", reading.text, re.M)
    return {name: Cause(state) for name, state in states if reading.parts.get(name)}


def disks(reading: Reading, say: Phrases) -> Causes | None:
    if reading.value is None:
        return None
    verdicts = re.findall(r"^(/dev/\S+): ((?!ok).*)", reading.text, re.MULTILINE)
    return {disk: Cause(text) if disk in reading.parts else UNKNOWN for disk, text in verdicts}


def certificates(reading: Reading, say: Phrases) -> Causes | None:
    if reading.exit_status not in (0, 1):
        return None
    causes = dict.fromkeys(re.findall(r"^(.+): no certificate", reading.text, re.M), UNKNOWN)
    for target, days in reading.parts.items():
        if days < CERTIFICATE_DAYS:
            phrase = "expired" if days < 0 else "expires"
            causes[target] = Cause(say(f"proactive.cause.{phrase}", days=days))
    return causes


def oom_kills(reading: Reading, say: Phrases) -> Causes | None:
    if reading.value is None:
        return None
    kills = re.findall(r"^(.*Killed process (\d+) \((.*?)\).*)", reading.text, re.MULTILINE)
    return {f"{program} ({pid})": Cause(line) for line, pid, program in kills}


def security_updates(reading: Reading) -> list[str]:
    return re.findall(r"^(\S+) .* security$", reading.text, re.MULTILINE)


def free_space(reading: Reading) -> dict[str, float]:
    rows = re.findall(r"^\d+% \S+ ([\d.]+)([KMGT]?) (.+)$", reading.text, re.MULTILINE)
    return {mount: float(number) * _KILOBYTES[unit] for number, unit, mount in rows}


def days_until_full(samples: Sequence[tuple[float, float]]) -> float:
    """From times and free space, oldest first.

    The rate is that of the slowest third of a period, so one large copy is not taken for a trend.
    """
    (now, free), fastest = samples[-1], 0.0
    for hours in RATE_HOURS:
        recent = [sample for sample in samples if now - sample[0] <= (hours + 0.5) * 3600]
        if len(recent) > 3 and now - recent[0][0] >= MIN_RATE_HOURS * 3600:
            edges = [recent[(len(recent) - 1) * third // 3] for third in range(4)]
            rates = ((old[1] - new[1]) / (new[0] - old[0]) for old, new in pairwise(edges))
            fastest = max(fastest, min(rates))
    return free / fastest / 86_400 if fastest else math.inf
