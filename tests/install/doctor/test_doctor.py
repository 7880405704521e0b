import socket
from collections import namedtuple
from contextlib import ExitStack

import psutil
import pytest

from bridge.common.invocation import localize
from bridge.desktop.overlay import link
from bridge.desktop.systemd import unit_path
from bridge.install.autostart import render_unit
from bridge.install.doctor.avatar import check_aituberkit, check_characters
from bridge.install.doctor.home import check_bridge, check_hosts, check_memory
from bridge.install.doctor.lanes import check_lanes
from bridge.install.doctor.run import run_checks
from bridge.settings.home import editing_config, load_settings
from tests.support.bridge import running_bridge, write_config
from tests.support.desktop import aituberkit, posix_only, run
from tests.support.mock_api import Status
from tests.support.nats import NATS_SERVER, NatsServer, worker_process
from tests.support.ports import free_port
from tests.support.voice_engine import VoiceEngine


@pytest.fixture
def configure(home, model):
    def configure(**config):
        avatar = {"aivis_speech_url": "", "port": free_port()} | config.pop("avatar", {})
        usual = {"port": free_port(), "avatar": avatar, "language": "en"}
        write_config(home, model.url, usual | config)
        return load_settings(home)

    return configure


async def report(check, settings):
    return "\n".join([str(finding) async for finding in check(settings)])


def test_a_working_bridge_passes_and_a_failure_shows_in_the_status(configure, monkeypatch):
    configure(lanes=["claude", "local"], claude={"models": ["sonnet"]})

    healthy = run("doctor")

    assert healthy.returncode == 0, healthy.stdout
    assert "Claude login: an API key from ANTHROPIC_API_KEY" in healthy.stdout
    assert "ok    lane claude/sonnet: answers" in healthy.stdout
    assert "ok    fallback: claude → local" in healthy.stdout

    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ailing = run("doctor")

    assert ailing.returncode == 1
    assert localize("login: not logged in\n        Run `avatar-bridge login`") in ailing.stdout
    assert "warn  fallback: there is none" in ailing.stdout


def test_login_is_claude_codes_own():
    assert "Usage: claude auth login" in run("login", "--", "--help").stdout


async def test_a_lane_fails_with_its_own_cause_and_fix(configure, model):
    model.otherwise = Status(404)

    said = await report(check_lanes, configure())

    assert "FAIL  lane local/mock: model not found" in said and "ollama pull mock" in said
    assert "FAIL  fallback" in said


async def test_the_agent_lane_names_a_program_that_is_missing(configure):
    settings = configure(lanes=["agent", "local"], agent={"command": ["no-such-agent"]})

    said = await report(check_lanes, settings)

    assert "FAIL  lane agent/flash" in said and "no-such-agent is not installed" in said
    assert "under [agent] in" in said and "while local is down" in said


@pytest.mark.skipif(not NATS_SERVER, reason="needs nats-server")
async def test_workers_on_other_machines_are_counted_and_asked(configure, model, tmp_path):
    nats = NatsServer(tmp_path)
    settings = configure(lanes=["gemini", "local"], gemini={"api_key": ""}, nats={"url": nats.url})
    assert f"FAIL  NATS: 127.0.0.1:{nats.port}" in await report(check_lanes, settings)

    with ExitStack() as stack:
        nats.start()
        stack.callback(nats.stop)
        assert "has no worker" in await report(check_lanes, settings)

        far = {"lanes": ["gemini"], "gemini": {"model": "far"}, "nats": {"url": nats.url}}
        worker = stack.enter_context(worker_process(tmp_path / "far", model.url, **far))
        stack.callback(worker.kill)
        assert any("Connected to NATS" in line for line in worker.stdout)
        said = await report(check_lanes, settings)

    assert ": 1 in all" in said and "ok    lane gemini/far@" in said
    assert "not set up" not in said and "ok    fallback: gemini → local" in said


