"""A home after years of heavy use. Where the bridge prunes a table, it holds what is kept."""

import json
import random
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bridge.common.clock import Clock
from bridge.memory.facts.rows import NewFact
from bridge.memory.facts.store import FactStore
from bridge.ops.hosts.registry import Hosts
from bridge.ops.plans.plan import Check, Step
from bridge.ops.plans.store import PlanStore, progress
from bridge.reports.outbox import KEPT_REPORTS
from bridge.settings.home import load_settings
from bridge.speech import card
from bridge.storage.database import FILE_NAME, Database

DAY = 86_400
A_DAY = {"turns": 100, "facts": 2, "diary entries": 1, "investigations": 3, "plans": 2, "alerts": 2}
DOCUMENTS_A_YEAR = 50
HOSTS = [f"host{n}" for n in range(10)]
REMINDERS, ROUTINES = 150, 30
PROBES_AN_INVESTIGATION = 5
SAMPLES_A_PROBE = 7 * 288

_SET = json.loads((Path(__file__).parents[1] / "recall_set.json").read_bytes())
FACTS = [memory["text"] for memory in _SET["memories"]]
REMARKS = [query["text"] for query in _SET["queries"]]
THREADS = ["owner:default"] * 8 + ["owner:terminal", "guest:default"]


def assumptions(years):
    days = round(365 * years)
    counts = ", ".join(f"{count * days:,} {name}" for name, count in A_DAY.items())
    return (
        f"{years:g} years of use: {counts} with their audit trails, "
        f"{round(DOCUMENTS_A_YEAR * years):,} documents of three passages, {REMINDERS} reminders, "
        f"{ROUTINES} routines, "
        f"the last {KEPT_REPORTS:,} reports, and a week of samples from {len(HOSTS)} hosts. "
        "One turn in ten is a guest's, and one in ten has a look-up. The chat log and the findings"
        " hold all of it. Plans have three steps, and every other one expired unanswered."
    )


class StoppedClock(Clock):
    def __init__(self, zone, moment):
        super().__init__(zone)
        self._moment = moment

    def now(self):
        return self.local(self._moment)


