"""A long conversation: whether turns slow down or prompts grow, and how much of each is cached."""

import itertools
import json
import random
import statistics

from bench.harness import bridge_process, figure, median_ms
from tests.support.model import ScriptedModel

TURNS = 2_030
SUBJECTS = ["今日の晩ごはん", "週末の予定", "新しいルーター", "読みかけの本", "近所の猫"]


def prompt(request):
    return json.dumps(request.body["messages"], ensure_ascii=False)


def common_start(before, after):
    return next((n for n, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)


def main():
    choose = random.Random(1).choice

    def turn(bridge, thread="long"):
        return bridge.turn(f"{choose(SUBJECTS)}の話をしよう", threadId=thread)[1]

    with (
        ScriptedModel() as model,
        bridge_process(model.url) as old,
        bridge_process(model.url) as young,
    ):
        model.otherwise = "[happy]そうなんだ、いいね！もう少しくわしく聞かせて。"
        for bridge, number in itertools.product((old, young), range(50)):
            bridge.http.post("/api/memories", json={"text": f"ユーザーの{number}番目の好物は桃"})
        for _ in range(TURNS):
            turn(old)
        requests = list(model.requests)
        # Turn about, so that a change in the machine's speed falls on both alike.
        pairs = []
        for thread in "abcdefghij":
            for _ in range(19):
                turn(young, thread)
            pairs += [(turn(young, thread), turn(old)) for _ in range(10)]

    early, late = map(median_ms, zip(*pairs, strict=True))
    figure("Turns 20 to 29", early, "ms")
    figure("Turns from 2,030 on", late, "ms")
    figure("The later against the earlier, allowing 5% for noise", late / early, "x", at_most=1.05)
    # The window's start moves every ten turns, so whole tens are compared.
    prompts = [prompt(request) for request in requests]
    sizes = [statistics.mean(map(len, prompts[first : first + 30])) for first in (199, 1999)]
    figure("Prompt at turn 200", sizes[0], "chars")
    figure(
        "Prompt at turn 2,000, allowing 1% for wording",
        sizes[1],
        "chars",
        at_most=round(sizes[0] * 1.01),
    )
    systems = {request.system for request in requests}
    figure("Different system prompts", len(systems), at_most=1)
    total = sum(map(len, prompts[1:]))
    figure("Share that is the system prompt", 100 * len(min(systems)) * (TURNS - 1) / total, "%")
    shared = sum(itertools.starmap(common_start, itertools.pairwise(prompts)))
    figure("Share that starts exactly as the prompt before did", 100 * shared / total, "%")


if __name__ == "__main__":
    main()
