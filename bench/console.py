"""How fast the console's pages answer with a large home: `python -m bench.console`."""

import argparse
import asyncio
import random
import time
from contextlib import closing

from bench.harness import bridge_process, figure, median_ms, timed
from bridge.clock import Clock
from bridge.db import FILE_NAME, Database
from bridge.memory.facts import Facts
from bridge.memory.rows import Draft
from bridge.ops.hosts import Hosts
from bridge.ops.plans import Plans
from bridge.settings.home import load_settings
from tests.support.model import ScriptedModel

HOSTS = {f"host{n}": {} for n in range(10)}
THINGS = ["カレー", "珈琲", "登山", "映画", "猫", "自転車", "温泉", "将棋", "バックアップ"]
WEEK_OF_SAMPLES = 7 * 288
PAGES = [
    "/",
    "/plans",
    "/memory",
    "/memory?page=300",
    "/memory?q=カレー",
    "/diary",
    "/status",
    "/reminders",
]


async def fill(home, memories, messages):
    settings, now, pick = load_settings(home), time.time(), random.Random(1)
    clock = Clock(settings.timezone)

    def sentence(n):
        return f"ユーザーは{n}番目の{pick.choice(THINGS)}と{pick.choice(THINGS)}が好き"

    facts = [Draft(sentence(n), now - n) for n in range(memories)]
    days = [clock.local(now - n * 86400).date().isoformat() for n in range(1, 366)]
    facts += [Draft(sentence(0) * 8, now, source="diary", day=day) for day in days]
    said = [
        (n // 2, ("user", "assistant")[n % 2], sentence(n), now - (messages - n) * 300)
        for n in range(messages)
    ]
    samples = [
        (host, probe, int(now // 300) - n, now - n * 300, pick.random())
        for host in HOSTS
        for probe in ("disk", "load")
        for n in range(WEEK_OF_SAMPLES)
    ]
    with closing(Database(home / FILE_NAME)) as db:
        plans, host = Plans(db, clock), Hosts(settings).find("host0")

        def store(connection):
            connection.executemany(
                "INSERT INTO messages (thread, turn, role, text, character, guest, created_at)"
                " VALUES ('owner:default', ?, ?, ?, 'haruno', 0, ?)",
                said,
            )
            connection.executemany("INSERT INTO host_samples VALUES (?, ?, ?, ?, ?)", samples)
            for n in range(1000):
                plan = plans.draft(host, "apt.update", {}, ["apt-get", "update"], sentence(n))
                plans.add(connection, plan, "benchmark")
                if n < 995:
                    plans.change(plan, "pending", "done", output="Hit: a mirror\n" * 200)(
                        connection
                    )

        await Facts(db, clock).add_all(facts)
        await db.transact(store)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--messages", type=int, default=100_000)
    sizes = parser.parse_args()
    with ScriptedModel() as model, bridge_process(model.url, start=False, hosts=HOSTS) as bridge:
        asyncio.run(fill(bridge.home, sizes.memories, sizes.messages))
        bridge.start()
        for _ in range(10):
            bridge.turn("カレーの話をしよう")
        print(f"{sizes.memories:,} memories, {sizes.messages:,} messages, 1,000 plans, 10 hosts")
        bridge.http.get("/login").raise_for_status()
        for path in PAGES:
            first, *rest = timed(lambda path=path: bridge.http.get(path).raise_for_status(), 21)
            figure(f"{path}, first visit", first * 1000, "ms", at_most=100)
            figure(f"{path}, median", median_ms(rest), "ms", at_most=100)


if __name__ == "__main__":
    main()
