"""What the hop over NATS costs, with a real nats-server and real worker processes."""

import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bench.harness import bridge_process, figure, median_ms
from tests.support.mock_api import Hang, MockAPI, Text
from tests.support.nats import NatsServer, present, worker_process

TURNS = 100
SLOW_TURNS_EACH = 4
INSTANT = Text(["うん、", "わかったよ。"])
ONE_AT_A_TIME = {"concurrency": 1}


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def turns_a_second(bridge, api, workers):
    api.reply = lambda request: Text("うん。", first_delay=1)
    api.requests.clear()
    turns = workers * SLOW_TURNS_EACH
    began = time.perf_counter()
    with ThreadPoolExecutor(turns) as pool:
        list(pool.map(lambda number: bridge.turn("やあ", threadId=f"t{number}"), range(turns)))
    assert len(api.requests) == turns
    return turns / (time.perf_counter() - began)


def failover_seconds(bridge, api, processes, death):
    """The model hangs for whichever worker gets the task, and every worker dies."""
    api.reply = lambda request: Hang()
    api.requests.clear()
    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(bridge.turn, "やあ")
        wait_for(lambda: api.requests)
        began = time.perf_counter()
        for process in processes:
            process.send_signal(death)
        assert "わかったよ" in turn.result()[2]
        return time.perf_counter() - began


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        near, far = (stack.enter_context(MockAPI(lambda request: INSTANT)) for _ in range(2))
        nats = NatsServer(folder)
        nats.start()
        stack.callback(nats.stop)
        link = {"url": nats.url}
        direct = stack.enter_context(bridge_process(near.url))
        bridge = stack.enter_context(bridge_process(near.url, nats=link))

        def joined():
            return len(present(bridge.http.get("/api/status").json()["lanes"]))

        def add_workers(*names):
            wanted = joined() + len(names)
            added = [
                worker_process(folder / name, far.url, nats=link, local=ONE_AT_A_TIME)
                for name in names
            ]
            for process in added:
                stack.callback(process.communicate)
                stack.callback(process.kill)
            wait_for(lambda: joined() == wanted)
            return added

        first = add_workers("a")
        pairs = [[each.turn("やあ")[0] for each in (direct, bridge)] for _ in range(TURNS)]
        assert len(far.requests) == TURNS
        here, there = map(median_ms, zip(*pairs, strict=True))
        figure("first text from a worker in the bridge, median", here, "ms")
        figure("added by the hop", there - here, "ms", at_most=5)

        one = turns_a_second(bridge, far, 1)
        others = add_workers("b", "c", "d")
        four = turns_a_second(bridge, far, 4)
        figure("turns of four workers against one, 1 s a turn", four / one, "x", at_least=3.5)

        killed = failover_seconds(bridge, far, first + others, signal.SIGKILL)
        figure("failover from a killed worker", killed, "s", at_most=3)
        wait_for(lambda: not joined())
        frozen = failover_seconds(bridge, far, add_workers("e"), signal.SIGSTOP)
        figure("failover from a frozen worker", frozen, "s", at_most=3)


if __name__ == "__main__":
    main()
