import ast
import re
from datetime import UTC, datetime
from string import Formatter

import pytest

from bridge.common.files import PACKAGE
from bridge.common.phrases import Phrases, owner_phrases, templates


def fields(language, manner="lively"):
    return {
        key: {name.partition(".")[0] for _, name, _, _ in Formatter().parse(template) if name}
        for key, template in templates(language, manner).items()
    }


def test_both_languages_have_the_same_phrases_with_the_same_fields():
    assert fields("en") == fields("ja")


def test_every_error_and_command_in_the_source_gives_its_phrase_the_fields_that_it_needs():
    tables = {"phrased": ("errors", 1), "tell": ("commands", 0), "command_text": ("commands", 0)}
    known, checked = fields("ja"), 0
    for path in PACKAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_bytes())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", "") in tables):
                continue
            table, position = tables[call.func.id]
            key, given = call.args[position], {keyword.arg for keyword in call.keywords}
            for each in (key.body, key.orelse) if isinstance(key, ast.IfExp) else (key,):
                if isinstance(each, ast.Constant):
                    advice = known.get(f"{table}.advice.{each.value}", set())
                    assert known[f"{table}.{each.value}"] | advice <= given, (path, each.value)
                    checked += 1
    assert checked > 200


@pytest.mark.parametrize(
    ("config", "variable", "language"),
    [
        ('# language = "en"', "", "ja"),
        ("\ufefflanguage='en'\r\nport = ”1”", "", "en"),
        ('language = "en"', "ja", "ja"),
        ("", "en", "en"),
    ],
)
def test_a_command_finds_the_language_even_in_a_broken_config(
    home, monkeypatch, config, variable, language
):
    home.mkdir()
    (home / "config.toml").write_bytes(config.encode())
    monkeypatch.setenv("BRIDGE_LANGUAGE", variable)
    assert owner_phrases().language == language


@pytest.mark.parametrize("language", ["ja", "en"])
def test_a_manner_rewords_only_phrases_that_exist_and_keeps_their_fields(language):
    assert fields(language, "calm") == fields(language)
    assert templates(language, "calm") != templates(language)


def test_the_calm_manner_leaves_no_lively_wording_in_what_is_spoken():
    spoken = {
        key: words
        for key, words in templates("ja", "calm").items()
        if words.startswith("[") or key.startswith("lanes.cause.")
    }
    assert not {key for key, words in spoken.items() if re.search("ちゃった|[てでる]ね|！", words)}


@pytest.mark.parametrize("manner", ["lively", "calm"])
def test_a_phrase_that_quotes_a_failure_leaves_the_apology_to_it(manner):
    for language, sorry in (("ja", "ごめん"), ("en", "Sorry")):
        quoting = [words for words in templates(language, manner).values() if "{why}" in words]
        assert quoting and not [words for words in quoting if sorry in words]


def test_times_are_said_as_a_person_says_them():
    say, nine = Phrases("ja"), datetime(2027, 1, 3, 21, tzinfo=UTC)
    assert say("lanes.at_time", at=nine) == "21時"
    assert say.spoken_moment(nine.replace(minute=5), nine) == "1月3日 日曜日の21時5分"
    assert say.spoken_moment(nine.replace(year=2028), nine) == "2028年1月3日 月曜日の21時"


def test_every_ending_of_a_plan_has_words_for_its_history():
    wording = templates("ja")
    endings = {key.rpartition(".")[2] for key in wording if key.startswith("ops.ending.")}
    remarks = {"done", "again", "late", "overdue", "reboot_needed", "no_reboot", "rolled_back"}
    assert not {name for name in endings - remarks if f"plans.cause.{name}" not in wording}
    actions = [key.removeprefix("ops.action.") for key in wording if key.startswith("ops.action.")]
    assert actions and all(f"plans.name.{action}" in wording for action in actions)


@pytest.mark.anyio
async def test_haruto_speaks_in_his_own_manner_with_no_setting(start_bridge):
    bridge = await start_bridge()
    assert "manner" not in (bridge.services.settings.home / "characters.json").read_text("utf-8")
    assert "頼んでくれる？" in await bridge.say("確定")
    await bridge.http.post("/api/characters/haruto/activate")
    assert "頼んでもらえるかな" in await bridge.say("確定")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("language", "expected"), [("ja", "記憶は見つからない"), ("en", "no memory")]
)
async def test_a_refusal_is_in_the_owners_language(start_bridge, language, expected):
    bridge = await start_bridge(language=language)
    response = await bridge.http.delete("/api/memories/7")
    assert response.status_code == 404 and expected in response.json()["error"]
