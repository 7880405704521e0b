import json
import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from bridge.client import connect
from bridge.common.errors import UnavailableError
from bridge.desktop import lifecycle
from bridge.desktop.processes import PidFile
from bridge.desktop.programs import PARTS
from bridge.settings.address import is_listening
from bridge.settings.home import editing_config, load_settings
from tests.support.bridge import write_config
from tests.support.desktop import aituberkit, calls, posix_only, run, script, soon, spy
from tests.support.ports import free_port

pytestmark = posix_only


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "山田 太郎"
    yield home
    lifecycle.stop(home)


@pytest.fixture
def configure(home, tmp_path):
    def configure(**avatar):
        usual = {
            "folder": str(aituberkit(tmp_path / "アバター kit")),
            "command": ["./serve"],
            "port": free_port(),
            "browser": str(spy(tmp_path / "browser", "time.sleep(120)")),
            "aivis_speech_url": "",
        }
        write_config(home, "http://127.0.0.1:9", {"port": free_port(), "avatar": usual | avatar})
        return load_settings(home)

    return configure


def test_open_starts_each_part_keeps_it_up_and_stop_ends_them(configure, home, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "a-secret")
    port = free_port()
    settings = configure(
        aivis_speech_url=f"http://127.0.0.1:{port}",
        engine_command=[sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)],
    )
    avatar, token = settings.avatar, settings.token.get_secret_value()

    opened = run("avatar", "open")

    assert opened.returncode == 0, opened.stdout
    assert all(map(is_listening, [settings.url, avatar.url, avatar.aivis_speech_url]))
    (flags,) = calls(avatar.browser)
    assert flags[0].startswith(f"--app={avatar.url}/bridge/#")
    assert "--autoplay-policy=no-user-gesture-required" in flags
    assert "idle_detection" in (home / "browser/Default/Preferences").read_text("utf-8")
    started = json.loads((avatar.folder / "started.json").read_bytes())
    assert started["argv"] == ["-H", "127.0.0.1", "-p", str(avatar.port)]
    assert "a-secret" not in str(started) and token not in str(flags)
    assert "/login#" not in (home / "logs/bridge.out.log").read_text("utf-8")

    def leaders():
        return [PidFile(home, name).leader.pid for name in ("bridge", "engine", "aituberkit")]

    before = leaders()
    with editing_config(home) as config:
        config["avatar"]["engine_command"].insert(1, "-u")
    PidFile(home, "supervisor").ask_to_stop()  # The avatar is still open without it.
    assert run("restart").stdout.endswith("再起動したよ。\n")
    assert [pid in before for pid in leaders()] == [False, False, True]

    kit = PidFile(home, "aituberkit")
    soon(lambda: len(json.loads((home / "run/aituberkit.json").read_bytes())) == 2)
    npm, server = kit.process_tree()
    npm.kill()
    soon(lambda: kit.leader and kit.leader.pid != npm.pid and is_listening(avatar.url))
    assert server not in kit.process_tree()

    everything = [process for name in PARTS for process in PidFile(home, name).process_tree()]
    assert run("stop").stdout == "ウィンドウ, AITuberKit, 音声エンジン, ブリッジを止めたよ。\n"
    soon(lambda: not any(map(runs, everything)))


def runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_part_that_cannot_start_is_reported_in_its_own_words(configure, tmp_path):
    broken = script(tmp_path / "npm", "sys.exit('next: not found')")
    settings = configure(command=[str(broken)], bridge_url="http://127.0.0.1:9")

    opened = run("avatar", "open")

    assert opened.returncode == 1
    assert "AITuberKitを起動できなかった" in opened.stdout and "next: not found" in opened.stdout
    assert "つながるまで試し続ける" in opened.stdout
    assert not calls(settings.avatar.browser)


def test_another_programs_page_is_not_handed_the_ticket(configure, httpx_mock):
    httpx_mock.add_response(text="<title>Grafana</title>")
    with pytest.raises(UnavailableError, match="is not the overlay"):
        lifecycle.expect_overlay(configure())


