"""Timing things on one home, and noting what was covered."""

import http.client
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import psutil

from bench.harness import median_ms, timed
from bridge.common.clock import Clock
from bridge.ops.hosts.registry import Hosts
from bridge.ops.plans.plan import Step
from bridge.ops.plans.store import PlanStore
from bridge.settings.home import load_settings
from bridge.storage.database import FILE_NAME, Database

REQUEST_MS = 100
SEARCH_MS = 1000
"""For what has to read every conversation or every fact."""
COMMAND_MS = 1000
WATCH_SECONDS = 0.01
MOST_SECONDS_A_ROW = 1
"""A row is the median of its runs, and is not run again once it has taken this long."""


@dataclass(frozen=True)
class Row:
    ms: float
    cpu_ms: float
    target: float | None
    stall_ms: float | None


class Sheet:
    def __init__(self, bridge, model, sshd):
        self.sshd = sshd
        self.bridge = bridge
        self.model = model
        self.settings = load_settings(bridge.home)
        self.rows = {}
        self.requests, self.typed, self.commands = set(), set(), set()

    def time(self, name, work, *, target=REQUEST_MS, times=7, prepare=None, watch=True):
        """`prepare` runs off the clock, and what it gives is handed to `work`.

        `watch` is turned off for work during which the bridge is down.
        """
        seconds, cpu, waits = [], [], []
        while len(seconds) < times and sum(seconds) < MOST_SECONDS_A_ROW:
            given = [prepare()] if prepare else []
            before = self._cpu_seconds()
            with self._watching(waits) if watch else nullcontext():
                seconds += timed(partial(work, *given), 1)
            cpu.append(self._cpu_seconds() - before)
        stall_ms = max(waits) * 1000 if waits else None
        self.rows[name] = row = Row(median_ms(seconds), median_ms(cpu), target, stall_ms)
        figures = f"{row.ms:9.1f} ms {row.cpu_ms:7.0f} of CPU {stall_ms or 0:5.0f} stalled"
        print(f"{figures}  {name}", file=sys.stderr)

    def _cpu_seconds(self):
        """Of the bridge, and of the commands that have ended. Other load hardly changes it."""
        process = self.bridge.process
        running = process and process.poll() is None
        own = sum(psutil.Process(process.pid).cpu_times()[:2]) if running else 0
        times = os.times()
        return own + times.children_user + times.children_system

    def call(self, method, path, **options):
        response = self.bridge.http.request(method, path, **options)
        # MCP and the set-up steps answer a failure with 200.
        failed = b'"isError":true' in response.content or response.content == b'{"done":false}'
        if response.is_error or (failed and response.status_code == 200):
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text[:300]}")
        return response

    def command(self, *words, **variables):
        done = self.bridge.command(*map(str, words), **variables)
        if done.returncode:
            raise RuntimeError(f"avatar-bridge {words}: {done.stdout}{done.stderr}")
        return done.stdout

    def new_fact(self, text="ユーザーは測定用の灯台を見学した"):
        return self.call("POST", "/api/memories", json={"text": f"{text} {time.time_ns()}"}).json()

    def oldest_fact(self):
        return min(fact["id"] for fact in self.call("GET", "/api/memories").json())

    def new_plan(self, state="pending"):
        with closing(Database(self.bridge.home / FILE_NAME)) as db:
            plans, host = (
                PlanStore(db, Clock(self.settings.timezone)),
                Hosts(self.settings).find("host0"),
            )
            step = Step("nothing", {}, ["true"], ["true"])
            if state == "done":  # One that can be undone.
                step = Step("service.start", {"unit": "nginx"}, ["true"], ["true"], state="done")
            plan = replace(plans.draft(host, [step], "To be timed."), state=state)
            db.submit(lambda connection: plans.add(connection, plan, "benchmark")).result()
        return plan.id

    def new_row(self, sql, *values):
        """Gives the id of what was inserted."""
        with closing(Database(self.bridge.home / FILE_NAME)) as db:
            return db.submit(lambda connection: connection.execute(sql, values).lastrowid).result()

    def new_reminder(self):
        sql = "INSERT INTO reminders (text, due_at, repeat, start) VALUES ('測定', ?, '', '')"
        return self.new_row(sql, time.time() + 3600)

    @contextmanager
    def _watching(self, waits):
        """Asks for /health meanwhile: a long wait means slow work on the event loop."""
        over = threading.Event()
        # Not httpx, whose own work would delay what is being timed.
        connection = http.client.HTTPConnection(self.bridge.url.removeprefix("http://"), timeout=60)

        def ask():
            connection.request("GET", "/health")
            connection.getresponse().read()

        def keep_asking():
            waits.extend(timed(ask, 1))
            while not over.wait(WATCH_SECONDS):
                waits.extend(timed(ask, 1))

        with closing(connection), ThreadPoolExecutor(1) as pool:
            ask()  # Connecting is no stall.
            watcher = pool.submit(keep_asking)
            try:
                yield
            finally:
                over.set()
            watcher.result()
