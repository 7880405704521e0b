"""Calls `scripts/edits.sh`, which reads, writes and restores a host's files as root."""

import base64
import hashlib
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.common.errors import InputError
from bridge.common.masking import mask
from bridge.common.phrases import phrased
from bridge.ops.hosts.registry import Host
from bridge.ops.hosts.shell import DisconnectedError, ShellPool, sh
from bridge.ops.plans.plan import ABSENT, Edit

MAX_FILE_BYTES = 1024 * 1024
# In base64 this fits the limit on one command's output.
PAGE_BYTES = 90_000
SECONDS = 20
_RESULT = re.compile(r"^result (\S+) ?([^\n]*)\n?(.*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class HostFile:
    path: str
    """With links resolved."""
    content: bytes | None
    """None if it does not exist."""


def content_hash(content: bytes | None) -> str:
    return ABSENT if content is None else hashlib.sha256(content).hexdigest()


def edits_argv(host: Host, *arguments: str) -> list[str]:
    """The script goes on standard input, or sudo would copy all of it into the host's log."""
    text = sh("edits", using=["paths"])[2]
    script = f'self={shlex.quote(text)}; set -- {shlex.join(arguments)}; eval "$self" </dev/null\n'
    return ["sh", "-c", 'printf %s "$0" | "$@"', script, *host.sudo, "sh", "-s"]


def edit_argv(host: Host, plan_id: str, index: int, edit: Edit) -> list[str]:
    file = edit.path, edit.before, edit.after
    return edits_argv(
        host, "edit", plan_id, str(index + 1), *file, "\n".join(edit.tests), *edit.pieces
    )


class HostFiles:
    """Each method may raise UnavailableError."""

    def __init__(self, shells: ShellPool) -> None:
        self._shells = shells

    async def ask(self, host: Host, *arguments: str) -> tuple[str, str, str]:
        """The answer's first word, the rest of its line, and the lines below."""
        argv = edits_argv(host, *arguments)
        result = await self._shells.run(host.name, host.address, argv, SECONDS)
        if not (found := _RESULT.search(result.output)):
            why = mask(result.output)[-300:].strip()
            raise phrased(DisconnectedError, "no_root", host=host.name, why=why)
        return found[1], found[2], found[3]

    async def read(self, host: Host, path: str) -> HostFile:
        content, folders = b"", "\n".join(host.paths)
        while True:
            page = path, str(len(content)), str(PAGE_BYTES)
            digest, rest, data = await self.ask(host, "read", *page, folders, *host.docker)
            if digest == "error":
                raise phrased(InputError, "file_refused", path=path, why=rest)
            size, resolved = rest.lstrip().split(" ", 1)
            if digest == ABSENT:
                return HostFile(resolved, None)
            if int(size) > MAX_FILE_BYTES:
                raise phrased(InputError, "file_large", path=path)
            content += base64.b64decode(data)
            if content_hash(content) == digest:
                return HostFile(resolved, content)
            if not data.strip() or len(content) >= int(size):
                raise phrased(InputError, "file_changing", path=path)

    async def first_changed(self, host: Host, edits: Sequence[Edit]) -> str:
        """The path of a file that is not as these edits expect, or else empty."""
        expected = {edit.path: edit.before for edit in reversed(edits)}
        words = [word for pair in expected.items() for word in pair]
        _, path, _ = await self.ask(host, "verify", *words)
        return path
