"""The model behind every lane. The owner's words, such as `#12 remind`, say what it is to do."""

import re
from collections import Counter, deque

from tests.support.mock_api import (
    Cut,
    MockAPI,
    SearchResults,
    Status,
    Text,
    ToolUse,
    UsageLimit,
)

LIMIT_SECONDS = 3600
DELAYS = ["1m", "20m", "3h", "2d", "3000d"]
"""Of reminders. The last is still to come when the run ends."""

_CUE = re.compile(r"#(\d+) ([a-z]+)")
_TAGS = {
    "memory": '<memory kind="fact">ユーザーの箱 fact{n} は棚にある</memory>',
    "remind": '<remind in="{delay}">用事 errand{n}。</remind>',
    "investigate": "<investigate>#{n} investigate</investigate>",
    "search": "<search>天気 {n}</search>",
    "recall": "<recall>箱 fact{n}</recall>",
}


def delay_of(number):
    return DELAYS[number % len(DELAYS)]


class Model(MockAPI):
    def __init__(self):
        super().__init__(self._answer)
        self.requests = deque(maxlen=1)
        self.claude_limited = False
        self.answers = Counter()
        self.faults = Counter()
        self._stumbled = set()

    def _answer(self, request):
        if request.api == "anthropic" and self.claude_limited:
            self.faults["usage limits"] += 1
            return UsageLimit(LIMIT_SECONDS)
        self.answers[request.api] += 1
        if any(tool.endswith("propose") for tool in request.tools):
            return _investigate(request)
        if request.tools:
            return _search(request)
        cues = _CUE.findall(request.last_user)
        if not cues or "</lookup>" in request.last_user:
            return Text("[neutral]そうだったね。")
        number, kind = int(cues[-1][0]), cues[-1][1]
        if kind == "outage" or (kind in ("cut", "error") and number not in self._stumbled):
            self._stumbled.add(number)
            return self._stumble(number, kind)
        if kind in ("vanish", "slow"):
            return Text(["[happy]ええとね。", *["それでね、"] * 4, "おしまい。"], chunk_delay=0.03)
        tag = _TAGS.get(kind, "").format(n=number, delay=delay_of(number))
        return Text(["[happy]うん、", "わかったよ。", tag[:9], tag[9:]])

    def _stumble(self, number, kind):
        if kind == "cut" or (kind == "outage" and number % 2):
            self.faults["cut model streams"] += 1
            return Cut("[happy]それはね、たぶん")
        self.faults["model errors"] += 1
        return Status([500, 503, 529][number % 3])


def _search(request):
    if "WebSearch" not in request.tools:
        return SearchResults("晴れ。")
    return Text("晴れ。") if request.tool_results else ToolUse("WebSearch", {"query": "天気"})


def _investigate(request):
    """Probes, proposes to run `mark NUMBER`, and reports. An automatic one proposes nothing."""
    messages = request.body.get("messages") or request.body["contents"]
    cue = _CUE.search(str(messages).rpartition("<request>")[2])
    calls = [("probe", {"host": "mars", "name": "load"})]
    if cue:
        proposal = {"host": "mars", "action": "mark", "args": {"n": cue[1]}, "reason": "必要"}
        calls.append(("propose", proposal))
    if len(request.tool_results) >= len(calls):
        return Text(f"[neutral]case{cue[1]} を見てきたよ。" if cue else "[neutral]見てきたよ。")
    name, arguments = calls[len(request.tool_results)]
    return ToolUse(next(tool for tool in request.tools if tool.endswith(name)), arguments)