class Past:
    def __init__(self, years):
        self.years, self.days = years, round(365 * years)
        self.now, self.pick = time.time(), random.Random(1)

    def moments(self, what):
        """Evenly spread, oldest first. The last is a day ago."""
        count = A_DAY[what] * self.days
        return [self.now - DAY - (count - n) * DAY / A_DAY[what] for n in range(count)]

    def prose(self, sentences):
        return "。".join(self.pick.choices(FACTS, k=sentences)) + "。"

    def memories(self, clock):
        for number, at in enumerate(self.moments("facts")):
            yield NewFact(f"{FACTS[number % len(FACTS)]}（記録{number}）", at)
        for at in [*self.moments("diary entries"), self.now - DAY]:
            day = clock.local(at).date().isoformat()
            yield NewFact(self.prose(3), at, "diary", source="diary", day=day)

    def messages(self):
        turns = dict.fromkeys(THREADS, 0)
        for number, at in enumerate(self.moments("turns")):
            thread = self.pick.choice(THREADS)
            turns[thread] += 1
            shared = (thread, turns[thread], thread.startswith("guest"), at)
            outside = turns[thread] if number % 10 == 0 else None
            yield *shared, "user", self.pick.choice(REMARKS), None
            if outside:
                yield *shared, "lookup", self.prose(12), outside
            yield *shared, "assistant", "[happy]" + self.pick.choice(REMARKS) * 3, outside

    def chat_log(self, db):
        """One reply in ten has a card, and one entry in 20 is a report."""
        db.execute(
            "INSERT INTO chat_log (thread, turn, message, reply, character, state, created_at)"
            " SELECT iif(a.turn % 20, a.thread, NULL), iif(a.turn % 20, a.turn, NULL), u.text,"
            " a.text || iif(a.turn % 10, '', ?), 'haruno', 'done', a.created_at"
            " FROM messages a JOIN messages u USING (thread, turn)"
            " WHERE a.role = 'assistant' AND u.role = 'user' AND NOT a.guest ORDER BY a.id",
            (card("調査を開始", self.prose(2)),),
        )

    def conversations(self, db):
        db.executemany(
            "INSERT INTO messages (thread, turn, guest, created_at, role, text, outside_since,"
            " character) VALUES (?, ?, ?, ?, ?, ?, ?, 'haruno')",
            self.messages(),
        )
        self.chat_log(db)
        db.execute(
            "INSERT INTO threads (id, turn, reports_seen, held)"
            " SELECT thread, max(turn), ?, '[]' FROM messages GROUP BY thread",
            (KEPT_REPORTS,),
        )
        db.executemany(
            "INSERT INTO outbox (kind, text, requested, outside, sent_order, created_at, sent_at,"
            " closed_at) VALUES ('investigation', :text, 1, 1, :order, :at, :at, :at)",
            [
                {"text": self.prose(6), "order": KEPT_REPORTS - n, "at": self.now - 2 * DAY - n}
                for n in reversed(range(KEPT_REPORTS))
            ],
        )
        db.executemany(
            "INSERT INTO reminders (text, due_at, repeat, start, via, report)"
            " VALUES (?, ?, '', '', ?, ?)",
            [
                (self.prose(1), self.now + (n + 2) * DAY, *kind)
                for n, kind in enumerate(
                    [("investigate", "always")] * ROUTINES + [("", "")] * REMINDERS
                )
            ],
        )

    def investigations(self, db, probe_days):
        def finding(at, kind, text, investigation=None):
            sql = "INSERT INTO findings (at, kind, text, investigation) VALUES (?, ?, ?, ?)"
            db.execute(sql, (at, kind, f"{self.pick.choice(HOSTS)} {text}", investigation))

        run = {"host": HOSTS[0], "probe": "disk", "args": {}, "state": "ok"}
        steps = json.dumps([run] * PROBES_AN_INVESTIGATION)
        for at in self.moments("investigations"):
            number = db.execute(
                "INSERT INTO investigations (request, requested, state, report, steps, started_at,"
                " ended_at) VALUES (?, 1, 'done', ?, ?, ?, ?)",
                (self.prose(1), report := self.prose(12), steps, at, at + 30),
            ).lastrowid
            finding(at, "investigation", report, number)
            for _ in range(PROBES_AN_INVESTIGATION * (at > self.now - probe_days * DAY)):
                finding(at, "probe", "disk\n" + "/dev/sda1 100G 40G 60G 40% /srv\n" * 40, number)
        for at in self.moments("plans")[::2]:
            finding(at, "plan", self.prose(2) + "Hit: a mirror\n" * 15)
        for at in self.moments("alerts"):
            finding(at, "alert", self.prose(3))

    def plans(self, db, database, zone, host):
        argv = ["apt-get", "update"]
        steps = [Step("apt.update", {}, argv, argv)] * 3
        ran = [replace(step, state="done", output="Hit: a mirror\n" * 70) for step in steps]
        for number, at in enumerate(self.moments("plans")):
            store = PlanStore(database, StoppedClock(zone, at))
            plan = store.draft(host, steps, self.prose(1), Check("disk"))
            store.add(db, plan, "benchmark")
            sql = "INSERT INTO investigation_plans (plan, investigation) VALUES (?, ?)"
            db.execute(sql, (plan.id, number + 1))
            if number % 2:
                done = replace(plan, steps=ran)
                store.change(plan, "pending", "approved")(db)
                store.change(plan, "approved", "running")(db)
                result = progress(replace(done, output=done.transcript))
                store.change(plan, "running", "done", **result)(db)

    def samples(self, db):
        db.executemany(
            "INSERT INTO host_samples VALUES (?, ?, ?, ?, ?)",
            [
                (name, probe, int(self.now // 300) - n, self.now - n * 300, self.pick.random())
                for name in HOSTS
                for probe in ("disk", "load")
                for n in range(SAMPLES_A_PROBE)
            ],
        )

    def documents(self, folder):
        for number in range(round(DOCUMENTS_A_YEAR * self.years)):
            text = "".join(f"# 手順{number}-{part}\n{self.prose(6)}\n\n" for part in range(3))
            (folder / f"{number}.md").write_text(text, encoding="utf-8")


async def fill(home, documents, years):
    settings, past = load_settings(home), Past(years)
    clock = Clock(settings.timezone)
    past.documents(documents)
    with closing(Database(home / FILE_NAME)) as db:
        host, probe_days = Hosts(settings).find(HOSTS[0]), settings.ops.probe_output_days
        await FactStore(db, clock).add_all(list(past.memories(clock)))
        await db.transact(past.conversations)
        await db.write(
            "UPDATE memories SET known_after = coalesce((SELECT id FROM messages"
            " WHERE created_at <= memories.created_at ORDER BY created_at DESC LIMIT 1), 0)"
        )
        await db.transact(lambda connection: past.investigations(connection, probe_days))
        await db.transact(lambda connection: past.plans(connection, db, clock.zone, host))
        await db.transact(past.samples)
