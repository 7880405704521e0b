import os
import shutil
import subprocess

import pytest

from bridge.common.errors import UnavailableError
from bridge.common.files import shipped
from bridge.desktop import lifecycle
from bridge.desktop.programs import wanted_programs
from bridge.desktop.systemd import UNITS, unit_path
from bridge.install.autostart import install_unit, remove_unit, render_unit
from bridge.settings.home import load_settings
from tests.support.desktop import calls, posix_only, script, spy

pytestmark = posix_only


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return spy(tmp_path / "bin" / "systemctl")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_has_no_complaint_about_any_unit(tmp_path):
    units = [shipped("systemd") / name for name in UNITS.values()]
    for kind, sandbox in [("bridge", True), ("bridge", False), ("worker", True)]:
        units.append(tmp_path / f"{kind}-{sandbox}.service")
        text = render_unit(kind, tmp_path / '山田 "100%"', sandbox=sandbox)
        units[-1].write_text(text, encoding="utf-8")
        assert ("NoNewPrivileges=yes" in text) == sandbox and "%h/.avatar-bridge" not in text

    checked = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)

    assert (checked.returncode, checked.stderr) == (0, "")


def test_an_installed_bridge_is_left_to_systemd(home, tmp_path, systemctl):
    settings, unit = load_settings(home), UNITS["bridge"]

    install_unit("bridge", home, sandbox=True)
    lifecycle.start_bridge(settings)

    verbs = [call[1] for call in calls(systemctl) if call[-1] == unit]
    assert verbs == ["enable", "stop", "restart", "start"]
    assert wanted_programs(settings) == []
    assert not remove_unit("bridge", tmp_path / "another home")
    assert remove_unit("bridge", home) and not unit_path("bridge").exists()
    assert [part.name for part in wanted_programs(settings)] == ["bridge"]


def test_with_no_user_manager_nothing_is_written(home, systemctl):
    script(systemctl, "sys.exit('Failed to connect to bus')")

    with pytest.raises(UnavailableError, match="Failed to connect to bus"):
        install_unit("worker", home, sandbox=True)

    assert not unit_path("worker").exists()
