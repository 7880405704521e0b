"""Checks that a host can be used, for `host add` and `doctor`. It runs no action."""

import re
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.capabilities import discover
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import CommandResult, ShellPool, sh
from bridge.ops.hosts.sudo import Sudo, SudoCommand, sudo_commands
from bridge.ops.plans.actions import action_commands
from bridge.ops.probes.catalogue import probes_of
from bridge.settings import Settings

# A host that was set up with 0.1.0's lines allows these, and is not at fault for lacking the rest.
_BASIC_ACTIONS = (
    *("apt.update", "apt.upgrade", "service.restart"),
    *("container.restart", "journal.vacuum", "reboot"),
)


@dataclass(frozen=True, slots=True)
class HostFinding:
    part: str
    """`connection`, `access`, `journal` or `sudo`. The other texts are in the owner's language."""
    subject: str
    ok: bool
    detail: str
    fix: str


class HostChecker:
    """Each method raises UnavailableError if the host cannot be reached."""

    def __init__(self, host: Host, shells: ShellPool, seconds: float, phrases: Phrases) -> None:
        self._say = phrases
        self._host = host
        self._shells = shells
        self._seconds = seconds

    async def login(self) -> tuple[str, bool]:
        """The user's name, and whether that is root."""
        name = (await self._output(["id", "-un"])).strip()
        return name, (await self._output(["id", "-u"])).strip() == "0"

    async def findings(self) -> list[HostFinding]:
        user, root = await self.login()
        sudo, commands = await self._sudo_commands()
        return [
            self._finding("connection", "logged_in", user=user),
            self._finding("access", self._host.settings.access),
            await self._journal(user),
            await self._sudo(sudo, commands, root),
        ]

    async def sudoers(self) -> list[str]:
        sudo, commands = await self._sudo_commands()
        return [sudo.full_line] if self._needs_full_sudo else sudo.lines(commands)

    @property
    def _needs_full_sudo(self) -> bool:
        return self._host.repairable and self._host.settings.sudo

    async def _journal(self, user: str) -> HostFinding:
        result = await self._run(["journalctl", "--system", "--quiet", "--lines=0"])
        if result.status in (0, 127):
            return self._finding("journal", "journal_none" if result.status else "journal_read")
        return self._finding("journal", "journal_denied", ok=False, user=shlex.quote(user))

    async def _sudo(self, sudo: Sudo, commands: list[SudoCommand], root: bool) -> HostFinding:
        host = self._host
        if not commands and not self._needs_full_sudo:
            return self._finding("sudo", "sudo_unneeded")
        listing = await self._run(["sudo", "-n", "-l"])
        if listing.status == 127:
            key = "sudo_missing_as_root" if root else "sudo_missing"
            return self._finding("sudo", key, ok=False, host=host.name)
        if self._needs_full_sudo:
            if (await self._run(["sudo", "-n", "sh", "-c", ":"])).status == 0:
                return self._finding("sudo", "sudo_full")
            return self._finding("sudo", "sudo_not_full", ok=False, lines=sudo.full_line)
        refused = [] if root else await self._refused(sudo, commands, listing)
        if not refused:
            return self._finding("sudo", "sudo_enough")
        needed = {*(host.settings.actions or _BASIC_ACTIONS), *host.custom_actions}
        is_usable = needed.union(host.custom_probes).isdisjoint(refused)
        fields = {"refused": ", ".join(refused), "lines": "\n".join(sudo.lines(commands))}
        return self._finding("sudo", "sudo_refused", ok=is_usable, **fields)

    def _finding(self, part: str, key: str, *, ok: bool = True, **fields: str) -> HostFinding:
        say = self._say
        detail = say(f"doctor.host.{key}", **fields)
        fix = say.advice(f"doctor.host.fix.{key}", **fields)
        return HostFinding(part, say(f"doctor.host.part.{part}"), ok, detail, fix)

    async def _refused(
        self, sudo: Sudo, commands: list[SudoCommand], listing: CommandResult
    ) -> list[str]:
        """Asks about one example of each command, all in one round trip."""
        examples = [
            each.filled(dict.fromkeys(each.parameters, "1"))
            for command in commands
            for each in sudo.variants(command)[:1]
        ]
        answers = ["no"] * len(examples)
        if listing.status == 0:
            quoted = (
                shlex.join([it.run_as, sudo.paths[it.program], *it.arguments]) for it in examples
            )
            answers = (await self._output(sh("allowed", *quoted))).split()
        refused = (
            example.purpose
            for example, answer in zip(examples, answers, strict=True)
            if answer != "yes"
            or _needs_password(listing.output, example)
            # sudo-rs lists no `Defaults`, so its kept variables cannot be seen.
            or not (sudo.is_sudo_rs or _keeps_variables(listing.output, example))
        )
        return list(dict.fromkeys(refused))

    async def _sudo_commands(self) -> tuple[Sudo, list[SudoCommand]]:
        """Those whose program the host has."""
        host = await discover(self._shells, self._host, self._seconds)
        templates = [*action_commands(host), *probes_of(host).items()]
        commands = [command for pair in templates for command in sudo_commands(*pair)]
        sudo = await Sudo.of_host(self._output, commands)
        return sudo, [command for command in commands if command.program in sudo.paths]

    async def _output(self, argv: Sequence[str]) -> str:
        return (await self._run(argv)).output

    async def _run(self, argv: Sequence[str]) -> CommandResult:
        host = self._host
        result = await self._shells.run(host.name, host.address, argv, self._seconds)
        if result.status is None:
            raise UnavailableError(
                self._say("doctor.host.silent", host=host.name, seconds=self._seconds)
            )
        return result


@asynccontextmanager
async def open_checker(settings: Settings, host: Host) -> AsyncIterator[HostChecker]:
    phrases = Phrases(settings.language)
    async with aclosing(ShellPool(phrases)) as shells:
        yield HostChecker(host, shells, settings.ops.probe_seconds, phrases)


async def check_host(settings: Settings, name: str) -> list[HostFinding]:
    try:
        async with open_checker(settings, find_host(settings, name)) as checker:
            return await checker.findings()
    except UnavailableError as error:
        subject = Phrases(settings.language)("doctor.host.part.connection")
        return [HostFinding("connection", subject, False, str(error), error.advice)]


def find_host(settings: Settings, name: str) -> Host:
    return Hosts(settings).find(name)


def _needs_password(listing: str, command: SudoCommand) -> bool:
    """From the output of `sudo -l`, in which the last rule that matches is the one that counts."""
    first = re.escape(command.arguments[0].partition("{")[0]) if command.arguments else ""
    program = re.escape(command.program.rpartition("/")[2])
    covers = re.compile(rf"[):,] ALL(?:,|$)|/{program}(?:,|$| \*| \^?{first})")
    rules = [line for line in listing.splitlines() if line.lstrip().startswith("(")]
    matching = [rule for rule in rules if covers.search(rule)]
    return bool(matching) and "NOPASSWD:" not in matching[-1] and "!authenticate" not in listing


def _keeps_variables(listing: str, command: SudoCommand) -> bool:
    may_set_any = re.search(r"NOPASSWD: ALL$|\bSETENV:", listing, re.MULTILINE)
    return bool(may_set_any) or all(name in listing for name in command.variables)
