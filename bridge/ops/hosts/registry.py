"""The configured hosts. They follow `config.toml`, so a change there needs no restart."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

from bridge.common.errors import ConfigError, NotFoundError
from bridge.common.invocation import localize
from bridge.common.phrases import Phrases
from bridge.common.text import fold
from bridge.settings import Settings
from bridge.settings.home import load_settings
from bridge.settings.servers import EVERY_HOST, SSH_TARGET, HostSettings, OwnCommand

log = logging.getLogger(__name__)

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
SYSTEM_PATHS = ("/etc", "/var/log", "/var/www", "/srv", "/opt", "/usr/local")


@dataclass(frozen=True, slots=True)
class Address:
    """Identifies the machine and the login. Empty for this machine."""

    ssh: str = ""
    identity_file: str = ""
    known_hosts: str = ""


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    settings: HostSettings
    custom_probes: dict[str, OwnCommand]
    custom_actions: dict[str, OwnCommand]
    capabilities: frozenset[str] | None = None
    """The lines that `scripts/capabilities.sh` printed. None until the host has been asked."""

    @classmethod
    def configured(cls, settings: Settings, name: str, host: HostSettings) -> "Host":
        names = {fold(each) for each in [name, *host.aliases]}

        def available(commands: dict[str, OwnCommand]) -> dict[str, OwnCommand]:
            return {
                key: command
                for key, command in commands.items()
                if command.hosts is None or names.intersection(map(fold, command.hosts))
            }

        return cls(name, host, available(settings.probes), available(settings.actions))

    @property
    def address(self) -> Address:
        host = self.settings
        return Address(host.ssh or "", str(host.identity_file or ""), str(host.known_hosts or ""))

    def with_capabilities(self, capabilities: frozenset[str] | None) -> "Host":
        """Also puts the host's home folder in place of `~` in the owner's commands."""
        home = next((it[5:] for it in capabilities or () if it.startswith("home=")), "~")

        def expanded(commands: dict[str, OwnCommand]) -> dict[str, OwnCommand]:
            return {
                name: it.model_copy(update={"argv": [_expand(word, home) for word in it.argv]})
                for name, it in commands.items()
            }

        probes, actions = expanded(self.custom_probes), expanded(self.custom_actions)
        return Host(self.name, self.settings, probes, actions, capabilities)

    def has(self, *any_of: str) -> bool:
        """Whether it is known to have one of these capabilities."""
        return not (self.capabilities or frozenset()).isdisjoint(any_of)

    def may_have(self, *any_of: str) -> bool:
        """As `has`, but also true of a host that has not been asked yet."""
        return self.capabilities is None or self.has(*any_of)

    @property
    def repairable(self) -> bool:
        return self.settings.access == "repair"

    @property
    def repair_command(self) -> str:
        """What the owner runs to give it `repair` access."""
        return localize(f"avatar-bridge host access {self.name} repair")

    @property
    def paths(self) -> list[str]:
        """Where files may be read. With `repair`, compose folders are added on the host."""
        return [*self.settings.paths, *(SYSTEM_PATHS if self.repairable else ())]

    @property
    def sudo(self) -> list[str]:
        """What goes before a command that needs root."""
        return ["sudo", "-n"] if self.settings.sudo else []

    @property
    def has_containers(self) -> bool:
        return self.settings.docker != ["docker"] or self.may_have("docker", "podman")

    @property
    def docker(self) -> list[str]:
        """The container command: the configured one, or else the one that works here."""
        if self.settings.docker != ["docker"]:
            return self.settings.docker
        if self.has("podman") and not self.has("docker"):
            return ["podman"]
        return [*self.sudo, "docker"] if self.has("docker-needs-root") else ["docker"]

    @property
    def compose(self) -> list[str] | None:
        """The compose command, or None if the host has none."""
        if self.may_have("compose-plugin"):
            return [*self.docker, "compose"]
        *prefix, engine = self.docker
        program = "podman-compose" if engine.endswith("podman") else "docker-compose"
        return [*prefix, program] if self.has(program) else None


def _expand(word: str, home: str) -> str:
    return home + word[1:] if word == "~" or word.startswith("~/") else word


class Hosts:
    def __init__(self, settings: Settings, phrases: Phrases | None = None) -> None:
        self._file = settings.home / "config.toml"
        self._say = phrases or Phrases(settings.language)
        self._version = self._file_version()
        self._config_error: ConfigError | None = None
        self._capabilities: dict[tuple[str, str], frozenset[str]] = {}
        self._load(settings)

    def all(self) -> list[Host]:
        self._refresh()
        return self._hosts

    def get(self, name: str) -> Host | None:
        """By name or alias, in any letter case or width."""
        self._refresh()
        return self._by_name.get(fold(name))

    def at(self, name: str, address: Address) -> Host | None:
        """None unless the config still has this exact name at this exact address."""
        host = self.get(name)
        return host if host and (host.name, host.address) == (name, address) else None

    def find(self, name: str) -> Host:
        if host := self.get(name):
            return host
        known = ", ".join(host.name for host in self._hosts)
        raise NotFoundError(self._say("ops.host.unknown", name=name[:64], known=known))

    def select(self, names: str) -> list[Host]:
        """`all`, or one or more names with commas between them."""
        if fold(names) in (EVERY_HOST, "*"):
            return self.all()
        return list({host.name: host for host in map(self.find, re.split("[,、]", names))}.values())

    def named_in(self, text: str) -> list[Host]:
        """Japanese has no spaces, so a name ends wherever Latin letters and digits do."""
        text = fold(text)
        return [
            host
            for host in self.all()
            if any(
                re.search(rf"(?<![a-z0-9_/-]){re.escape(fold(name))}(?![a-z0-9_-])", text)
                for name in (host.name, *host.settings.aliases)
            )
        ]

    def known_as(self, machines: Iterable[str]) -> list[Host]:
        """By the names that other tools use: ours, with or without a domain, or the SSH address."""
        self._refresh()
        # To another tool, `local` and `localhost` are its own machine.
        known = {name: host for name, host in self._by_name.items() if name != "local"}
        for host in self._hosts:
            if target := SSH_TARGET.fullmatch(host.address.ssh):
                known.setdefault(fold(target["ipv6"] or target["host"]), host)
        names = (name for name in map(fold, machines) if name not in _LOOPBACK)
        found = (known.get(name) or known.get(name.partition(".")[0]) for name in names)
        return list({host.name: host for host in found if host}.values())

    def set_capabilities(self, name: str, ssh: str, capabilities: frozenset[str]) -> None:
        if self._capabilities.get((name, ssh)) != capabilities:
            self._capabilities[name, ssh] = capabilities
            self._index()

    def require_current(self) -> None:
        """Raises while the file cannot be read. Until it can, the last good hosts stay in use."""
        self._refresh()
        if self._config_error:
            raise ConfigError(
                self._say("ops.host.bad_config"), self._say.explain(self._config_error)
            )

    def _refresh(self) -> None:
        if (version := self._file_version()) in (self._version, None):
            return  # An editor may remove the file for a moment while it saves.
        self._version, self._config_error = version, None
        try:
            self._load(load_settings(self._file.parent))
        except (ConfigError, OSError) as error:
            log.error("The hosts are left as they were: %s", error)
            self._config_error = ConfigError(str(error))

    def _file_version(self) -> tuple[int, ...] | None:
        try:
            stat = self._file.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_size, stat.st_ino

    def _load(self, settings: Settings) -> None:
        self.limits = settings.ops
        self._configured = [Host.configured(settings, *entry) for entry in settings.hosts.items()]
        self._index()

    def _index(self) -> None:
        self._hosts: list[Host] = [
            host.with_capabilities(self._capabilities.get((host.name, host.address.ssh)))
            for host in self._configured
        ]
        self._by_name = {
            fold(name): host for host in self._hosts for name in [host.name, *host.settings.aliases]
        }
