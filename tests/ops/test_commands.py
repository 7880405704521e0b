"""`host`, `sudoers` and `plans`, as typed in a terminal."""

import asyncio
import getpass
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bridge.cli.main import app
from tests.support.desktop import posix_only


def cli(*words, typed=None):
    return CliRunner().invoke(app, words, input=typed)


def hosts_in(home):
    return tomllib.loads((home / "config.toml").read_text(encoding="utf-8")).get("hosts")


@pytest.fixture
def ssh_config(sshd):
    """It names the host `red`, and tries to turn the check of host keys off."""
    (folder := Path.home() / ".ssh").mkdir()
    lines = ["Host red", "HostName 127.0.0.1", f"Port {sshd.port}", f"User {getpass.getuser()}"]
    lines += [f"IdentityFile {sshd.host['identity_file']}", "UserKnownHostsFile none"]
    (folder / "config").write_text("\n".join(lines), encoding="utf-8")


def test_a_host_is_added_only_when_its_fingerprint_is_confirmed(sshd, ssh_config, home):
    refused = cli("host", "add", "mars", "red", typed="n\n")
    assert sshd.host_key.get_fingerprint() in refused.output
    assert cli("host", "add", "mars", "red", "--fingerprint", "SHA256:other").exit_code
    assert refused.exit_code and not hosts_in(home) and not sshd.logins

    added = cli("host", "add", "mars", "red", "--alias", "マーズ", typed="y\n")
    assert "ok  接続" in added.output
    assert cli("host", "add", "MARS", "red", "--description", "倉庫").exit_code == 0
    assert hosts_in(home)["mars"].items() >= {"aliases": ["マーズ"], "description": "倉庫"}.items()
    assert "倉庫" in cli("host", "list").output


@pytest.mark.parametrize(("start", "cause"), [(b"\xef\xbb\xbf", "BOM"), (b"# \x89\xce\n", "UTF8")])
def test_an_ssh_config_that_would_be_misread_is_refused(sshd, ssh_config, start, cause):
    path = Path.home() / ".ssh" / "config"
    path.write_bytes(start + path.read_bytes())
    assert cause in cli("host", "add", "mars", "red", typed="y\n").exception.advice
    assert not sshd.logins


def test_a_wrong_key_file_is_named_as_the_cause(sshd, tmp_path):
    def failure(key):
        return cli(
            "host", "add", "mars", sshd.host["ssh"], "--identity-file", str(key), typed="y\n"
        ).exception

    assert "鍵ファイル" in str(failure(tmp_path / "absent"))
    (public := tmp_path / "id.pub").write_bytes(sshd.host_key.export_public_key())
    assert "公開鍵になっている" in failure(public).advice


def test_a_closed_port_gets_advice(sshd):
    sshd.stop()
    assert "sshd が動いている" in cli("host", "add", "mars", sshd.host["ssh"]).exception.advice


@posix_only
def test_a_host_is_removed_unless_a_setting_still_names_it(home):
    home.mkdir()
    hosts = '[hosts.mars]\naliases = ["red"]\n[hosts.venus]\n'
    check = '[checks.up]\nprobe = "alive"\nhosts = ["RED"]\n'
    (home / "config.toml").write_text(hosts + check, encoding="utf-8")
    assert "checks.up.hosts" in str(cli("host", "remove", "mars").exception)
    assert "not in config.toml" in str(cli("host", "remove", "local").exception)
    assert "venus を設定から外した" in cli("host", "remove", "VENUS").output
    assert list(hosts_in(home)) == ["mars"]


def test_the_agent_logs_in_and_a_damaged_known_hosts_line_is_passed_over(sshd, monkeypatch):
    (folder := Path.home() / ".ssh").mkdir()
    (folder / "known_hosts").write_bytes(b"damaged")
    with tempfile.TemporaryDirectory() as short:  # A socket's path has a low limit.
        monkeypatch.setenv("SSH_AUTH_SOCK", address := f"{short}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.PIPE) as agent:
            try:
                agent.stdout.readline()
                denied = cli("host", "add", "mars", sshd.host["ssh"], typed="y\n")
                subprocess.run(["ssh-add", "-q", sshd.host["identity_file"]], check=True)
                added = cli("host", "add", "mars", sshd.host["ssh"])
            finally:
                agent.terminate()
    assert "ssh-add" in denied.exception.advice and "ok  接続" in added.output


@pytest.mark.skipif(not shutil.which("apt-get"), reason="needs a host with apt")
def test_missing_access_is_shown_with_its_fix(sshd, ssh_config):
    sshd.program("id", "case $1 in -un) echo ops ;; *) echo 1000 ;; esac")
    sshd.program("journalctl", "exit 1")
    sshd.program("sudo", "echo '    (ALL : ALL) ALL'")
    output = cli("host", "add", "mars", "red", typed="y\n").output
    assert "sudo usermod -aG systemd-journal ops" in output
    assert "ops ALL=(root) NOPASSWD: /usr/bin/apt-get update" in output

    sshd.program("journalctl", "exit 0")
    assert cli("host", "check", "mars").exit_code == 1
    sshd.program("sudo", "echo '    (ALL) NOPASSWD: ALL'")
    assert cli("host", "check", "mars").exit_code == 0
    assert all(call.startswith(("sudo -n -l", "sudo --version")) for call in sshd.calls("sudo"))


@pytest.mark.skipif(not shutil.which("visudo"), reason="needs sudo")
def test_sudoers_lines_cover_the_configured_actions_and_no_more(home):
    def lines(config):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(config, encoding="utf-8")
        output = cli("sudoers", "local").output
        subprocess.run(["visudo", "-cqf", "-"], input=output.encode(), check=True)
        return [line.partition(" ")[2].replace("/usr/bin/", "") for line in output.splitlines()]

    for_probes = lines("hosts.local.actions = []")
    assert set(lines("")) > set(for_probes)
    assert lines('hosts.local.access = "repair"') == ["ALL=(root) NOPASSWD: ALL"]
    own = lines("""
        hosts.local.actions = []
        actions.plain.argv = ["true"]
        actions.bare.argv = ["sudo", "-n", "sync"]
        actions.odd.argv = ["sudo", "-n", "-u", "git", "touch", "a b,c=*", "{which}"]
        actions.odd.args = { which = ["x", "y"] }
        probes.size.argv = ["sudo", "-n", "du", "/srv/{name}.d"]
        probes.size.args = { name = "name" }
    """)
    assert [line for line in own if line not in for_probes] == [
        'ALL=(root) NOPASSWD: sync ""',
        r"ALL=(git) NOPASSWD: touch a\ b\,c\=\* x",
        r"ALL=(git) NOPASSWD: touch a\ b\,c\=\* y",
        r"ALL=(root) NOPASSWD: du ^/srv/[A-Za-z0-9][A-Za-z0-9_.-]*\.d$",
    ]


async def test_plans_shows_the_history_whether_or_not_the_bridge_is_running(lab):
    await lab.run("apt.update")
    await lab.propose("reboot")
    done, pending = (await asyncio.to_thread(cli, "plans")).output.splitlines()
    assert "done        mars / apt.update" in done and "pending     mars / reboot" in pending
    await lab.bridge.stop()
    detail = cli("plans", done.split()[0]).output
    assert "typed in owner:default" in detail and "apt-get finished" in detail
