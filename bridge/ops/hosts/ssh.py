"""One reused SSH connection to a host whose key is known."""

import asyncio
import logging
import math
import shlex
import socket
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import asyncssh
from asyncssh.public_key import load_identities

from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Address
from bridge.ops.hosts.shell import (
    CommandResult,
    DisconnectedError,
    OutputBuffer,
    UnreachableError,
    script_for,
)
from bridge.settings.servers import SSH_TARGET

log = logging.getLogger(__name__)

CONNECT_SECONDS = 15
KEEPALIVE_SECONDS = 15
RETRY_SECONDS = 0.1
# A kept connection that takes longer than this to open a session is taken to be half-open.
STALE_SECONDS = 5
MAX_JUMPS = 10

asyncssh.set_log_level(logging.WARNING)  # It logs five lines for each command.


class UnknownKeyError(UnreachableError):
    def __init__(
        self, message: str, advice: str, file: Path, entry: str, key: asyncssh.SSHKey
    ) -> None:
        super().__init__(message, advice)
        self.machine = entry
        self.fingerprint = key.get_fingerprint()
        self._file = file
        self._line = f"{entry} {key.export_public_key().decode().strip()}\n"

    def trust(self) -> None:
        """Adds the key to the owner's known hosts, as `ssh` does."""
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._file.open("a+b") as file:
            file.seek(0)
            unfinished = file.read()[-1:] not in (b"", b"\n")
            file.write(b"\n" * unfinished + self._line.encode())


@dataclass(frozen=True, slots=True)
class _Hop:
    """How to reach the host, or one of its jump hosts."""

    name: str
    options: dict[str, Any]
    known_hosts: dict[Path, str]


class _HostKeyRecorder(asyncssh.SSHClient):
    """Records and refuses a host key. asyncssh calls it only for keys that are not trusted.

    It also closes the connection to the jump host, when the one that ran through it ends.
    """

    refused: tuple[str, str, int, asyncssh.SSHKey] | None = None

    def __init__(self, tunnel: asyncssh.SSHClientConnection | None) -> None:
        self._tunnel = tunnel

    def connection_lost(self, exc: Exception | None) -> None:
        if self._tunnel:
            self._tunnel.abort()

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        self.refused = host, addr, port, key
        return False


