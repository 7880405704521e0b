import json
import re

import pytest

from tests.support.mock_api import ToolUse
from tests.support.sshd import Sshd

REQUEST = "marsのアップデートして"


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path / "mars") as server:
        yield server


class Gate:
    """An action that starts, and then runs until the test lets it end."""

    def __init__(self, sshd):
        self._opened = sshd.folder / "opened"
        self._sshd = sshd
        wait = f'for _ in $(seq 1500); do [ -e "{self._opened}" ] && break; sleep 0.02; done'
        sshd.program("slow", f'echo $PPID >"{sshd.folder}/pid"; {wait}; echo all done')

    def runs(self):
        return len(self._sshd.calls("slow"))

    def open(self):
        self._opened.touch()


@pytest.fixture
def gate(sshd):
    gate = Gate(sshd)
    yield gate
    gate.open()


class Lab:
    """A bridge with the host mars, and the owner's side of an investigation."""

    def __init__(self, start_bridge, model, sshd):
        self._start_bridge = start_bridge
        self._model = model
        self._sshd = sshd

    async def start(self, mars=None, **config):
        hosts = {"mars": self._sshd.host | {"aliases": ["マーズ"]} | (mars or {})}
        config["hosts"] = hosts | config.get("hosts", {})
        config.setdefault("investigate_lanes", ["local"])
        config.setdefault("actions", {"slow": {"argv": ["slow"], "hosts": ["mars"]}})
        config["ops"] = {"investigation_rounds": 1} | config.get("ops", {})
        self.bridge = await self._start_bridge(**config)
        self.ops = self.bridge.services.ops
        self.say = self.bridge.say
        return self

    async def ask(self, *replies, text=REQUEST):
        """The owner asks, and the investigator's model gives these replies."""
        self._model.script(f"[happy]調べておくね。<investigate>{text}</investigate>", *replies)
        return await self.say(text)

    async def report(self):
        async with self.bridge.window() as window:
            return await window.report()

    async def investigate(self, *calls, findings="[neutral]見てきたよ。"):
        """Each call is a tool's arguments. Gives the report."""
        uses = [ToolUse("propose" if "reason" in call else "probe", call) for call in calls]
        await self.ask(*uses, findings)
        return await self.report()

    async def propose(self, *actions, host="mars", **args):
        """Gives the line that approves each."""
        steps = [{"action": it, "args": args} for it in actions]
        calls = [{"host": host, "steps": [step], "reason": "必要"} for step in steps]
        return re.findall(r"^承認 plan_\w+$", await self.investigate(*calls), re.MULTILINE)

    async def run(self, action, **args):
        [line] = await self.propose(action, **args)
        await self.say(line)
        return await self.report()

    async def plan(self, line):
        return (await self.bridge.http.get(f"/api/plans/{line.split()[1]}")).json()

    async def probe(self, name, /, host="mars", **args):
        body = json.dumps({"host": host, "name": name, "args": args})
        answer = (await self.bridge.http.post("/api/probe", content=body)).json()
        return answer[0] if isinstance(answer, list) and len(answer) == 1 else answer


@pytest.fixture
def idle_lab(start_bridge, model, sshd):
    return Lab(start_bridge, model, sshd)


@pytest.fixture
async def lab(idle_lab):
    return await idle_lab.start()
