import json

import pytest
from typer.testing import CliRunner

from bridge.cli.main import app
from bridge.common.errors import BridgeError, NotFoundError
from bridge.desktop.character_files import read_character
from tests.support.voice_engine import LUX, LUX_LINK, VoiceEngine, aivmx


@pytest.fixture
def engine(monkeypatch):
    with VoiceEngine() as engine:
        monkeypatch.setenv("BRIDGE_AVATAR__AIVIS_SPEECH_URL", f"{engine.url}/")
        monkeypatch.setenv("BRIDGE_AVATAR__VOICEVOX_URL", "")
        yield engine


def avatar(*words):
    return CliRunner().invoke(app, ["avatar", *map(str, words)], catch_exceptions=False).output


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("ｌｕｘ ", "1234567008"),
        ("Lux／おちつき", "1234567009"),
        ("１２３４５６７００９", "1234567009"),
        ("Nox", "7"),
    ],
)
def test_a_voice_is_found_by_id_or_by_name_as_people_type_it(engine, home, name, style):
    engine.speakers |= LUX | {"Luxe": {"ノーマル": 5}, "Nox（低音）": {"ノーマル": 7}}
    avatar("voice", "use", "ハルト", name)
    haruto = read_character(home, "haruto")
    assert (haruto.voice.speaker, haruto.aliases) == (style, ["ハルト", "はると"])


def test_a_name_that_is_only_similar_or_fits_two_voices_picks_none(engine):
    engine.speakers |= {"Luxe": {"a": 5}, "Nox (old)": {"a": 6}, "Nox (new)": {"a": 7}}
    with pytest.raises(NotFoundError, match="入っていない"):
        avatar("voice", "use", "haruto", "Lux")
    with pytest.raises(NotFoundError, match="いくつもある") as refusal:
        avatar("voice", "use", "haruto", "Nox")
    assert "Nox (new) (7), Nox (old) (6)" in refusal.value.advice


def test_a_voice_is_installed_from_a_file_or_a_link(engine, tmp_path):
    (file := tmp_path / "低い 声.aivmx").write_bytes(aivmx({"Nox": {"ノーマル": 7}}))
    assert "7  Nox/ノーマル" in avatar("voice", "install", f'"{file}"')
    assert "Lux/おちつき" in avatar("voice", "install", LUX_LINK)
    assert "もう入っていた" in avatar("voice", "install", LUX_LINK)
    assert len(avatar("voice", "list").splitlines()) == 5


def test_each_failure_names_its_cause(engine, tmp_path):
    def cause(*words):
        with pytest.raises(BridgeError) as failure:
            avatar(*words)
        return f"{failure.value} {failure.value.advice}"

    (junk := tmp_path / "junk.aivmx").write_bytes(b"junk")
    assert "形式が正しくありません" in cause("voice", "install", junk)
    assert "absent.aivmx" in cause("voice", "install", tmp_path / "absent.aivmx")
    assert "avatar.voicevox_url" in cause("voice", "list", "--engine", "voicevox")
    assert "haruno, haruto" in cause("voice", "use", "nobody", "まお")
    assert "not a .vrm file" in cause("vrm", "haruno", junk)
    engine.__exit__()
    assert f"AivisSpeech を {engine.url}" in cause("voice", "list")


def test_a_character_is_given_a_vrm_by_its_full_path(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "春乃.vrm").write_bytes(b"glTF")
    avatar("vrm", "Haruno", "春乃.vrm")
    assert read_character(home, "haruno").vrm == str(tmp_path / "春乃.vrm")


def test_of_two_characters_with_one_name_the_id_decides(home, tmp_path):
    (model := tmp_path / "a.vrm").write_bytes(b"glTF")
    names = {"summer": "Haruno", "haruno": "Haruno", "one": "Mio", "two": "Mio"}
    home.mkdir()
    cast = [{"id": each, "name": name} for each, name in names.items()]
    (home / "characters.json").write_text(json.dumps(cast), encoding="utf-8")
    avatar("vrm", "haruno", model)
    with pytest.raises(NotFoundError, match="one, two"):
        avatar("vrm", "Mio", model)
    assert [each for each in names if read_character(home, each).vrm] == ["haruno"]