class SshShell:
    def __init__(self, name: str, address: Address, phrases: Phrases) -> None:
        self._name = name
        self._address = address
        self._say = phrases
        self._connection: asyncssh.SSHClientConnection | None = None
        self._connecting = asyncio.Lock()

    async def run(self, argv: Sequence[str], seconds: float) -> CommandResult:
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout(min(seconds, CONNECT_SECONDS)):
                process = await self._open()
        except TimeoutError as error:
            raise UnreachableError(self._phrase("silent")) from error
        except UnicodeDecodeError as error:  # asyncssh reads it in the system's own encoding.
            raise UnreachableError(self._phrase("config"), self._phrase("mend_encoding")) from error
        except (ConnectionRefusedError, socket.gaierror) as error:
            advice = f"{error}\n{self._phrase('mend_address')}"
            raise UnreachableError(self._phrase("unreachable"), advice) from error
        except (OSError, ValueError, asyncssh.Error) as error:
            raise UnreachableError(self._phrase("unreachable"), str(error)) from error
        buffer, lost = OutputBuffer(), False
        try:
            async with asyncio.timeout_at(None if seconds == math.inf else deadline):
                process.stdin.write(script_for(argv, seconds))
                process.stdin.write_eof()
                await buffer.fill(process.stdout.read)
                if not buffer.full:
                    await process.wait_closed()
                    lost = process.returncode is None
        except TimeoutError:
            pass  # The result has no exit status, which marks a timeout.
        except (OSError, asyncssh.Error):
            lost = True
        finally:
            process.close()
        result = buffer.result(None if buffer.full else process.returncode)
        if lost:
            raise DisconnectedError(self._phrase("cut_off"))
        if not buffer.started and result.status is not None:
            raise UnreachableError(self._phrase("no_shell"), result.output[:300].strip())
        return result

    async def close(self) -> None:
        if self._connection:
            self._connection.abort()
            await self._connection.wait_closed()

    async def _open(self) -> asyncssh.SSHClientProcess[bytes]:
        """Nothing of the command has been sent when this returns, so it may try again freely."""
        while True:
            async with self._connecting:
                kept = self._connection
                if not (connection := kept) or connection.is_closed():
                    connection = self._connection = await self._connect()
            try:
                async with asyncio.timeout(STALE_SECONDS if connection is kept else None):
                    return await connection.create_process(
                        "sh", encoding=None, stderr=asyncssh.STDOUT
                    )
            except asyncssh.ChannelOpenError:
                # The connection has just closed, or has all the sessions it may.
                await asyncio.sleep(RETRY_SECONDS)
            except (OSError, asyncssh.Error):  # A timeout is an OSError too.
                if connection is not kept:
                    raise
                connection.abort()
                await connection.wait_closed()

    async def _connect(self) -> asyncssh.SSHClientConnection:
        """Hop by hop, since asyncssh lets the SSH config turn off a jump host's key check."""
        first, *rest = await asyncio.to_thread(self._read_ssh_config)
        connection = await self._connect_to(first, None)
        try:
            for hop in rest:
                connection = await self._connect_to(hop, connection)
        except BaseException:
            connection.abort()
            raise
        return connection

    async def _connect_to(
        self, hop: _Hop, tunnel: asyncssh.SSHClientConnection | None
    ) -> asyncssh.SSHClientConnection:
        recorder = _HostKeyRecorder(tunnel)
        try:
            return await asyncssh.connect(
                **hop.options, tunnel=tunnel, client_factory=lambda: recorder
            )
        except asyncssh.PermissionDenied as error:
            denied = self._phrase("denied", host=hop.name)
            is_public = (self._address.identity_file or "").endswith(".pub")
            advice = self._phrase("mend_public_key" if is_public else "mend_login")
            raise UnreachableError(denied, advice) from error
        except asyncssh.HostKeyNotVerifiable as error:
            if not recorder.refused:
                raise
            raise self._host_key_error(hop, *recorder.refused) from error

    def _read_ssh_config(self) -> list[_Hop]:
        """The hops in the order of connecting, so the host itself is last."""
        # asyncssh would skip the first `Host` line, and apply what follows it to every host.
        with suppress(OSError):
            if Path("~/.ssh/config").expanduser().read_bytes().startswith(BOM_UTF8):
                raise UnreachableError(self._phrase("config"), self._phrase("mend_bom"))
        address = self._address
        options, config = _resolve(address.ssh)
        if address.identity_file:
            if not Path(address.identity_file).is_file():  # One in the SSH config may be missing.
                raise UnreachableError(self._phrase("no_key", path=address.identity_file))
            options |= _identities([address.identity_file], config)
        own = [address.known_hosts] if address.known_hosts else []
        hops = [_hop(self._name, options, own or _known_hosts_files(config))]
        jumps = config.get("ProxyJump")
        while jumps:
            if len(hops) > MAX_JUMPS:
                raise ValueError(f"ProxyJump leads in a circle through {jumps}")
            earlier, _, jump = (part.strip() for part in jumps.rpartition(","))
            options, config = _resolve(jump.removeprefix("ssh://"))
            name = self._phrase("jump", jump=jump)
            hops.insert(0, _hop(name, options, [*_known_hosts_files(config), *own]))
            jumps = earlier or config.get("ProxyJump")
        return hops

    def _host_key_error(
        self, hop: _Hop, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> UnreachableError:
        files = hop.known_hosts
        entry = host if port == 22 else f"[{host}]:{port}"
        add = shlex.join(["avatar-bridge", "host", "add", self._name, self._address.ssh])
        for path, entries in files.items():
            known_hosts = asyncssh.import_known_hosts(entries)
            trusted_keys, *_ = known_hosts.match(host, addr, None if port == 22 else port)
            if trusted_keys:
                forget = shlex.join(["ssh-keygen", "-R", entry, "-f", str(path)])
                advice = self._phrase("mend_changed", key=key.get_fingerprint())
                changed = self._phrase("changed_key", host=hop.name)
                return UnreachableError(changed, f"{advice}\n{forget}\n{add}")
        advice = f"{self._phrase('mend_unknown')}\n{add}"
        unknown = self._phrase("unknown_key", host=hop.name)
        return UnknownKeyError(unknown, advice, next(iter(files)), entry, key)

    def _phrase(self, key: str, /, **fields: str) -> str:
        return self._say(
            f"ops.ssh.{key}", **{"host": self._name, "ssh": self._address.ssh} | fields
        )


def _resolve(ssh: str) -> tuple[dict[str, Any], Any]:
    """The options that `user@host:port` gives, and what the SSH config says of that host."""
    if not (target := SSH_TARGET.fullmatch(ssh)):
        raise ValueError(f"{ssh} is not in the form user@host:port")
    options: dict[str, Any] = {
        "host": target["ipv6"] or target["host"],
        "port": int(target["port"]) if target["port"] else (),
        "username": target["user"] or (),
    }
    # Unlike `connect`, this reads the config only when given `config=()`.
    found = asyncssh.SSHClientConnectionOptions(**options, config=(), client_keys=None)
    canonical = bool(found.canonicalize_hostname)
    if canonical or found.config.has_match_final():  # As in OpenSSH, the config is read twice.
        found.update(
            last_config=found.config, host=found.host, reload=True, canonical=canonical, final=True
        )
    config: Any = found.config
    return options | _identities(config.get("IdentityFile") or (), config), config


def _identities(names: Sequence[str], config: Any) -> dict[str, Any]:
    """As in OpenSSH, a missing file is passed over, and a public key names one in the agent."""
    if not names:
        return {}
    private, public = list[str](), list[bytes]()
    for path in (Path(name).expanduser() for name in names):
        if path.is_file() and b"PRIVATE KEY" in path.read_bytes():
            private.append(str(path))
        for file in (path, f"{path}.pub", f"{path}-cert.pub"):
            with suppress(OSError, asyncssh.KeyImportError):
                public += load_identities([str(file)])
    # An empty list, unlike `()`, keeps asyncssh from loading the config's files.
    options: dict[str, Any] = {"client_keys": private}
    return options | {"agent_identities": public if config.get("IdentitiesOnly") else None}


def _known_hosts_files(config: Any) -> list[str]:
    own = [name for name in config.get("UserKnownHostsFile", ()) if name != "/dev/null"]
    return [
        *own,
        "~/.ssh/known_hosts",  # Always, since 0.1.0 kept every confirmed key there.
        *(config.get("GlobalKnownHostsFile") or ["/etc/ssh/ssh_known_hosts"]),
    ]


def _hop(name: str, options: dict[str, Any], known_hosts: Sequence[str]) -> _Hop:
    files = {path: _entries(path) for path in (Path(it).expanduser() for it in known_hosts)}
    always = {
        # Always given, since an SSH config could otherwise turn the check off.
        "known_hosts": asyncssh.import_known_hosts("\n".join(files.values())),
        "ignore_encrypted": True,
        "agent_forwarding": False,
        "request_pty": False,
        "keepalive_interval": KEEPALIVE_SECONDS,
    }
    return _Hop(name, options | always, files)


def _entries(known_hosts: Path) -> str:
    """Its lines, without any that are damaged, which `ssh` also skips."""
    if not known_hosts.is_file():
        return ""
    lines = known_hosts.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return "\n".join(filter(_is_entry, lines))


@cache
def _is_entry(line: str) -> bool:
    try:
        asyncssh.import_known_hosts(line)
    except ValueError as error:
        log.warning("%s", error)
        return False
    return True
