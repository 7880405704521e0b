"""What reverses a plan: the commands of a rollback, and the steps of an undo. It does no I/O."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bridge.ops.plans.plan import ABSENT, Edit, Plan, Step

_OPPOSITES = {
    "service.start": "service.stop",
    "service.enable": "service.disable",
    "container.start": "container.stop",
}
_OPPOSITES |= {stop: start for start, stop in _OPPOSITES.items()}
_STOPS = ("service.stop", "service.disable", "container.stop")
_RELOADS = ("service.restart", "service.reload", "container.restart", "compose.up")
# The commands in a script that only make a program read its files again.
_RELOAD_IN_SCRIPT = re.compile(
    r"(?:^|[;&]) *(?:sudo )?((?:systemctl (?:restart|reload|reload-or-restart|try-restart)"
    r"|(?:docker|podman) restart)(?: [\w@.:-]+)+|service [\w@.-]+ (?:restart|reload)"
    r"|(?:nft (?:flush|delete) (?:chain|table)(?: [\w.-]+)+ && )?nft -f /[\w./-]+"
    r"|ip6?tables-restore (?:< ?)?/[\w./-]+|netfilter-persistent reload"
    r"|nginx -s reload|sysctl --system|ufw reload|netplan apply) *(?=$|[;&|])",
    re.MULTILINE,
)
# The services that can lock the owner out. A script or a reboot may have loaded their files.
_LOGIN_SERVICES = {
    "/etc/ssh/sshd_config": "systemctl restart ssh || systemctl restart sshd",
    "/etc/nftables": "systemctl try-restart nftables",
    "/etc/ufw/": "ufw reload",
}


def recovery_commands(plan: Plan, started: int) -> list[str]:
    """What brings services back on the old files, once this many steps have been started."""
    commands: list[str] = []
    paths: list[str] = []
    for index, step in enumerate(plan.steps[:started]):
        if step.edit:
            paths.append(step.edit.path)
        elif step.action in _STOPS:
            commands += [
                command
                for later in plan.steps[index + 1 :]
                if later.args == step.args and later.action not in _STOPS
                for command in _restart_commands(later)
            ]
        elif paths:
            commands += _restart_commands(step)
            if step.is_script or step.action == "reboot":
                commands += [
                    command
                    for prefix, command in _LOGIN_SERVICES.items()
                    if any(path.startswith(prefix) for path in paths)
                ]
    return list(dict.fromkeys(commands))


def _restart_commands(step: Step) -> Iterator[str]:
    if step.is_script:
        yield from _RELOAD_IN_SCRIPT.findall(step.command)
    elif step.action in ("service.restart", "service.start", "service.enable", "service.reload"):
        verb = "reload-or-restart" if step.action == "service.reload" else "restart"
        yield from (shlex.join(["systemctl", verb, unit]) for unit in step.args.values())
    elif step.action in ("container.restart", "container.start"):
        yield shlex.join([*step.argv[:-2], "restart", step.argv[-1]])
    elif step.action == "compose.up":
        yield shlex.join(step.argv)
    elif step.action == "compose.update":
        yield step.argv[-1].rpartition(" && ")[2]


@dataclass(slots=True)
class Reversal:
    """In the order in which they run. A call is an action's name and its arguments."""

    stops: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    starts: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    irreversible: list[Step] = field(default_factory=list)


def reversal_of(plan: Plan) -> Reversal:
    reversal = Reversal()
    ran = [step for step in plan.steps if step.state == "done"]
    for number, step in enumerate(ran, 1):
        args = dict(step.args)
        if step.edit:
            reversal.edits.insert(0, _reverse_edit(step.edit, f"saved:{plan.id}:{number}"))
        elif _is_stopped_and_started(step, ran):
            if step.action not in _STOPS and plan.edits:
                reversal.starts.append((f"{step.action.partition('.')[0]}.restart", args))
        elif opposite := _OPPOSITES.get(step.action):
            (reversal.stops if opposite in _STOPS else reversal.starts).append((opposite, args))
        elif step.action in _RELOADS and reversal.edits:
            reversal.starts.append((step.action, args))
        else:
            reversal.irreversible.append(step)
            if step.action == "compose.update" and reversal.edits:
                reversal.starts.append(("compose.up", args))
            elif reversal.edits and (reloads := " && ".join(_restart_commands(step))):
                reversal.starts.append(("shell", {"script": reloads}))
    return reversal


def _is_stopped_and_started(step: Step, steps: Sequence[Step]) -> bool:
    actions = [it.action for it in steps if it.args == step.args and it.action in _OPPOSITES]
    return step.action in _OPPOSITES and actions[0] in _STOPS and actions[-1] not in _STOPS


def _reverse_edit(edit: Edit, saved: str) -> Edit:
    pieces = [] if edit.before == ABSENT else [saved]
    swapped = replace(edit, before=edit.after, after=edit.before, pieces=pieces, tests=())
    return replace(swapped, diff=edit.reverse_diff, reverse_diff=edit.diff)
