import asyncio
import io
import subprocess
import sys
from subprocess import PIPE

from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from bridge.cli.terminal.conversation import converse
from bridge.cli.terminal.screen import Screen
from bridge.cli.terminal.typed import interact
from bridge.common.invocation import localize
from bridge.reports.outbox import Report
from tests.support.bridge import eventually
from tests.support.mock_api import SearchResults


async def chat(*words, typed=b""):
    argv = [sys.executable, "-m", "bridge", "chat", *words]
    process = await asyncio.create_subprocess_exec(*argv, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    out, err = await process.communicate(typed)
    return process.returncode, out.decode().splitlines(), err.decode()


async def test_words_or_piped_lines_are_answered_in_plain_text(bridge, model):
    model.script("[happy]やあ。", "[sad]いち。", "に。")
    assert await chat("good", "morning") == (0, ["やあ。"], "")
    assert model.last.last_user.endswith("good morning")
    assert await chat(typed="\ufeff一\r\n\r\n二".encode()) == (0, ["いち。", "に。"], "")
    assert "good morning" in model.last.raw


async def test_a_slow_answer_is_waited_for_although_a_window_is_open(start_bridge, model):
    bridge = await start_bridge(lanes=["gemini"], lookup_patience_seconds=0.000001)
    model.script("<search>天気</search>", SearchResults("晴れ"), "晴れだよ。")
    out = io.StringIO()
    async with (
        bridge.window(),
        converse(bridge.services.settings, "t", Screen(out)) as conversation,
    ):
        await conversation.say("天気は？")
    assert "晴れだよ。" in out.getvalue()


async def test_with_no_bridge_it_says_how_to_start_one(bridge):
    await bridge.stop()
    status, out, err = await chat("やあ")
    assert (status, out) == (1, [])
    assert localize("avatar-bridge serve") in err


async def test_reports_arrive_between_turns_and_after_a_restart(bridge, start_bridge, model):
    out = io.StringIO()
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        async with converse(bridge.services.settings, "terminal", Screen(out)) as conversation:
            session = asyncio.create_task(interact(conversation))
            keys.send_text("やあ\r書きかけ")
            await eventually(lambda: "うん。" in out.getvalue())
            bridge = await start_bridge(port=bridge.services.settings.port)
            await bridge.services.outbox.post(Report("test", "[happy]終わったよ。"))
            await eventually(lambda: not bridge.services.outbox.waiting())
            keys.send_text("の続き\r/exit\r")
            await session
    assert "ブリッジが戻ったよ。\n終わったよ。\n" in out.getvalue()
    assert "書きかけの続き" in model.last.last_user


def test_the_typed_chat_does_not_need_the_voice_extra():
    code = "import sys; sys.modules['faster_whisper'] = None; import bridge.cli.terminal.typed"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