async def test_a_bridge_older_than_its_config_or_token_is_noticed(home, model):
    async with running_bridge(home, model, None, {"language": "en"}):
        settings = load_settings(home)
        assert (await report(check_bridge, settings)).startswith("ok ")

        with editing_config(home) as document:
            document["kb"] = {"paths": [str(home / "notes")]}
            document["ops"] = {"probe_seconds": 7}
        assert "restart" not in await report(check_bridge, settings)

        with editing_config(home) as document:
            document["language"] = "ja"
        assert "this has changed: language\n" in await report(check_bridge, settings)

        (home / "token").write_text("another", encoding="utf-8")
        assert "トークンを断られた" in await report(check_bridge, load_settings(home))
    assert "warn  bridge: is not running" in await report(check_bridge, settings)


async def test_a_bridge_older_than_its_code_is_noticed(home, model, clock):
    clock.now = lambda: clock.local(1)
    async with running_bridge(home, model, clock, {"language": "en"}):
        assert "older than the installed code" in await report(check_bridge, load_settings(home))


async def test_a_model_that_cannot_be_used_is_named(configure, tmp_path):
    settings = configure(memory={"model": "BAAI/bge-small-en", "model_path": str(tmp_path / "x")})

    said = await report(check_memory, settings)

    assert "FAIL  embedding model: memory.model_path is not a folder" in said
    assert "ok    index: 0 memories" in said


async def test_a_qdrant_server_that_is_down_is_named(configure, tmp_path):
    memory = {"model": "BAAI/bge-small-en", "model_path": str(tmp_path / "x")}
    settings = configure(memory=memory | {"qdrant_url": f"http://127.0.0.1:{free_port()}"})

    assert "FAIL  index: Qdrant at http://127.0.0.1" in await report(check_memory, settings)


async def test_findings_follow_the_language_and_levels_do_not(configure, model, tmp_path):
    model.otherwise = Status(404)
    settings = configure(
        language="ja",
        avatar={"folder": str(aituberkit(tmp_path / "kit")), "browser": "absent"},
        hosts={"local": {"ssh": f"ops@127.0.0.1:{free_port()}"}},
    )

    findings = [each async for each in run_checks(settings)]

    assert {each.level for each in findings} == {"ok", "skip", "warn", "FAIL"}
    texts = [text for each in findings for text in (each.detail, each.fix) if text]
    assert not [text for text in texts if text.isascii()]


async def test_a_missing_voice_or_vrm_is_named(configure, home):
    with VoiceEngine() as engine:
        settings = configure(avatar={"aivis_speech_url": engine.url})
        cast = (home / "characters.json").read_text("utf-8")
        cast = cast.replace('"id": "haruno",', '"id": "haruno", "vrm": "gone.vrm",')
        (home / "characters.json").write_text(cast, "utf-8")

        said = await report(check_characters, settings)

    assert "ok    voice of Haruno: まお" in said
    assert "FAIL  voice of Haruto" in said and "FAIL  model of Haruno" in said


async def test_each_fault_of_an_aituberkit_is_named(configure, home, tmp_path, monkeypatch):
    kit = link(configure(), aituberkit(tmp_path / "kit"))
    settings = load_settings(home)
    with socket.create_server(("127.0.0.1", settings.avatar.port)):
        said = await report(check_aituberkit, settings)
    assert "ok    overlay" in said and "on loopback only" in said and "6be82fe was tested" in said

    (kit / "src/pages/bridge.tsx").unlink()
    (kit / ".env").write_text("CUSTOM_API_URL=http://old\n", encoding="utf-8")
    # A test opens no port to the network.
    everywhere = namedtuple("Socket", "laddr status")(("::", settings.avatar.port), "LISTEN")
    monkeypatch.setattr(psutil, "net_connections", lambda kind: [everywhere])
    said = await report(check_aituberkit, settings)

    assert "FAIL  overlay: missing or out of date" in said and "is open on ::" in said
    assert f"FAIL  AITuberKit: CUSTOM_API_URL ({kit / '.env'})" in said


@posix_only
async def test_a_host_that_is_down_and_a_sandbox_that_bars_sudo_are_named(configure, home):
    settings = configure(hosts={"mars": {"ssh": f"ops@127.0.0.1:{free_port()}"}})
    unit_path("bridge").parent.mkdir(parents=True)
    unit_path("bridge").write_text(render_unit("bridge", home), encoding="utf-8")

    said = await report(check_hosts, settings)

    assert "FAIL  host mars, connection" in said and "--allow-sudo" in said
