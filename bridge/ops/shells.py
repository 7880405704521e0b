"""The shell of each host, made on first use."""

import asyncio
from collections.abc import Sequence
from importlib import import_module

from bridge.ops.hosts import Address
from bridge.ops.shell import LocalShell, Outcome, Shell
from bridge.prompts import Phrases


class Shells:
    def __init__(self, phrases: Phrases) -> None:
        self._phrases = phrases
        self._shells: dict[tuple[str, Address], Shell] = {}

    async def run(
        self, host: str, address: Address, argv: Sequence[str], seconds: float
    ) -> Outcome:
        """Raises UnreachableError or CutOffError."""
        if (host, address) not in self._shells:
            self._shells.setdefault((host, address), await self._make(host, address))
        return await self._shells[host, address].run(argv, seconds)

    async def aclose(self) -> None:
        await asyncio.gather(*(shell.close() for shell in self._shells.values()))

    async def _make(self, host: str, address: Address) -> Shell:
        if not address.ssh:
            return LocalShell()
        await asyncio.to_thread(import_module, "bridge.ops.ssh")  # Too slow for the event loop.
        from bridge.ops.ssh import SshShell

        return SshShell(host, address, self._phrases)
