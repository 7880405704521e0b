"""What raises no alert: the entries of `proactive.unwatched`, and those that the owner asks for."""

import re
from collections.abc import Callable, Collection, Iterable

from bridge.common.errors import ConfigError
from bridge.common.phrases import phrased
from bridge.common.text import fold
from bridge.ops.hosts.registry import Hosts
from bridge.proactive.problems import CUSTOM, Key
from bridge.settings.servers import EVERY_HOST
from bridge.storage.database import Database

Entry = tuple[str, str]
"""A host, and a part of it or "" for the whole."""


def parse(text: str) -> Entry:
    host, _, part = fold(text).partition(":")
    return host.strip(), part.strip().rstrip("/") or part.strip()


def names_of(key: Key) -> set[str]:
    """The parts that cover it: its kind, and its subject with or without a suffix."""
    subject = fold(key.subject)
    short = re.sub(r"\.service$| \([^()]*\)$", "", subject)
    kind = fold(key.check.removeprefix(CUSTOM))
    return {kind, subject, short, *(["services"] if kind == "services.failed" else [])} - {""}


class Unwatched:
    def __init__(self, configured: Iterable[str], db: Database, hosts: Hosts) -> None:
        self._db = db
        self._hosts = hosts
        self.configured = set(map(parse, configured))
        self.asked: set[Entry] = {(host, part) for host, part in db.read("SELECT * FROM unwatched")}
        self.on_change: list[Callable[[], None]] = []
        for name, _ in self.configured:
            if name not in ("local", EVERY_HOST) and not hosts.get(name):
                raise phrased(ConfigError, "value.no_host", key="proactive.unwatched", host=name)

    def watched_hosts(self, *, config_only: bool = False) -> list[str]:
        entries = self.configured if config_only else self.configured | self.asked
        return [
            host.name for host in self._hosts.all() if not self._lists(entries, host.name, [""])
        ]

    def is_watched(self, key: Key) -> bool:
        """Of a part. An unwatched host is not polled, but a check that names it still runs."""
        return not self._lists(self.configured | self.asked, key.host, names_of(key))

    async def add(self, entry: Entry) -> None:
        await self._db.write("INSERT OR IGNORE INTO unwatched VALUES (?, ?)", *entry)
        self._change(self.asked | {entry})

    async def remove(self, entries: Collection[Entry]) -> None:
        sql = "DELETE FROM unwatched WHERE host = ? AND part = ?"
        await self._db.transact(lambda connection: connection.executemany(sql, entries).rowcount)
        self._change(self.asked.difference(entries))

    def _change(self, asked: set[Entry]) -> None:
        self.asked = asked
        for listener in self.on_change:
            listener()

    def _lists(self, entries: set[Entry], host_name: str, parts: Collection[str]) -> bool:
        return any(
            host == EVERY_HOST or ((found := self._hosts.get(host)) and found.name == host_name)
            for host, part in entries
            if part in parts
        )
