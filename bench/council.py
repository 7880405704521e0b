"""A council takes one model call a round, plus at most 100 ms: `python -m bench.council`."""

import json
import re
import time

from bench.harness import bridge_process, figure, median_ms
from bridge.common.phrases import Phrases
from tests.support.mock_api import MockAPI, Text

CALL_SECONDS = 0.5
SITTINGS = 3
SETTLE_SECONDS = 3
"""Just after /health answers, the chat model's own process is still starting."""
say = Phrases("ja")


def member(request):
    if say("council.prompt.system") not in request.system:
        topic = re.findall("split|unanimous", request.last_user)[-1]
        return Text(f"<council>{topic}</council>", first_delay=CALL_SECONDS)
    topic = request.last_user.partition(say("council.prompt.topic", topic=""))[2]
    against = "split" in topic and say("council.prompt.risk") in topic
    ballot = {"vote": "reject" if against else "approve", "reason": "そう思う。"}
    return Text(json.dumps(ballot), first_delay=CALL_SECONDS)


def council_seconds(bridge, api, lines, topic, words="、みんなで決めて"):
    """The seconds from the chat model's answer, which takes a call too, to the report."""
    before = len(api.requests)
    bridge.turn(topic + words)
    report = json.loads(next(line for line in lines if "【評議会】" in line).removeprefix("data: "))
    seconds = time.monotonic() - api.requests[before].at - CALL_SECONDS
    assert "可決" in report["text"], report
    assert (say("council.card.second_round") in report["text"]) == (topic == "split"), report
    bridge.http.post(f"/events/{report['id']}/ack").raise_for_status()
    return seconds


def main():
    for lane in "local", "gemini", "claude":
        with (
            MockAPI(member) as api,
            bridge_process(api.url, lanes=[lane]) as bridge,
            bridge.http.stream("GET", "/events") as events,
        ):
            lines = events.iter_lines()
            time.sleep(SETTLE_SECONDS)
            first = council_seconds(bridge, api, lines, "unanimous") - CALL_SECONDS
            figure(
                f"{lane}: the first council, beyond its model call", first * 1000, "ms", at_most=100
            )
            for topic, rounds in ("unanimous", 1), ("split", 2):
                seconds = [council_seconds(bridge, api, lines, topic) for _ in range(SITTINGS)]
                added = median_ms(seconds) - rounds * CALL_SECONDS * 1000
                figure(f"{lane}: {topic}, beyond a model call a round", added, "ms", at_most=100)
            seconds = [council_seconds(bridge, api, lines, "unanimous", "") for _ in range(2)]
            added = median_ms(seconds) - CALL_SECONDS * 1000
            figure(f"{lane}: asked in words that do not foretell a council", added, "ms")


if __name__ == "__main__":
    main()
