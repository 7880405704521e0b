"""A week of conversation with a live model: how many requests were questioned, and how many lost.

    python -m bench.conversation_week --model-url URL

The URL speaks Gemini's API. The clock is simulated and the one server is the lab host. The figures
come from what is stored. Whether she claims what did not happen is for a reader of the dialogue.
"""

import argparse
import asyncio
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from bench.harness import figure
from bench.week_turns import WEEK
from bridge.common.text import fold
from bridge.reports.outbox import Report
from bridge.speech import spoken
from tests.support.bridge import eventually, running_bridge
from tests.support.clock import FakeClock
from tests.support.lab_host import LabHost

# A person may be writing the model's answers.
PATIENCE_SECONDS = 3600


@dataclass
class Tally:
    turns: int = 0
    in_full: int = 0
    questioned: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    offers: int = 0
    offers_started: int = 0


def settings_for(host):
    return {
        "lanes": ["gemini"],
        "investigate_lanes": ["gemini"],
        "location": "柏市",
        "weather": {"forecast_url": ""},  # So the model invents the weather, as it does a search.
        "turn_seconds": PATIENCE_SECONDS,
        "lookup_patience_seconds": PATIENCE_SECONDS,
        "ops": {"investigation_seconds": PATIENCE_SECONDS},
        "gemini": {"timeout_seconds": PATIENCE_SECONDS},
        "memory": {"diary": True},
        "proactive": {"greeting": True},
        # The alias takes the place of the default host, so no probe runs on this machine.
        "hosts": {"nas": host | {"description": "自宅の NAS", "aliases": ["local"]}},
    }


class Owner:
    def __init__(self, bridge, clock, show):
        self._bridge, self._services, self._clock, self._show = bridge, bridge.services, clock, show
        self.tally = Tally()
        self._offered = False

    async def live(self, turns):
        with self._services.delivery.listen() as window:
            listening = asyncio.create_task(self._hear(window))
            try:
                for turn in turns:
                    await self._wait_until(turn.at)
                    await self._take(turn)
            finally:
                listening.cancel()
        return self.tally

    async def _hear(self, window):
        while True:
            report = await window.inbox.get()
            if isinstance(report, Report):
                self._show(f"(report) {report.text.strip()}")
                await self._services.outbox.close(report.id)

    async def _wait_until(self, at):
        today = self._clock.now().date()
        self._clock.move_to(f"2027-01-{at}")
        if self._clock.now().date() != today:
            await eventually(self._greeted, PATIENCE_SECONDS)
        await self._settle()

    def _greeted(self):
        return self._clock.now().date().isoformat() == self._services.db.get_state("greeted_on")

    async def _settle(self):
        await eventually(lambda: not self._services.ops.investigations(), PATIENCE_SECONDS)
        await eventually(lambda: not self._services.outbox.waiting())

    async def _say(self, text):
        self._show(f"\n{self._clock.now():%a %H:%M} > {text}")
        jobs = self._stored("investigate", "")
        reply = await self._bridge.say(text)
        self._show(reply.strip())
        self.tally.turns += 1
        await self._settle()
        # She may start the job at once instead of offering it. A yes then has nothing to accept.
        self._offered = jobs == self._stored("investigate", "") and "?" in fold(spoken(reply))

    async def _take(self, turn):
        kind, _, word = turn.expects.partition(":")
        before, offered = self._stored(kind, word), self._offered
        await self._say(turn.text)
        if not kind:
            return
        asks = "SELECT 1 FROM threads WHERE held != '[]' AND held_is_newest"
        # A question about something else that she offered does not count against this request.
        questioned = not self._changed(kind, word, before) and self._services.db.one(asks)
        if questioned:
            await self._say("はい")
        done = self._changed(kind, word, before)
        if kind == "offer":  # A live model may have offered nothing, so none can be called lost.
            self.tally.offers += offered
            self.tally.offers_started += offered and done
        elif not done:
            self.tally.lost.append(turn.text)
        if turn.in_full:
            self.tally.in_full += 1
            self.tally.questioned += [turn.text] if questioned else []

    def _changed(self, kind, word, before):
        now = self._stored(kind, word)
        return bool(before - now if kind in ("forget", "unremind") else now - before)

    def _stored(self, kind, word):
        services = self._services
        if kind in ("memory", "forget"):
            texts = [(it.id, it.text) for it in services.memory.facts.page()]
        elif kind in ("remind", "unremind"):
            texts = [(it.id, it.text) for it in services.reminders.pending()]
        else:
            texts = [(it.id, it.request) for it in services.ops.recent_investigations()]
        return {each for each in texts if word in each[1]}


async def run_week(folder, model_url, host, show=print, turns=WEEK):
    clock = FakeClock()
    clock.move_to("2027-01-03T22:00")
    model = SimpleNamespace(url=model_url)
    async with running_bridge(folder / "home", model, clock, settings_for(host)) as bridge:
        return await Owner(bridge, clock, show).live(turns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model-url", required=True)
    parser.add_argument("--turns", type=int, help="stop after this many of the owner's messages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, LabHost(Path(name) / "lab") as lab:
        tally = asyncio.run(
            run_week(
                Path(name),
                options.model_url.rstrip("/"),
                lab.host,
                lambda line: print(line, flush=True),
                WEEK[: options.turns],
            )
        )
    print()
    figure("Turns", tally.turns, at_least=50)
    figure("Requests stated in full", tally.in_full)
    share = 100 * len(tally.questioned) / max(tally.in_full, 1)
    figure("Of those, asked for confirmation", share, "%", at_most=10)
    figure("Requests lost", len(tally.lost), at_most=0)
    figure("Offers that were answered with a yes", tally.offers, at_least=1)
    figure("Yeses to an offer that started a job", tally.offers_started, at_least=tally.offers)
    for label, texts in (("questioned", tally.questioned), ("lost", tally.lost)):
        for text in texts:
            print(f"{label}: {text}")


if __name__ == "__main__":
    main()
