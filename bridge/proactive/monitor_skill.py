"""The monitors in a conversation: their latest figures, `<unwatch>` and `<watch>`."""

import re

from bridge.chat.skills.base import Effect, Skill
from bridge.chat.turn import Turn
from bridge.common.clock import Clock
from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import Phrases
from bridge.common.text import fold
from bridge.ops.hosts.registry import Hosts
from bridge.proactive.checks import REACHABLE
from bridge.proactive.faults import container_statuses
from bridge.proactive.host_poller import CHECKS, CONTAINERS, HostPoller
from bridge.proactive.problems import CUSTOM, OOM, RIGHTS, WEBHOOK, Key, Problems
from bridge.proactive.unwatched import Entry, Unwatched, names_of, parse
from bridge.settings.servers import EVERY_HOST
from bridge.speech import Tag, card, defang

MAX_HOSTS = 8
_PATH_OR_UNIT = re.compile(r"/.{0,200}|\S{1,200}\.(?:service|mount|timer|socket|scope)")


class MonitorSkill(Skill):
    def __init__(
        self,
        clock: Clock,
        phrases: Phrases,
        hosts: Hosts,
        poller: HostPoller,
        problems: Problems,
        unwatched: Unwatched,
    ) -> None:
        self._clock = clock
        self._say = phrases
        self._hosts = hosts
        self._poller = poller
        self._problems = problems
        self._unwatched = unwatched
        self.effects = [
            Effect("unwatch", "proactive.unwatch", self._unwatch),
            Effect("watch", "proactive.watch", self._watch),
        ]

    async def turn_context(self, turn: Turn, lane: str) -> str:
        """Numbers and configured names alone, since a container's or unit's name is server text."""
        latest = self._poller.latest
        if not (hosts := [host for host in self._unwatched.watched_hosts() if host in latest]):
            return ""
        counts = self._problems.open_counts()
        for host in hosts:  # Also those that are too new to have been reported.
            for check, found in latest[host].results.items():
                if check != RIGHTS and (count := sum(not it.borderline for it in found.values())):
                    counts[host][check] = count
        named = {host.name for host in self._hosts.named_in(turn.utterance.text)}
        hosts.sort(key=lambda host: (host not in named, not counts[host]))
        lines = [self._say("proactive.figures.heading")]
        lines += [self._host_line(host, counts[host]) for host in hosts[:MAX_HOSTS]]
        if rest := hosts[MAX_HOSTS:]:
            unwell = sum(bool(counts[host]) for host in rest)
            lines.append(self._say("proactive.figures.others", count=len(rest), unwell=unwell))
        elsewhere = [self._problem_words(it) for host, it in counts.items() if host not in hosts]
        if elsewhere:
            lines.append(self._say("proactive.figures.elsewhere", problems=", ".join(elsewhere)))
        return "\n".join(lines)

    def status_lines(self) -> list[str]:
        entries = ", ".join(map(_written, sorted(self._unwatched.asked)))
        return [self._say("proactive.unwatch.status", entries=entries)] if entries else []

    def _host_line(self, host: str, counts: dict[str, int]) -> str:
        say, state = self._say, self._poller.latest[host]
        words = [
            say(f"proactive.figures.{name}", value=reading.value)
            for name in ("disk", "memory", "load")
            if (reading := state.readings.get(name)) and reading.value is not None
        ]
        if (listing := state.readings.get(CONTAINERS)) and listing.ok:
            running = sum(it.startswith("Up") for it in container_statuses(listing).values())
            words.append(say("proactive.figures.containers", count=running))
        if state.results.get(REACHABLE):
            words.append(say("proactive.figures.unreachable"))
        elif unread := [
            check
            for check in CHECKS
            if check not in state.results and self._unwatched.is_watched(Key(host, check))
        ]:
            words.append(say("proactive.figures.unread", checks=" ".join(unread)))
        words.append(self._problem_words(counts) or say("proactive.figures.well"))
        minutes = max(self._clock.time() - state.at, 0) // 60
        return say("proactive.figures.host", host=host, minutes=minutes, words=", ".join(words))

    def _problem_words(self, counts: dict[str, int]) -> str:
        return ", ".join(
            self._say("proactive.figures.problems", check=check.removeprefix(CUSTOM), count=count)
            for check, count in counts.items()
        )

    async def _unwatch(self, turn: Turn, tag: Tag) -> str:
        host, part = entry = self._entry(tag)
        if part and not _PATH_OR_UNIT.fullmatch(part) and part not in self._parts_of(host):
            kinds = ", ".join(CHECKS)
            raise NotFoundError(self._say("proactive.unwatch.unknown", kinds=kinds))
        await self._unwatched.add(entry)
        return card(self._say("proactive.unwatch.title"), _written(entry))

    async def _watch(self, turn: Turn, tag: Tag) -> str:
        host, part = entry = self._entry(tag)
        asked = sorted(
            it
            for it in self._unwatched.asked
            if host in (it[0], EVERY_HOST) and (not part or part in names_of(Key("", "", it[1])))
        )
        if not asked:
            why = "configured" if entry in self._unwatched.configured else "not_listed"
            raise InputError(self._say(f"proactive.watch.{why}"))
        await self._unwatched.remove(asked)
        return card(self._say("proactive.watch.title"), *map(_written, asked))

    def _entry(self, tag: Tag) -> Entry:
        host, part = parse(tag.argument)
        return host if host == EVERY_HOST else fold(self._hosts.find(host).name), part

    def _parts_of(self, host: str) -> set[str]:
        """What may be named, so that a misheard name is refused and not stored to no effect."""
        keys = [Key(EVERY_HOST, check) for check in CHECKS]
        keys += [it.key for it in self._problems.open() if it.key.check != WEBHOOK]
        keys += [key for key in self._problems.noticed if key.check == OOM]
        for name, state in self._poller.latest.items():
            for reading in filter(None, state.readings.values()):
                subjects = [*reading.parts, *container_statuses(reading)]
                keys += [Key(name, REACHABLE, subject) for subject in subjects]
        return {
            name
            for key in keys
            if EVERY_HOST in (host, key.host) or fold(key.host) == host
            for name in names_of(key)
        }


def _written(entry: Entry) -> str:
    return defang(":".join(filter(None, entry)))
