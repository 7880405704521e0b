"""Hosts, and what may be looked at and done on them."""

import re
import sys
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from bridge.common.errors import InvalidValueError
from bridge.common.phrases import phrased
from bridge.common.text import fold, half_width
from bridge.settings.section import Section, UserPath

EVERY_HOST = "all"
BuiltInAction = Literal[
    "apt.update",
    "apt.upgrade",
    "apt.repair",
    "apt.autoremove",
    "apt.clean",
    "service.restart",
    "service.start",
    "service.stop",
    "service.reload",
    "service.enable",
    "service.disable",
    "container.restart",
    "container.start",
    "container.stop",
    "containers.prune",
    "compose.up",
    "compose.update",
    "journal.vacuum",
    "zfs.scrub",
    "reboot",
    "file.edit",
    "shell",
]
Access = Literal["maintain", "repair"]
SSH_TARGET = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@-]*)@)?"
    r"(?:\[(?P<ipv6>[\w:.%]+)\]|(?P<host>\w[\w.-]*))(?::(?P<port>[1-9]\d{0,4}))?",
    re.ASCII,
)


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,62}", name):
        raise phrased(InvalidValueError, "value.name")
    return name


def _host_path(path: str) -> str:
    if not path.startswith(("/", "~/")):
        raise phrased(InvalidValueError, "value.host_path")
    return path


Name = Annotated[str, AfterValidator(_plain_name)]
Word = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$")]


class HostSettings(Section):
    ssh: str | None = None
    """`user@host:port` or a name from your SSH config; without it, the host is this machine."""
    description: str = ""
    """What the host is for, as told to the models."""
    aliases: list[Word] = Field(default=[])
    """Other names by which you call it."""
    identity_file: UserPath | None = None
    """A private key to log in with, in place of those in your SSH config."""
    known_hosts: UserPath | None = None
    """The file that holds the host's key, by default the one that your SSH config names."""
    access: Access = "maintain"
    """With `repair`, system files are read as root, and plans may edit files and run scripts."""
    sudo: bool = True
    """Whether commands that need root go through `sudo -n`, which a root login does not need."""
    actions: list[BuiltInAction] | None = None
    """The built-in actions that may be proposed here, by default all."""
    units: list[Word] | None = None
    """The only units that the `service.*` actions may be given, by default any."""
    docker: list[Word] = Field(default=["docker"], min_length=1)
    """The container command, such as `["podman"]` or `["sudo", "-n", "docker"]`."""
    paths: list[Annotated[Word, AfterValidator(_host_path)]] = Field(default=[])
    """The folders and files that the `files.*` probes may see, at any access."""
    backup: Word | None = None
    """The backup's systemd service, or the file or folder that it writes."""
    certificates: list[Word] = Field(default=[])
    """The certificates to check, each as `name:port` or as the path of a PEM file."""

    @field_validator("ssh")
    @classmethod
    def _check_ssh(cls, ssh: str | None) -> str | None:
        if ssh is None:
            return None
        target = SSH_TARGET.fullmatch(ssh := half_width(ssh))
        if not target or int(target["port"] or 0) > 65535:
            raise phrased(InvalidValueError, "value.ssh")
        return ssh


class OwnCommand(Section):
    description: str = ""
    """What it does, as told to the investigator."""
    argv: list[str] = Field(min_length=1)
    """The program and its arguments, in which `{name}` stands for one of `args`."""
    hosts: list[str] | None = None
    """The hosts that have it, by default all."""
    args: dict[Name, Literal["name", "unit", "number"] | list[Word]] = Field(default={})
    """Each argument's type, or the list of values that it may take."""
    timeout_seconds: float | None = Field(default=None, gt=0, le=7 * 86400)
    """When a probe is stopped, or an action is reported as still running."""

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        if not self.argv[0] or "{" in self.argv[0] or any("\0" in word for word in self.argv):
            raise phrased(InvalidValueError, "value.argv")
        for name in self.args:
            if not any(f"{{{name}}}" in word for word in self.argv):
                raise phrased(InvalidValueError, "value.unused_argument", name=name)
        return self


class OpsSettings(Section):
    probe_seconds: float = Field(default=15, gt=0, le=3600)
    """The time limit of one probe, connecting included."""
    investigation_seconds: float = Field(default=300, gt=0)
    """The time limit of one investigation."""
    investigation_steps: int = Field(default=30, ge=1, le=200)
    """The most tool calls in one investigation."""
    investigation_rounds: int = Field(default=3, ge=1, le=3)
    """The most investigations for one request, counting those that follow a failed plan."""
    probe_output_days: float = Field(default=14, ge=0, le=3650)
    """How long the output of an investigation's probes is kept for later questions."""
    return_seconds: float = Field(default=900, gt=0)
    """How long to wait for a host that is rebooting, or that vanished during an action."""


class ServerKeys(Section):
    hosts: dict[Name, HostSettings] = Field(default={}, validate_default=True)
    """The servers, by name; `local` is this machine, except on Windows."""
    probes: dict[Name, OwnCommand] = Field(default={})
    """Your own read-only commands, which run without approval."""
    actions: dict[Name, OwnCommand] = Field(default={})
    """Your own commands that change something, which run only when approved."""
    ops: OpsSettings = OpsSettings()

    @field_validator("hosts")
    @classmethod
    def _check_unique_names(cls, hosts: dict[str, HostSettings]) -> dict[str, HostSettings]:
        owners = {EVERY_HOST: "every host"}
        for name, host in hosts.items():
            if sys.platform == "win32" and not host.ssh:
                raise phrased(InvalidValueError, "value.windows_host", name=name)
            for each in map(fold, [name, *host.aliases]):
                if owners.setdefault(each, name) != name:
                    raise phrased(
                        InvalidValueError,
                        "value.shared_host_name",
                        name=each,
                        one=owners[each],
                        other=name,
                    )
        if sys.platform == "win32" or "local" in owners:
            return hosts
        return hosts | {"local": HostSettings()}

    @model_validator(mode="after")
    def _check_command_hosts(self) -> Self:
        known = {fold(it) for name, host in self.hosts.items() for it in [name, *host.aliases]}
        for table, commands in {"probes": self.probes, "actions": self.actions}.items():
            for name, command in commands.items():
                if missing := [host for host in command.hosts or () if fold(host) not in known]:
                    raise phrased(
                        InvalidValueError,
                        "value.no_host",
                        key=f"{table}.{name}.hosts",
                        host=missing[0],
                    )
        return self
