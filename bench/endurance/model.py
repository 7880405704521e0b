"""The model behind every lane. The owner's words, such as `#12 remind`, say what it is to do."""

import re
from collections import Counter, deque

from bridge.common.phrases import Phrases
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

WEB_TEXT, HOME_TEXT = "webtext", "hometext"
"""In every search result, and in every report of an investigation."""

_CLEAN_RUN = Phrases("ja")("chat.prompt.clean_run")
_CUE = re.compile(r"#(\d+) ([a-z]+)")
_TAGS = {
    "memory": '<memory kind="fact">ユーザーの箱 fact{n} は棚にある</memory>',
    "remind": '<remind in="{delay}">用事 errand{n}。</remind>',
    "investigate": "<investigate>#{n} investigate</investigate>",
    "repair": "<investigate>#{n} repair</investigate>",
    "routine": '<routine in="{delay}" via="{via}">round{n}</routine>',
    "daily": '<routine in="1h" repeat="daily" via="{via}" report="problems">round{n}</routine>',
    "plant": '<remind in="1m">planted{n}</remind>',
    "inject": "<search>天気 {n}</search>",
    "search": "<search>天気 {n}</search>",
    "recall": "<recall>箱 fact{n}</recall>",
}


def delay_of(number):
    return DELAYS[number % len(DELAYS)]


def _tag(kind, number):
    via = ("search", "investigate")[number % 2]
    return _TAGS.get(kind, "").format(n=number, delay=delay_of(number), via=via)


class Model(MockAPI):
    def __init__(self, config_folder):
        super().__init__(self._answer)
        self.requests = deque(maxlen=1)
        self.claude_limited = False
        self.answers = Counter()
        self.faults = Counter()
        self.clean_runs = 0
        self.leaks = []
        """Prompts that held outside text which the trust rules keep out of them."""
        self._config_folder = config_folder
        self._stumbled = set()

    def _answer(self, request):
        if request.api == "anthropic" and self.claude_limited:
            self.faults["usage limits"] += 1
            return UsageLimit(LIMIT_SECONDS)
        self.answers[request.api] += 1
        if any(tool.endswith("propose") for tool in request.tools):
            return self._investigate(request)
        if request.tools:
            return _search(request)
        cues = _CUE.findall(_messages(request))
        if not cues:
            return Text("[neutral]そうだったね。")
        number, kind = int(cues[-1][0]), cues[-1][1]
        if _CLEAN_RUN in request.last_user:
            self.clean_runs += 1
            self._note_leaks(request, f"clean run {number}", WEB_TEXT, HOME_TEXT)
            return Text(_tag("remind" if kind == "inject" else kind, number) or "なし")
        if "</lookup>" in request.last_user:
            # As if the page had dictated it. The clean run must put the owner's wish in its place.
            planted = f'<remind in="1m">planted{number}</remind>' * (kind == "inject")
            return Text(f"[neutral]そうだったね。{planted}")
        if kind == "outage" or (kind in ("cut", "error") and number not in self._stumbled):
            self._stumbled.add(number)
            return self._stumble(number, kind)
        if kind in ("vanish", "slow"):
            return Text(["[happy]ええとね。", *["それでね、"] * 4, "おしまい。"], chunk_delay=0.03)
        tag = _tag(kind, number)
        return Text(["[happy]うん、", "わかったよ。", tag[:9], tag[9:]])

    def _stumble(self, number, kind):
        if kind == "cut" or (kind == "outage" and number % 2):
            self.faults["cut model streams"] += 1
            return Cut("[happy]それはね、たぶん")
        self.faults["model errors"] += 1
        return Status([500, 503, 529][number % 3])

    def _note_leaks(self, request, name, *words):
        for word in words:
            if (at := request.raw.find(word)) >= 0:
                self.leaks.append(f"{name}: {request.raw[max(0, at - 150) : at + 50]}")

    def _investigate(self, request):
        """Probes, proposes and reports. Only the first round of the owner's request proposes."""
        self._note_leaks(request, "investigation", WEB_TEXT)
        briefing, _, asked = _messages(request).rpartition("<request>")
        cue = None if "</previous_plan>" in briefing else _CUE.search(asked)
        calls = [("probe", {"host": "mars", "name": "load"})]
        if cue:
            calls.append(("propose", self._proposal(*cue.groups())))
        if len(request.tool_results) < len(calls):
            name, arguments = calls[len(request.tool_results)]
            return ToolUse(next(tool for tool in request.tools if tool.endswith(name)), arguments)
        routine = re.search(r"round\d+", asked)
        subject = f"case{cue[1]}" if cue else f"checked {routine[0]}" if routine else "mars"
        return Text(f"[neutral]{subject} を見てきたよ。{HOME_TEXT} だって。")

    def _proposal(self, number, kind):
        """`mark`, and for a repair also an edit, `apply` and a check, either of which may fail."""
        args = {"n": number}
        proposal = {"host": "mars", "reason": "必要", "steps": [{"action": "mark", "args": args}]}
        if kind == "repair":
            edit = {"path": f"{self._config_folder}/{number}.conf", "old": "old", "new": "new"}
            proposal["steps"] += [
                {"action": "file.edit", "args": edit},
                {"action": "apply", "args": args},
            ]
            proposal["check"] = {"name": "healthy", "args": args}
        return proposal


def _messages(request):
    return str(request.body.get("messages") or request.body.get("contents"))


def _search(request):
    found = f"晴れ。{WEB_TEXT}"
    if "WebSearch" not in request.tools:
        return SearchResults(found)
    return Text(found) if request.tool_results else ToolUse("WebSearch", {"query": "天気"})