def test_a_shortcut_shows_its_failure_as_a_page(configure, home, tmp_path, monkeypatch):
    configure(browser="<no browser>")
    monkeypatch.setenv("BROWSER", str(viewer := spy(tmp_path / "viewer")))

    assert run("launch", home).returncode == 1

    assert calls(viewer) == [[(home / "problem.html").as_uri()]]
    assert "&lt;no browser&gt; というブラウザ" in (home / "problem.html").read_text("utf-8")


def test_a_plain_serve_tells_systemd_and_is_covered_by_restart(configure, home, monkeypatch):
    settings = configure()
    address = f"avatar-bridge-test-{settings.port}"
    argv = [sys.executable, "-m", "bridge", "serve"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(30)
        with monkeypatch.context() as unit:
            unit.setenv("NOTIFY_SOCKET", f"@{address}")
            unit.setenv("WATCHDOG_USEC", "900000")
            serve = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)
        with serve:
            try:
                assert systemd.recv(99) == b"READY=1"
                assert httpx.get(f"{settings.url}/health").is_success
                assert [systemd.recv(99), systemd.recv(99)] == [b"WATCHDOG=1"] * 2
                assert f"{settings.url}/login#" in serve.stdout.readline()

                assert run("restart").stdout == "再起動したよ。\n"

                assert serve.wait(30) == 0
            finally:
                serve.kill()
    assert PidFile(home, "serve").leader.pid != serve.pid
    monkeypatch.setenv("BROWSER", str(viewer := spy(home / "viewer")))
    run("console", "--open")
    assert calls(viewer) == [[(home / "console.html").as_uri()]]
    assert f"url={settings.url}/login#" in (home / "console.html").read_text("utf-8")
    (home / "config.toml").write_text("prot = 1", encoding="utf-8")
    assert "prot: そういうキーはない" in run("restart").stdout
    assert httpx.get(f"{settings.url}/health").is_success
    assert lifecycle.stop(home) == ["ブリッジ"]


def test_commands_find_a_bridge_on_another_port_and_restart_spares_it(configure, monkeypatch):
    taken, port = configure().port, free_port()
    with monkeypatch.context() as first_terminal:
        first_terminal.setenv("BRIDGE_PORT", str(port))
        assert run("restart").returncode == 0

    assert f":{port}/login#" in run("console").stdout
    assert f"もう http://127.0.0.1:{port} で動いている" in run("serve").stdout
    with socket.create_server(("127.0.0.1", taken)):
        refused = run("restart")
    assert refused.returncode == 1 and f"{taken} は、ほかのプログラムが" in refused.stdout
    assert "ホスト local" in run("chat", "状態").stdout


async def test_a_program_on_the_port_of_a_killed_bridge_is_not_sent_the_token(
    configure, home, httpx_mock
):
    settings = configure()
    (home / "run").mkdir()
    (home / "run/url").write_text("http://127.0.0.1:9", encoding="utf-8")
    httpx_mock.add_response(url=f"{settings.url}/health", text="<title>Grafana</title>")

    with pytest.raises(UnavailableError, match="is not the bridge of"):
        async with connect(settings) as client:
            await client.get("/api/status")

    assert "authorization" not in httpx_mock.get_request().headers


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sh", "-c", "sleep 120 & echo $!; wait"], stdout=subprocess.PIPE) as sh:
        child = psutil.Process(int(sh.stdout.readline()))
        yield sh, child
        child.kill()


def test_a_process_that_reuses_a_pid_is_left_alone(home, sleeper):
    stranger, _ = sleeper
    (home / "run").mkdir(parents=True)
    for name in [*PARTS, "serve"]:
        (home / "run" / f"{name}.json").write_text(f'[[{stranger.pid}, "long ago"]]', "utf-8")

    assert lifecycle.stop(home) == []
    assert stranger.poll() is None


def test_an_action_that_the_bridge_started_outlives_it(home, sleeper):
    bridge, action = sleeper
    home.mkdir()
    PidFile(home, "bridge").write(bridge.pid)

    assert lifecycle.stop(home) == ["ブリッジ"]
    assert bridge.poll() is not None and runs(action)
