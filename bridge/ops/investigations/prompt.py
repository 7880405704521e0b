"""What the models are told about the hosts, and which of the owner's words may go with it."""

from collections.abc import Callable, Sequence

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Host
from bridge.ops.plans.actions import actions_of
from bridge.ops.plans.store import LIFETIME_SECONDS
from bridge.ops.probes.catalogue import probes_of
from bridge.ops.templates import CommandTemplate
from bridge.settings.characters import Characters
from bridge.storage.database import Database

RECENT_WORDS = 6


def describe(host: Host, say: Phrases) -> str:
    settings = host.settings
    aliases = f" ({', '.join(settings.aliases)})" if settings.aliases else ""
    about = settings.description or ("" if settings.ssh else say("ops.host.this"))
    return f"- {host.name}{aliases}: {about}".removesuffix(": ")


def abilities(say: Phrases, hosts: Sequence[Host]) -> str:
    """A line for each host. It reads only the config, so that chat's prompt stays cached."""

    def line(host: Host) -> str:
        allowed = host.settings.actions
        kind = "standard" if allowed is None else "limited" if allowed else "none"
        actions = say(f"investigator.abilities.{kind}", names=", ".join(allowed or ()))
        if host.custom_actions:
            actions += say("investigator.abilities.own", names=", ".join(host.custom_actions))
        key = f"investigator.abilities.{host.settings.access}"
        return say(key, host=host.name, actions=actions, command=host.repair_command)

    return "\n".join([say("investigator.abilities.heading"), *map(line, hosts)]) if hosts else ""


def system_prompt(say: Phrases, characters: Characters, hosts: Sequence[Host]) -> str:
    def catalogue(table: str, templates_of: Callable[[Host], dict[str, CommandTemplate]]) -> str:
        having: dict[str, list[str]] = {}
        for host in hosts:
            for name, template in templates_of(host).items():
                built_in = template.description is None
                about = say(f"{table}.{name}") if built_in else template.description
                head = f"{name} {template.signature}".rstrip()
                having.setdefault(f"- {head}: {about}", []).append(host.name)
        return "\n".join(
            line if len(names) == len(hosts) else f"{line} [{', '.join(names)}]"
            for line, names in having.items()
        )

    def with_access(host: Host) -> str:
        parts = [describe(host, say), f"[access: {host.settings.access}]"]
        if host.paths:
            parts.append(f"[files: {', '.join(host.paths)}]")
        if not host.repairable:
            parts.append(say("investigator.more_access", command=host.repair_command))
        return " ".join(parts)

    return say(
        "investigator.system",
        name=characters.active.name,
        personality=characters.active.personality,
        hosts="\n".join(map(with_access, hosts)),
        probes=catalogue("probes.about", probes_of),
        actions=catalogue("ops.action", actions_of),
    )


def owners_recent_words(clock: Clock, db: Database, thread: str) -> list[str]:
    rows = db.read(
        # The plus keeps SQLite on the index by time, or it would walk the whole thread.
        "SELECT text FROM visible_messages WHERE +thread = ? AND role = 'user' AND NOT guest"
        " AND outside_since IS NULL AND created_at > ? ORDER BY created_at DESC, id DESC LIMIT ?",
        thread,
        clock.time() - LIFETIME_SECONDS,
        RECENT_WORDS,
    )
    return [text for (text,) in reversed(rows)]
