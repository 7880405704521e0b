"""A jump host's key is checked like the host's own, whatever the SSH config says."""

import getpass
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from bridge.cli.main import app
from tests.support.bridge import eventually
from tests.support.sshd import Sshd


@pytest.fixture
def jump(sshd, tmp_path):
    with Sshd(tmp_path / "jump") as server:
        yield server


def write_ssh_config(jump, sshd, route):
    lines = []
    for name, server in {"gate": jump, "inner": jump, "red": sshd}.items():
        lines += [f"Host {name}", "HostName 127.0.0.1", f"Port {server.port}"]
        lines += [f"IdentityFile {server.host['identity_file']}"]
    lines += [route, "Host *", f"User {getpass.getuser()}", "UserKnownHostsFile none"]
    (folder := Path.home() / ".ssh").mkdir()
    (folder / "config").write_text("\n".join(lines), encoding="utf-8")


@pytest.mark.parametrize(
    ("route", "hops"),
    [
        ("ProxyJump gate", 1),
        ("ProxyJump gate,inner", 2),
        ("ProxyJump inner\nHost inner\nProxyJump gate", 2),
        ("Match final originalhost red\nProxyJump gate", 1),
    ],
)
async def test_only_a_jump_host_with_its_known_key_is_used(idle_lab, sshd, jump, route, hops):
    write_ssh_config(jump, sshd, route)
    lab = await idle_lab.start({"ssh": "red"})
    unknown = await lab.probe("alive")
    assert "gate（mars の踏み台） のホスト鍵をまだ知らない" in unknown["text"] and not jump.logins

    (Path.home() / ".ssh/known_hosts").write_bytes(Path(jump.host["known_hosts"]).read_bytes())
    assert (await lab.probe("alive"))["exit_status"] == 0 and jump.logins == hops
    sshd.drop_connections()
    await eventually(lambda: not psutil.Process(jump.pid).children())

    jump.stop()
    jump.new_host_key()
    jump.start()
    changed = await lab.probe("alive")
    assert f"ssh-keygen -R '[127.0.0.1]:{jump.port}'" in changed["text"] and jump.logins == hops


async def test_a_circle_of_jump_hosts_is_named(idle_lab, sshd, jump):
    write_ssh_config(jump, sshd, "Host *\nProxyJump gate")
    lab = await idle_lab.start({"ssh": "red"})
    assert "circle" in (await lab.probe("alive"))["text"]


def test_adding_a_host_asks_about_each_key_by_its_machine(sshd, jump):
    write_ssh_config(jump, sshd, "ProxyJump gate")
    added = CliRunner().invoke(app, ["host", "add", "mars", "red"], input="y\ny\n")
    for server in (jump, sshd):
        assert (
            f"[127.0.0.1]:{server.port} のホスト鍵: {server.host_key.get_fingerprint()}"
            in added.output
        )
    assert "ok  接続" in added.output
