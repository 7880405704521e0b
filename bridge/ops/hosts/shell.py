"""Running an argv on a host. It goes to `sh` on standard input, so any login shell will do."""

import asyncio
import math
import os
import shlex
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Protocol

from bridge.common.errors import UnavailableError
from bridge.common.phrases import Phrases
from bridge.ops.hosts.registry import Address

MAX_BYTES = 128 * 1024
# What a login script prints comes before this line, and is dropped.
_READY = "avatar-bridge-ready"
# The bridge's own keys are in its environment, and no command needs them.
_INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "XDG_RUNTIME_DIR", "DOCKER_HOST", "TZ")


class UnreachableError(UnavailableError):
    """Nothing was run."""


class DisconnectedError(UnavailableError):
    """The command was sent, but its end was not seen."""


@dataclass(frozen=True, slots=True)
class CommandResult:
    status: int | None
    """None when it was stopped, for taking too long or for writing too much."""
    output: str
    overflowed: bool = False


class Shell(Protocol):
    async def run(self, argv: Sequence[str], seconds: float) -> CommandResult:
        """`seconds` may be infinite."""

    async def close(self) -> None: ...


@cache
def _script(name: str) -> str:
    return (Path(__file__).parent / "scripts" / f"{name}.sh").read_text(encoding="utf-8")


def script_text(*names: str) -> str:
    return "".join(map(_script, names))


def sh(name: str, *arguments: str, using: Sequence[str] = ()) -> list[str]:
    """The argv of one of our scripts. Values reach it as `$1`, `$2`, never as part of its text.

    `using` names the scripts whose functions it calls.
    """
    return ["sh", "-c", script_text("common", *using, name), name, *arguments]


def script_for(argv: Sequence[str], seconds: float = math.inf) -> bytes:
    command = f"set -- {shlex.join(argv)}"
    if seconds != math.inf:  # Closing an SSH channel does not end its command.
        limited = f'set -- timeout -s KILL {math.ceil(seconds) + 1} "$@"'
        command += f"; command -v timeout >/dev/null && {limited}"
    # A shell reads to the closing brace before it runs anything, so half a script does nothing.
    return (
        f'{{ echo {_READY}; export LC_ALL=C.UTF-8 LANGUAGE= PATH="$PATH:/usr/sbin:/sbin"\n'
        f'{command}\nexec "$@"; }} </dev/null 2>&1\n'
    ).encode()


class OutputBuffer:
    """The output of `script_for`, as far as it has come."""

    def __init__(self) -> None:
        self._data = bytearray()

    async def fill(self, read: Callable[[int], Awaitable[bytes]]) -> None:
        while not self.full and (chunk := await read(MAX_BYTES)):
            self._data += chunk

    @property
    def full(self) -> bool:
        return len(self._data) > MAX_BYTES

    @property
    def started(self) -> bool:
        return _READY.encode() in self._data

    def result(self, status: int | None) -> CommandResult:
        text = self._data[:MAX_BYTES].decode(errors="replace").split(f"{_READY}\n", 1)[-1]
        if self.full and "\n" in text:  # A truncated secret might escape masking.
            text = text.rpartition("\n")[0]
        return CommandResult(status, text, self.full)


class LocalShell:
    async def run(self, argv: Sequence[str], seconds: float) -> CommandResult:
        try:
            process = await asyncio.create_subprocess_exec(
                "sh",
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                cwd="/",
                env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                start_new_session=True,
            )
        except OSError as error:
            raise UnreachableError(f"sh: {error}") from error
        assert process.stdin and process.stdout
        buffer, status = OutputBuffer(), None
        try:
            process.stdin.write(script_for(argv))
            process.stdin.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if seconds == math.inf else seconds):
                    await buffer.fill(process.stdout.read)
                    status = None if buffer.full else await process.wait()
        finally:
            if status is None:
                await _kill(process)
        return buffer.result(status)

    async def close(self) -> None:
        pass


async def _kill(process: asyncio.subprocess.Process) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    # A process that is stuck on a dead mount survives SIGKILL, so the wait is limited.
    with suppress(TimeoutError):
        await asyncio.wait_for(process.communicate(), 0.5)


class ShellPool:
    """Keeps one shell, and so one SSH connection, for each host and address."""

    def __init__(self, phrases: Phrases) -> None:
        self._phrases = phrases
        self._shells: dict[tuple[str, Address], Shell] = {}

    async def run(
        self, host: str, address: Address, argv: Sequence[str], seconds: float
    ) -> CommandResult:
        """Raises UnreachableError or DisconnectedError."""
        if (host, address) not in self._shells:
            self._shells.setdefault((host, address), await self._create(host, address))
        return await self._shells[host, address].run(argv, seconds)

    async def aclose(self) -> None:
        await asyncio.gather(*(shell.close() for shell in self._shells.values()))

    async def _create(self, host: str, address: Address) -> Shell:
        if not address.ssh:
            return LocalShell()
        # Importing asyncssh is too slow for the event loop.
        await asyncio.to_thread(import_module, "bridge.ops.hosts.ssh")
        from bridge.ops.hosts.ssh import SshShell

        return SshShell(host, address, self._phrases)
