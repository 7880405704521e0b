import os
import subprocess
import sys

import httpx
import pytest

from bridge.common.errors import InputError
from bridge.desktop import lifecycle
from bridge.desktop.overlay import overlay_is_current
from bridge.desktop.processes import PidFile
from bridge.install.upgrade import InstallSource, _install_command, upgrade
from bridge.settings.home import load_settings
from tests.support.bridge import write_config
from tests.support.desktop import aituberkit, calls, posix_only, run, spy
from tests.support.ports import free_port


@posix_only
def test_after_a_failed_install_there_is_a_backup_and_a_running_bridge(home, tmp_path, monkeypatch):
    kit, checkout = aituberkit(tmp_path / "kit"), tmp_path / "ソース code"
    (checkout / "bridge" / "cli").mkdir(parents=True)
    (checkout / "constraints.txt").touch()
    uv = spy(tmp_path / "bin" / "uv", "sys.exit('no network')")
    monkeypatch.setenv("PATH", str(uv.parent), prepend=os.pathsep)
    write_config(home, "http://127.0.0.1:9", {"port": free_port(), "avatar": {"folder": str(kit)}})
    try:
        assert run("restart").stdout == "起動したよ。\n"
        before = PidFile(home, "serve").leader.pid

        upgraded = run("upgrade", checkout)

        assert upgraded.returncode == 1 and "no network" in upgraded.stdout
        assert calls(uv)[0][-3:] == ["-c", "constraints.txt", ".[nats,notify,voice]"]
        assert len(list((home / "backups").iterdir())) == 1 and overlay_is_current(kit)
        assert PidFile(home, "serve").leader.pid != before
        assert httpx.get(f"{load_settings(home).url}/health").is_success
    finally:
        lifecycle.stop(home)


def test_pip_is_given_a_local_git_url_with_a_host(monkeypatch):
    monkeypatch.setenv("PATH", "")
    requirement = _install_command(InstallSource(url="git+file:///srv/bridge@main"))[-1]
    assert requirement == "avatar-bridge[nats,notify,voice] @ git+file://localhost/srv/bridge@main"


def test_a_folder_that_is_no_checkout_is_refused_before_anything_happens(home, tmp_path):
    with pytest.raises(InputError, match="is not a checkout"):
        upgrade(str(tmp_path))
    assert not home.exists()


def test_it_holds_no_library_that_windows_could_not_replace():
    code = """
import sys, bridge.cli, bridge.install.upgrade
files = [getattr(module, "__file__", None) or "" for module in sys.modules.values()]
print([file for file in files if "site-packages" in file and not file.endswith(".py")])
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


# The libraries that 0.1.0 installs and that `pause` may use. Never add one from a later version.
RELEASED_LIBRARIES = {
    *("apscheduler", "charset_normalizer", "filelock", "httpx", "psutil", "pydantic"),
    *("pydantic_settings", "tomlkit", "typer", "tzlocal"),
}


def test_pausing_needs_no_library_that_the_released_version_lacks(home):
    """In an editable clone this step runs after `git pull`, and before pip has run."""
    code = """
import atexit, builtins, runpy, sys
imported, original = set(), builtins.__import__

def record(name, globals=None, *rest, **more):
    if (globals or {}).get("__name__", "").startswith("bridge."):
        imported.add(name.partition(".")[0])
    return original(name, globals, *rest, **more)

builtins.__import__ = record
atexit.register(lambda: print(*imported - sys.stdlib_module_names - {"bridge"}))
runpy.run_module("bridge", run_name="__main__")
"""
    write_config(home, "http://127.0.0.1:9", {})
    argv = [sys.executable, "-c", code, "upgrade-step", "pause"]
    imported = set(subprocess.check_output(argv, text=True).split())
    assert (home / "paused").read_text(encoding="ascii") == "nothing"
    assert "psutil" in imported and imported <= RELEASED_LIBRARIES
