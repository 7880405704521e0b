"""Hosts, their sudo rules, and the history of plans."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bridge.common.clock import Clock
    from bridge.ops.plans.store import PlanStore

from bridge.common.files import expand_home
from bridge.common.phrases import command_text, owner_phrases, phrased, tell

app = typer.Typer()
host = typer.Typer(help="Add, list, check and remove servers.", no_args_is_help=True)
app.add_typer(host, name="host")


class AccessLevel(StrEnum):
    maintain = "maintain"
    repair = "repair"


@host.command()
def add(
    name: Annotated[str, typer.Argument(help="What you will call it.")],
    ssh: Annotated[str, typer.Argument(help="user@host:port, or a name from your SSH config.")],
    description: Annotated[str, typer.Option(help="What it is for.")] = "",
    alias: Annotated[list[str] | None, typer.Option(help="Another name. Repeatable.")] = None,
    identity_file: Annotated[Path | None, typer.Option(help="The private key to use.")] = None,
    known_hosts: Annotated[Path | None, typer.Option(help="Where its host key is kept.")] = None,
    fingerprint: Annotated[str, typer.Option(help="Trust this SHA256:… without asking.")] = "",
    access: Annotated[
        AccessLevel | None, typer.Option(case_sensitive=False, help="How much she may see and do.")
    ] = None,
) -> None:
    """Add a server, and check that it can be used."""
    import asyncio

    from bridge.ops.setup.enrolment import add_host, set_access
    from bridge.settings.home import load_settings

    def confirm_key(machine: str, offered: str) -> bool:
        tell("host.key", machine=machine, key=offered)
        if fingerprint:
            return offered == fingerprint.strip()
        tell("host.real_keys")
        return typer.confirm(command_text("host.same_key"))

    given = {
        "description": description,
        "aliases": alias,
        "identity_file": identity_file and str(expand_home(identity_file).absolute()),
        "known_hosts": known_hosts and str(expand_home(known_hosts).absolute()),
    }
    keys = {"ssh": ssh} | {key: value for key, value in given.items() if value}
    before = load_settings()
    name = asyncio.run(add_host(before, name, keys, confirm_key))
    # With no terminal to ask in, a new host gets the default.
    asks = access is None and name not in before.hosts and sys.stdin.isatty()
    if asks or access is AccessLevel.repair:
        tell("host.terms")
    if asks and typer.confirm(command_text("host.ask_repair", name=name)):
        access = AccessLevel.repair
    if access:
        set_access(load_settings(), name, access.value)
    tell("host.saved", name=name)
    _show_findings(name)


@host.command("access")
def change_access(
    name: str, access: Annotated[AccessLevel, typer.Argument(case_sensitive=False)]
) -> None:
    """Set how much she may see and do on a server."""
    from bridge.ops.setup.enrolment import set_access
    from bridge.settings.home import load_settings

    name = set_access(load_settings(), name, access.value)
    if access is AccessLevel.repair:
        tell("host.terms")
    else:
        tell("host.lowered", name=name)
    tell("host.access", name=name, access=access)
    _show_findings(name)


@host.command()
def remove(name: str) -> None:
    """Take a server out of the config. Its plans stay in the history."""
    from bridge.ops.setup.enrolment import remove_host
    from bridge.settings.home import load_settings

    tell("host.removed", name=remove_host(load_settings(), name))


@host.command("list")
def list_hosts() -> None:
    """List the servers."""
    from bridge.settings.home import load_settings

    for name, each in load_settings().hosts.items():
        where = each.ssh or f"({owner_phrases()('ops.host.this')})"
        print(f"{name:<16} {where:<32} {each.access:<9} {each.description}".rstrip())


@host.command()
def check(name: str) -> None:
    """Check a server's connection, journal access and sudo rules."""
    if not _show_findings(name):
        raise typer.Exit(1)


@app.command()
def sudoers(name: Annotated[str, typer.Argument(help="The host.")]) -> None:
    """Print the sudoers lines that a server's actions and probes need."""
    import asyncio

    from bridge.ops.setup.checkup import find_host, open_checker
    from bridge.settings.home import load_settings

    async def lines() -> list[str]:
        settings = load_settings()
        async with open_checker(settings, find_host(settings, name)) as checker:
            return await checker.sudoers()

    print("\n".join(asyncio.run(lines()) or ["# Nothing on this host goes through sudo."]))


@app.command()
def plans(
    plan: Annotated[str, typer.Argument(help="One plan's id, for its output and trail.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many to list.")] = 20,
) -> None:
    """List plans and their history."""
    from contextlib import closing

    from bridge.common.clock import Clock
    from bridge.common.errors import NotFoundError
    from bridge.common.text import fold
    from bridge.ops.plans.store import PlanStore
    from bridge.settings.home import load_settings
    from bridge.storage.database import FILE_NAME, Database

    settings = load_settings()
    clock = Clock(settings.timezone)
    with closing(Database(settings.home / FILE_NAME)) as db:
        store = PlanStore(db, clock)
        if not plan:
            _list_plans(store, clock, limit)
            return
        if not (found := store.get(fold(plan))):
            raise phrased(NotFoundError, "plan.absent", id=plan)
        status = "" if found.exit_status is None else f" (exit status {found.exit_status})"
        print(f"{found.id}  {found.host} / {found.action}: {found.state}{status}")
        print(f"Command: {found.command}\nReason:  {found.reason}\n")
        for event in store.trail(found.id):
            when = f"{clock.local(event.at):%Y-%m-%d %H:%M:%S}"
            print(f"{when}  {event.event:<17}{event.detail}".rstrip())
        if found.output:
            print(f"\n{found.output}")


def _list_plans(store: "PlanStore", clock: "Clock", limit: int) -> None:
    history = store.history(limit)
    for plan in reversed(history):
        when = f"{clock.local(plan.created_at):%Y-%m-%d %H:%M}"
        first, more, _ = plan.command.partition("\n")
        command = f"{first} …" if more else first
        print(f"{plan.id}  {when}  {plan.state:<11} {plan.host} / {plan.action}: {command}")
    if not history:
        print(command_text("plans.none"))


def _show_findings(name: str) -> bool:
    import asyncio

    from bridge.ops.setup.checkup import check_host
    from bridge.settings.home import load_settings

    findings = asyncio.run(check_host(load_settings(), name))
    for finding in findings:
        print(f"{'ok ' if finding.ok else 'FIX'} {finding.subject}: {finding.detail}")
        for line in finding.fix.splitlines():
            print(f"    {line}")
    return all(finding.ok for finding in findings)
