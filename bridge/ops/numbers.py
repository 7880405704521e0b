"""The numbers in a probe's output: the one that matters most, and its parts by name."""

import re

from bridge.ops.recipe import Numbers


def _named(pattern: str, output: str) -> dict[str, float]:
    return {it["name"]: float(it["value"]) for it in re.finditer(pattern, output, re.MULTILINE)}


def _leading(unit: str, output: str) -> Numbers:
    found = re.search(rf"^(-?\d+(?:\.\d+)?){unit}", output, re.MULTILINE)
    return (float(found[1]) if found else None), {}


def disk_percent(output: str) -> Numbers:
    mounts = _named(r"^(?P<value>\d+)% \S+ \S+ (?P<name>.+)$", output)
    return max(mounts.values(), default=None), mounts


def memory_percent(output: str) -> Numbers:
    return _leading("% in use", output)


def backup_hours(output: str) -> Numbers:
    return _leading(" hours since", output)


def load_per_core(output: str) -> Numbers:
    """The five-minute average, so that 1 means busy on any machine."""
    number = r"(\d+\.\d+),?\s+"
    found = re.search(rf"load averages?: {number * 3}cores: ([1-9]\d*)", output)
    if not found:
        return None, {}
    parts = dict(zip(("1m", "5m", "15m", "cores"), map(float, found.groups()), strict=True))
    return round(parts["5m"] / parts["cores"], 2), parts


def failed_units(output: str) -> Numbers:
    units = re.findall(r"^[●* ]*(\S+) +\S+ +failed ", output, re.MULTILINE)
    if not units and "loaded units listed" not in output:
        return None, {}
    return len(units), dict.fromkeys(units, 1)


def reboot_needed(output: str) -> Numbers:
    found = re.search("reboot needed: (yes|no)", output)
    return (float(found[1] == "yes") if found else None), {}


def certificate_days(output: str) -> Numbers:
    certificates = _named(r"^(?P<name>.+): (?P<value>-?\d+) days left", output)
    return min(certificates.values(), default=None), certificates
