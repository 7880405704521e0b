"""What the speech filter costs: `python -m bench.speech`."""

import time
from collections.abc import Callable
from functools import partial

from bridge.speech import SpeechFilter, hide_plan_ids

TAGS = frozenset({"search", "kb", "recall", "memory", "remind", "reminders", "investigate"})
REPLIES = {
    "Japanese": "[happy]おかえり。今日は一日よく晴れて、夕方から少し冷えるみたいだよ。",
    "English": "[neutral]The backup finished at half past three, and all of it was fine. ",
    "markdown and tags": "## 予定\n- **朝** は[案内](https://a.example/b)を読む🎉<kb>手順</kb>\n",
}
HOSTILE = ["<", "[", "[kb]", "<search>", "<a b=“", "](", "<!--", "`", "*", "plan_0", "<kb:<"]
TOKEN = 4


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """CPU time of one run, from the best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for _ in range(repeats):
            work()
        rounds.append((time.process_time() - start) / repeats)
    return min(rounds)


def stream(unit: str, length: int) -> None:
    text = (unit * length)[:length]
    speech = SpeechFilter(TAGS)
    for at in range(0, length, TOKEN):
        speech.feed(text[at : at + TOKEN])
    speech.close()


def show(name: str, figure: float, unit: str, target: float) -> None:
    print(f"{name:<52}{figure:>8.1f} {unit:<3} target: at most {target}")


def main() -> None:
    show("making a filter", seconds(partial(SpeechFilter, TAGS), 50_000) * 1e6, "µs", 5)
    for name, reply in REPLIES.items():
        each = seconds(partial(stream, reply, 50_000 * TOKEN)) / 50_000
        show(f"one {TOKEN}-character chunk, {name}", each * 1e6, "µs", 20)

    prompt = "".join(REPLIES.values()).replace("fine", "in_order") * 150
    hiding = seconds(partial(hide_plan_ids, prompt), 5000)
    show(f"hide_plan_ids, {len(prompt):,} characters with no id", hiding * 1e6, "µs", 50)

    small = {unit: seconds(partial(stream, unit, 10_000)) for unit in HOSTILE}
    worst = max(small, key=small.__getitem__)
    show(f"worst hostile reply ({worst}), 10,000 characters", small[worst] * 1e3, "ms", 250)
    growth = seconds(partial(stream, worst, 100_000)) / small[worst]
    show("the same at ten times the size", growth, "×", 12)


if __name__ == "__main__":
    main()
