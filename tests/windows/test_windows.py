"""The commands as processes on Windows, in a home whose path has Japanese and a space."""

import os
import re
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import httpx
import pytest

from bridge.desktop import lifecycle
from bridge.desktop.processes import PidFile, wait_until
from bridge.desktop.programs import PARTS, answers
from bridge.settings.home import load_settings
from tests.support.bridge import this_machine, write_config
from tests.support.desktop import aituberkit, run
from tests.support.house import tool
from tests.support.mock_api import Hang
from tests.support.ports import free_port
from tests.support.tool_server import stdio_command

pytestmark = [
    pytest.mark.skipif(sys.platform != "win32", reason="setup/test-windows.sh runs these"),
    pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning"),
    pytest.mark.timeout(600),
]
CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "山田 太郎" / "表示 ソフト"  # In code page 932, 表 and ソ end in a backslash.
    yield home
    lifecycle.stop(home)


def soon(condition):
    assert wait_until(condition, 120)


def succeeds(*arguments, **options):
    done = run(*arguments, timeout=200, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_a_killed_bridge_leaves_no_claude_code_and_no_tool_server(home, model):
    tools = {"home": {"command": stdio_command(), "look": ["state"], "timeout_seconds": 120}}
    write_config(home, model.url, {"port": free_port(), "lanes": ["claude"], "tools": tools})
    settings = load_settings(home)
    lifecycle.start_bridge(settings)
    bridge = PidFile(home, "serve").leader
    owner = {"authorization": f"Bearer {settings.token.get_secret_value()}"}
    with httpx.Client(base_url=settings.url, headers=owner, timeout=200) as http:

        def say(text):
            return http.post("/chat", json={"messages": [{"role": "user", "content": text}]}).text

        soon(lambda: re.search(r"(\d)個のうち\1個", say("状態")) or time.sleep(1))
        model.script(tool("state"), "ついてるよ。", Hang())
        assert "ついてるよ" in say("髙橋家の電気は？🙂")
        assert "髙橋家の電気は？🙂" in model.requests[0].last_user
        assert '"リビング": "on"' in model.last.last_user
        asked = len(model.requests)
        http.post("/route", json={"prompt": "やあ"}).raise_for_status()
        soon(lambda: len(model.requests) > asked)
    children = bridge.children(recursive=True)
    assert {"claude.exe", "python.exe"} <= {child.name() for child in children}

    bridge.kill()

    soon(lambda: not any(child.is_running() for child in children))


def test_the_parts_are_kept_up_restarted_through_a_pipe_and_stopped(home, tmp_path):
    kit = aituberkit(tmp_path / "アバター kit")
    (kit / "npm.cmd").write_text(f'@"{sys.executable}" serve %*\n', encoding="ascii")
    avatar = {"folder": str(kit), "command": ["./npm.cmd"], "port": free_port()}
    write_config(home, "http://127.0.0.1:9", {"port": free_port(), "avatar": avatar})
    settings = load_settings(home)
    bridge, page = PidFile(home, "serve"), PidFile(home, "aituberkit")

    lifecycle.start_avatar(settings)

    killed = bridge.leader
    killed.kill()
    soon(lambda: bridge.leader not in (None, killed))
    before = bridge.leader, page.leader
    assert succeeds("restart").endswith("再起動したよ。\n")
    assert bridge.leader != before[0] and page.leader == before[1]

    before[1].kill()  # Its children stay, and hold the port.
    soon(lambda: page.leader not in (None, before[1]) and answers(settings.avatar.url))
    everything = [process for name in PARTS for process in PidFile(home, name).process_tree()]
    assert succeeds("stop") == "AITuberKit, ブリッジを止めたよ。\n"
    soon(lambda: not any(process.is_running() for process in everything))
    assert not answers(settings.avatar.url)


def test_upgrade_replaces_the_program_that_runs_it_once_no_other_is_open(home, tmp_path):
    source, environment = tmp_path / "ソース code", tmp_path / "仮想 env"
    for name in ("bridge", "patches", "systemd"):
        shutil.copytree(CHECKOUT / name, source / name)
    for name in ("pyproject.toml", "README.md", "characters.json"):
        shutil.copy(CHECKOUT / name, source)
    venv.create(environment, system_site_packages=True)
    python, program = (environment / "Scripts" / name for name in ("python", "avatar-bridge"))
    # pip reads this variable backwards: 0 turns isolation off.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_DEPS": "1"}
    options = {"env": os.environ | offline | {"PIP_COMPILE": "0"}, "cwd": tmp_path, "check": True}
    subprocess.run([python, "-m", "pip", "install", source], **options)
    write_config(home, "http://127.0.0.1:9", {"port": free_port()})
    subprocess.run([program, "restart"], **options)
    before = PidFile(home, "serve").leader
    (source / "bridge" / "common" / "newer.py").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-c", "input('open')"], **pipes) as other:
        other.stdout.read(4)
        with pytest.raises(subprocess.CalledProcessError) as refused:
            subprocess.run([program, "upgrade"], stderr=subprocess.PIPE, **options)
        other.communicate(b"\n")
    assert re.findall(rb"^  (\d+): ", refused.value.stderr, re.M) == [b"%d" % other.pid]
    assert PidFile(home, "serve").leader == before

    subprocess.run([program, "upgrade"], **options)

    assert (environment / "Lib/site-packages/bridge/common/newer.py").exists()
    assert len(list((home / "backups").iterdir())) == 1
    assert PidFile(home, "serve").leader not in (None, before)
    assert httpx.get(f"{load_settings(home).url}/health").is_success


def test_a_server_is_added_and_checked_over_ssh(home, monkeypatch):
    if not (host := this_machine()):
        pytest.skip("It needs the lab host, which setup/test-windows.sh boots.")
    monkeypatch.setenv("USERNAME", "山田 太郎")  # asyncssh reads it.
    write_config(home, "http://127.0.0.1:9", {})
    key, known = (shutil.copy(host[name], home) for name in ("identity_file", "known_hosts"))

    files = ["--identity-file", key, "--known-hosts", known]
    added = succeeds("host", "add", "mars", host["ssh"], *files)

    assert "mars を保存したよ" in added and re.search("^ok ", added, re.M) and "FIX" not in added, (
        added
    )
