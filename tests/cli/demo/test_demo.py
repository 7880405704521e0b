import os
import subprocess
import sys

from bridge.cli.demo.script import Script, ScriptedRequest
from bridge.common.phrases import templates


def test_it_walks_through_everything_and_touches_nothing_of_the_owners(model, home, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    owners = {"TMPDIR": str(scratch), "BRIDGE_LANES": '["gemini"]', "HTTP_PROXY": model.url}
    demo = subprocess.run(
        [sys.executable, "-m", "bridge", "demo"],
        env=os.environ | owners,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert (demo.returncode, demo.stderr) == (0, "")
    rest = demo.stdout
    repair = ["+photos=photos", "album.conf を書き換えたよ", "done（approved_by_user）"]
    for expected in (
        "THE MODEL IS SCRIPTED",
        "サーバのことならまかせて",
        "辛いカレーはどう？",
        "【出典】",
        *(["Windows はホストになれない"] if sys.platform == "win32" else repair),
        "【リマインダー】",
        "続きからそのまま話せるよ",
        "claude/scripted-demo: 利用上限",
    ):
        assert expected in rest
        rest = rest.partition(expected)[2]
    assert not model.requests
    assert not home.exists()
    assert [*scratch.iterdir(), *(tmp_path / "user").iterdir()] == []


def test_both_languages_have_an_answer_to_every_line_and_own_up_to_any_other():
    ja, en = Script("ja"), Script("en")
    assert ja.typed.keys() == en.typed.keys()
    for script in (ja, en):
        off_script = script.answer(ScriptedRequest(True, "", "something else", [], []))
        assert script.typed["weather"] in off_script
        lines = [script.typed[key] for key in script.typed.keys() - {"status"}]
        ideas = [v for k, v in templates(script.language).items() if ".talk.idea." in k]
        assert ideas
        for line in lines + ideas:
            assert script.answer(ScriptedRequest(False, "", line, [], [])) != off_script


def test_serving_loads_none_of_the_demo():
    check = "import sys, bridge.cli, bridge.server; sys.exit('bridge.demo' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
