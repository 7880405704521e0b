"""What the real Gemini CLI cannot be made to do, and Antigravity, on a scripted program."""

import json
import sys

import acp  # noqa: F401 - under Wine, importing it can use up the first turn's time limit
import pytest

from bridge.common.errors import UnavailableError
from tests.support.lanes import task

PROGRAM = """
import json, pathlib, sys
name, listed, act = sys.argv[1:4]
if sys.argv[4] == "agents":
    found = pathlib.Path.home().glob(".gemini/config/agents/*/agent.md")
    sys.exit(print(*[path.parent.name for path in found if listed]))

def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

def update(**update):
    say(method="session/update", params={"sessionId": "s", "update": update})

for line in sys.stdin:
    asked = json.loads(line)
    result = {"agentInfo": {"name": name}, "sessionId": "s", "stopReason": "end_turn"}
    if asked.get("method") == "session/prompt":
        if act == "tool":
            update(sessionUpdate="tool_call")
        elif act == "die":
            sys.exit("out of memory")
        elif act:
            say(id="mine", method=act, params={"sessionId": "s"})
            assert "selected" not in input()
        text = json.dumps([sys.argv[4:], asked["params"]["prompt"][0]["text"]])
        update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})
    say(id=asked.get("id"), result=result)
"""


def scripted(name="Antigravity ACP Server", listed="yes", act=""):
    command = [sys.executable, "-I", "-S", "-c", PROGRAM, name, listed, act]
    return {"program": "Antigravity", "command": command}


async def test_antigravity_runs_as_an_agent_without_tools(start_lanes, tmp_path):
    lanes = await start_lanes("agent", agent=scripted())
    argv, opening = json.loads((await lanes.complete(task(system="PERSONA"))).text)
    assert (argv, "PERSONA" in opening) == (["acp", "--agent", "avatar-bridge-no-tools"], True)
    [definition] = tmp_path.glob("user/.gemini/config/agents/*/agent.md")
    assert "\ntools: []\n" in definition.read_text("utf-8")


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (scripted(listed=""), "does not list"),
        (scripted(name="another"), "is not antigravity"),
        (scripted(act="tool"), "called a tool"),
        (scripted(act="session/request_permission"), "asked for session/request_permission"),
        (scripted(act="fs/read_text_file"), "asked for fs/read_text_file"),
        (scripted(act="terminal/create"), "asked for terminal/create"),
        (scripted(act="die"), "out of memory"),
        ({"command": ["no-such-agent"]}, "no-such-agent is not installed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_the_turn_fails_and_names_the_cause(start_lanes, agent, cause):
    lanes = await start_lanes("agent", agent=agent)
    with pytest.raises(UnavailableError) as failure:
        await lanes.complete(task())
    assert cause in failure.value.advice
