"""Both scripts, with uv and the installed command stood in for."""

import os
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.desktop import calls, posix_only, script, spy

pytestmark = posix_only
SETUP = Path(__file__).parents[2] / "setup"
PWSH = shutil.which("pwsh")
needs_pwsh = pytest.mark.skipif(not PWSH, reason="needs PowerShell")
SHELLS = {
    "sh": ["sh", SETUP / "setup.sh"],
    "ps1": [PWSH, "-NoProfile", "-File", SETUP / "setup.ps1"],
}
UV = """
import shutil
here = os.path.dirname(__file__)
if "dir" in sys.argv:
    print(here)
elif "install" in sys.argv:
    shutil.copy(os.environ["TEST_DOWNLOADS"] + "/avatar-bridge", here)
elif "uninstall" in sys.argv:
    os.remove(here + "/avatar-bridge")
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder on a machine with no uv."""
    user, downloads = tmp_path / "山田 太郎", tmp_path / "downloads"
    user.mkdir()
    spy(downloads / "uv", UV)
    spy(downloads / "avatar-bridge")
    script(
        downloads / "install", "import shutil; os.makedirs(sys.argv[2]); shutil.copy(*sys.argv[1:])"
    )
    for kind, target in {"sh": "$UV_INSTALL_DIR", "ps1": "$env:UV_INSTALL_DIR"}.items():
        command = f'{downloads}/install {downloads}/uv "{target}"'
        (downloads / f"install.{kind}").write_text(command, encoding="utf-8")
    path = [folder for folder in os.get_exec_path() if not Path(folder, "uv").exists()]
    variables = {
        "HOME": user,
        "PATH": os.pathsep.join(path),
        "TEST_DOWNLOADS": downloads,
        "POWERSHELL_TELEMETRY_OPTOUT": 1,
        "APPDATA": user / "AppData/Roaming",
        "LOCALAPPDATA": user / "AppData/Local",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    handler = partial(SimpleHTTPRequestHandler, directory=downloads)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("TEST_URL", f"http://127.0.0.1:{server.server_port}")
        yield user
        server.shutdown()


def run_script(kind, *options):
    installer = {"UV_INSTALLER_URL": f"{os.environ['TEST_URL']}/install.{kind}"}
    argv, environment = [*SHELLS[kind], *options], os.environ | installer
    return subprocess.run(argv, env=environment, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("kind", ["sh", pytest.param("ps1", marks=needs_pwsh)])
def test_a_script_installs_once_and_uninstalls(kind, user):
    uv, bridge = user / ".local/bin/uv", user / ".local/bin/avatar-bridge"

    assert "Would do: install uv" in run_script(kind, "--dry-run").stdout
    assert not uv.exists()

    first = run_script(kind, "--aituberkit", "アバター kit")
    assert first.returncode == 0, first.stderr
    assert "Already done: install the command" in run_script(kind, "--server").stdout
    assert calls(bridge) == [["setup", "--aituberkit", "アバター kit"], ["setup", "--server"]]
    assert [call[-1] for call in calls(uv) if "install" in call] == [".[nats,notify]"]

    assert run_script(kind, "--uninstall").returncode == 0
    assert "--uninstall" in calls(bridge)[-1] and not bridge.exists()


@needs_pwsh
def test_powershell_stops_where_appdata_is_redirected(user):
    captive = user / "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming"
    captive.mkdir(parents=True)
    (user / "AppData/Roaming").symlink_to(captive)

    stopped = run_script("ps1")

    assert stopped.returncode == 1 and "packaged app Claude_abc123" in stopped.stderr
    assert not list(captive.iterdir()) and not (user / ".local/bin").exists()


def test_windows_powershell_reads_the_script_alike_in_any_code_page():
    assert (SETUP / "setup.ps1").read_bytes().isascii()
