import hashlib
import io
import shutil
import subprocess
import sys
from pathlib import Path

import py7zr
import pytest
from typer.testing import CliRunner

from bridge.cli.main import app
from bridge.common.errors import UnavailableError
from bridge.desktop.overlay import overlay_is_current
from bridge.desktop.programs import engine_executable, engine_program
from bridge.install.autostart import shortcut_paths, write_shortcut
from bridge.install.engine import install_engine
from bridge.settings.characters import read_characters
from bridge.settings.home import load_settings
from tests.support.desktop import aituberkit, posix_only
from tests.support.voice_engine import LUX_LINK, VoiceEngine

pytestmark = posix_only
URL = "http://127.0.0.1:9/engine.7z.001"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "山田 太郎" / ".avatar-bridge"


@pytest.fixture(autouse=True)
def offline(isolated, monkeypatch):
    monkeypatch.setenv("BRIDGE_MEMORY__MODEL", "none")
    monkeypatch.setenv("BRIDGE_AVATAR__AIVIS_SPEECH_URL", "http://127.0.0.1:9")


@pytest.fixture
def release(httpx_mock):
    """The SHA-256 of the archive that is served, once."""
    archive = io.BytesIO()
    with py7zr.SevenZipFile(archive, "w") as packed:
        packed.writestr("#!/bin/sh\n", "Linux-x64/run")
    httpx_mock.add_response(url=URL, content=archive.getvalue())
    return hashlib.sha256(archive.getvalue()).hexdigest()


def setup(*options, answers=()):
    typed = "".join(f"{answer}\n" for answer in answers)
    result = CliRunner().invoke(app, ["setup", *map(str, options)], typed, catch_exceptions=False)
    return result.exit_code, result.output


def test_a_dry_run_changes_nothing(tmp_path):
    kit = aituberkit(tmp_path / "kit")
    before = set(tmp_path.rglob("*"))

    status, said = setup("--dry-run", "--aituberkit", kit)

    assert status == 0 and "予定: AivisSpeech Engine" in said
    assert set(tmp_path.rglob("*")) == before


def test_it_sets_up_once_and_uninstalling_keeps_the_data(home, tmp_path, release):
    kit = aituberkit(tmp_path / "アバター kit")

    assert setup("--aituberkit", kit, "--engine-release", URL, release)[0] == 0

    assert overlay_is_current(kit) and all(map(Path.exists, shortcut_paths()))
    assert engine_program(load_settings(home)).argv[1:3] == ["--host", "127.0.0.1"]
    status, said = setup()
    assert status == 0 and "実行中" not in said

    assert setup("--uninstall")[0] == 0

    assert not any(map(Path.exists, [*shortcut_paths(), engine_executable(home)]))
    assert not (kit / "src/pages/bridge.tsx").exists()
    assert (home / "token").exists() and (home / "characters.json").exists()


def test_a_wrong_download_is_refused_and_holds_up_nothing_else(home, tmp_path, release):
    kit = aituberkit(tmp_path / "kit")

    status, said = setup("--aituberkit", kit, "--engine-release", URL, "0" * 64)

    assert status == 1 and f"ではなく {release}" in said
    assert not list((home / "engine").iterdir()) and overlay_is_current(kit)


def test_a_missing_release_is_named(tmp_path, httpx_mock):
    httpx_mock.add_response(404)
    with pytest.raises(UnavailableError, match="HTTP 404"):
        install_engine(tmp_path, URL, "0" * 64)


def test_the_questions_take_answers_as_people_type_them(home, tmp_path, model, monkeypatch):
    kit, vrm = aituberkit(tmp_path / "my kit"), tmp_path / "はるの 1.VRM"
    vrm.touch()
    monkeypatch.setenv("BRIDGE_LANES", '["local"]')
    fallback = ["ollama", "ＬＯＣＡＬ", f"{model.url}/v1", "mock"]
    characters = ["nowhere.vrm", f"'{vrm}'", "だれか", "まお/あまあま", "", LUX_LINK]

    with VoiceEngine() as engine:
        monkeypatch.setenv("BRIDGE_AVATAR__AIVIS_SPEECH_URL", engine.url)
        status, said = setup("--ask", answers=[f'"{kit}"', "柏市", *fallback, *characters])

    assert status == 0 and "ok    レーン local/mock" in said and len(model.requests) == 1
    settings, (haruno, haruto) = load_settings(home), read_characters(home / "characters.json")
    assert (settings.location, settings.local.model, settings.avatar.folder) == (
        "柏市",
        "mock",
        kit,
    )
    assert (haruno.vrm, haruno.voice.speaker) == (str(vrm), "888753762")
    assert (haruto.vrm, haruto.voice.speaker) == (None, "1234567008")


def test_every_question_can_be_skipped(home):
    before = load_settings(home)

    status, said = setup("--ask", "--server", answers=["", "", ""])

    assert status == 0 and "Claude にログインする？" in said
    assert load_settings(home) == before


@pytest.mark.skipif(not shutil.which("desktop-file-validate"), reason="needs desktop-file-utils")
def test_a_desktop_entry_holds_any_path(tmp_path):
    entry = tmp_path / "avatar-bridge.desktop"
    write_shortcut(entry, tmp_path / '山田 "100%" $x')

    checked = subprocess.run(["desktop-file-validate", entry], capture_output=True)

    assert (checked.returncode, checked.stdout) == (0, b"")
    assert f'"{sys.executable}"' in entry.read_text("utf-8")
