import asyncio
import json

from typer.testing import CliRunner

from bench.harness import bridge_process
from bridge.cli.main import app
from bridge.common.errors import InputError
from tests.support.ports import free_port


def memory(*words):
    result = CliRunner().invoke(app, ["memory", *map(str, words)])
    if result.exception:
        assert isinstance(result.exception, InputError), result.exception
        return str(result.exception)
    return result.stdout


def test_every_command_works_with_no_bridge(monkeypatch, tmp_path):
    monkeypatch.setenv("BRIDGE_PORT", str(free_port()))
    memory("add", "猫が好き", "--pin")
    memory("add", "犬が好き")
    assert "No memory says exactly that" in memory("forget", "好き")
    assert "犬" not in memory("search", "猫")
    assert "犬が好き" in memory("forget", "２")
    memory("export", file := tmp_path / "all.jsonl")
    exported = memory("export")
    assert [json.loads(line)["text"] for line in exported.splitlines()] == ["猫が好き"]

    monkeypatch.setenv("BRIDGE_HOME", str(tmp_path / "another"))
    assert "1 件取り込んだ" in memory("import", file)
    assert "0 件取り込んだ" in memory("import", file)
    assert memory("export") == exported


def test_a_mistyped_kind_is_refused_and_export_overwrites_only_an_export(tmp_path):
    assert "no kind 'helth'" in memory("add", "喘息がある", "--kind", "helth")
    memory("add", "喘息がある", "--kind", "Health")
    (notes := tmp_path / "notes.txt").write_text("mine", encoding="utf-8")
    assert "not an export" in memory("export", notes) and notes.read_bytes() == b"mine"
    assert all("記憶 1 件" in memory("export", tmp_path / "all.jsonl") for _ in range(2))


def test_import_reads_a_windows_file_and_takes_nothing_from_a_bad_one(tmp_path):
    file = tmp_path / "in.jsonl"
    file.write_text('{"text": "柏に住む"}\n\n{"txt": 1}\n', encoding="utf-16", newline="\r\n")
    assert memory("import", file).startswith("Line 3: text")
    assert "柏" not in memory("list")
    lines = '{"text": "柏に住む"}\n\n{"text": "晴れた", "day": "2027-01-02"}\n'
    file.write_text(lines, encoding="utf-8-sig", newline="\r\n")
    memory("import", file)
    assert "柏に住む" in memory("list") and "2027-01-02  晴れた" in memory("list", "--diary")


def test_import_takes_a_top_heading_for_the_title_only_if_it_is_alone(tmp_path):
    (file := tmp_path / "in.md").write_text(
        "# 妻\n- 誕生日は春\n# 母\n- 誕生日は秋", encoding="utf-8"
    )
    memory("import", file)
    file.write_text("# メモ\n- 猫が好き", encoding="utf-8")
    assert "# メモ" in memory("import", file)
    texts = [json.loads(line)["text"] for line in memory("export").splitlines()]
    assert texts == ["妻: 誕生日は春", "母: 誕生日は秋", "猫が好き"]


def test_import_keeps_uses_drops_colour_codes_and_refuses_two_entries_for_a_day(tmp_path):
    file = tmp_path / "in.jsonl"
    lines = [json.dumps({"text": text, "day": "2027-01-02"}) for text in ("晴れた", "曇った")]
    file.write_text("\n".join(lines), encoding="utf-8")
    assert memory("import", file).startswith('Line 2: "day"')
    file.write_text(json.dumps({"text": "\x1b[32m柏に住む\x1b[0m", "uses": 7}), encoding="utf-8")
    memory("import", file)
    assert json.loads(memory("export")).items() >= {"text": "柏に住む", "uses": 7}.items()


async def test_a_running_bridge_sees_a_change_on_its_next_turn(bridge, model):
    await bridge.say("やあ")
    await asyncio.to_thread(memory, "add", "猫が好き")
    await bridge.say("やあ")
    assert "猫が好き" in model.last.system
    assert "猫が好き" in await asyncio.to_thread(memory, "search", "猫")
    await asyncio.to_thread(memory, "forget", "猫が好き")
    await bridge.say("やあ")
    assert "猫が好き" not in model.last.system


def test_killing_the_bridge_after_a_reply_loses_no_memory(model, monkeypatch):
    model.script("うん。<memory>猫が好き</memory>")
    with bridge_process(model.url) as bridge:
        bridge.turn("猫が好きなんだ")
        bridge.process.kill()
        bridge.process.wait()
        monkeypatch.setenv("BRIDGE_HOME", str(bridge.home))
        assert "猫が好き" in memory("list")
