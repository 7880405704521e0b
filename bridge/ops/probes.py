"""What can be looked at on a host. Each has its description under `ops.probe` in the phrases."""

from bridge.ops import numbers
from bridge.ops.hosts import Host
from bridge.ops.recipe import NAME, NUMBER, PATH, UNIT, Kind, Recipe, first_number, one_of
from bridge.ops.shell import sh

_BACKUP = Kind("a systemd service or a full path", f"{UNIT.pattern}|{PATH.pattern}")
_PRIORITY = one_of("err", "warning", "info")
_CONTAINER_COLUMNS = "{{.Names}}\t{{.Status}}\t{{.Image}}"


def probes_of(host: Host) -> dict[str, Recipe]:
    settings = host.settings
    systemctl = ["systemctl", "--no-pager", "--full"]
    probes = {
        "alive": Recipe(["uname", "-nsr"]),
        "disk": Recipe(sh("disk"), numbers=numbers.disk_percent),
        "disk.largest": Recipe(sh("largest", "{path}"), {"path": PATH.optional("/")}, seconds=60),
        "memory": Recipe(sh("memory"), numbers=numbers.memory_percent),
        "load": Recipe(sh("load"), numbers=numbers.load_per_core),
        "processes": Recipe(sh("processes")),
        "services.failed": Recipe(
            [*systemctl, "--plain", "list-units", "--failed"], numbers=numbers.failed_units
        ),
        "service.status": Recipe([*systemctl, "status", "{unit}"], {"unit": UNIT}),
        "journal": Recipe(
            sh("journal", "{unit}", "{lines}", "{priority}"),
            {
                "unit": UNIT.optional(""),
                "lines": NUMBER.optional(50),
                "priority": _PRIORITY.optional("info"),
            },
        ),
        "updates": Recipe(sh("updates"), seconds=60, numbers=first_number),
        "reboot.needed": Recipe(sh("reboot_needed"), numbers=numbers.reboot_needed),
        "containers": Recipe([*settings.docker, "ps", "--all", "--format", _CONTAINER_COLUMNS]),
        "timers": Recipe([*systemctl, "list-timers", "--all"]),
        "backup": Recipe(
            sh("backup", "{target}"),
            {"target": _BACKUP.optional(settings.backup) if settings.backup else _BACKUP},
            numbers=numbers.backup_hours,
        ),
        # Only the host itself: a name that a model chose would be a way to send data out.
        "certificate": Recipe(
            sh("certificates", "{name}", "localhost:{port}"),
            {"name": NAME.optional(""), "port": NUMBER.optional(443)},
            numbers=numbers.certificate_days,
        ),
    }
    if settings.certificates:
        probes["certificates"] = Recipe(
            sh("certificates", "", *settings.certificates), numbers=numbers.certificate_days
        )
    if paths := settings.paths:
        probes["files.list"] = Recipe(sh("files", "list", "{path}", "1", *paths), {"path": PATH})
        probes["files.read"] = Recipe(
            sh("files", "read", "{path}", "{from_line}", *paths),
            {"path": PATH, "from_line": NUMBER.optional(1)},
        )
    return probes | {name: Recipe.own(command) for name, command in host.own_probes.items()}
