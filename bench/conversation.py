"""A long conversation: whether turns slow down or prompts grow, and how much of each is cached."""

import json
import os
import random
import statistics

from bench.harness import bridge_process, figure, median_ms
from tests.support.model import ScriptedModel

TURNS = 2_030
SUBJECTS = ["今日の晩ごはん", "週末の予定", "新しいルーター", "読みかけの本", "近所の猫"]


def prompt(request):
    return json.dumps(request.body["messages"], ensure_ascii=False)


def main():
    choose = random.Random(1).choice
    with ScriptedModel() as model, bridge_process(model.url) as bridge:
        model.otherwise = "[happy]そうなんだ、いいね！もう少しくわしく聞かせて。"
        for number in range(100):
            bridge.http.post("/api/memories", json={"text": f"ユーザーの{number}番目の好物は桃"})
        for _ in range(50):
            bridge.turn("準備運動", threadId="warm-up")
        model.requests.clear()
        seconds = [bridge.turn(f"{choose(SUBJECTS)}の話をしよう")[1] for _ in range(TURNS)]

    # The window's start moves every ten turns, so whole tens are compared.
    early, late = median_ms(seconds[19:49]), median_ms(seconds[1999:2029])
    figure("Turns 20 to 49", early, "ms")
    figure("Turns 2,000 to 2,029", late, "ms")
    figure("The later against the earlier, allowing 10% for noise", late / early, "x", at_most=1.1)
    prompts = [prompt(request) for request in model.requests]
    sizes = [statistics.mean(map(len, prompts[first : first + 30])) for first in (199, 1999)]
    figure("Prompt at turn 200", sizes[0], "chars")
    figure(
        "Prompt at turn 2,000, allowing 1% for wording", sizes[1], "chars", at_most=sizes[0] * 1.01
    )
    systems = {request.system for request in model.requests}
    figure("Different system prompts", len(systems), at_most=1)
    total = sum(map(len, prompts[1:]))
    figure("Share that is the system prompt", 100 * len(min(systems)) * (TURNS - 1) / total, "%")
    shared = sum(len(os.path.commonprefix(prompts[n : n + 2])) for n in range(TURNS - 1))
    figure("Share that starts exactly as the prompt before did", 100 * shared / total, "%")


if __name__ == "__main__":
    main()
