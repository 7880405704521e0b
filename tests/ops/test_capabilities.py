"""Hosts with what the lab host lacks, as stand-ins that print each tool's own format."""

import asyncio
import getpass
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bridge.ops.hosts.shell import sh
from bridge.ops.probes import numbers, summaries
from bridge.ops.probes.catalogue import probes_of
from tests.ops.test_commands import cli

ZPOOL = r"""
case $* in
"list -Hp"*) printf 'tank\t4398046511104\t4222124650660\t175921860444\t96\n' ;;
list*health*) printf 'tank\tDEGRADED\t96%%\t4T\t164G\t41%%\n' ;;
list*) echo tank ;;
status) printf '  pool: tank\n state: DEGRADED\nconfig:\n\n\t  sdb  FAULTED  9 0 0\n' ;;
esac"""
SMARTCTL = """
case $* in
--scan) printf '/dev/%s -d scsi # device\\n' sda sdb nvme0 ;;
*sda) echo 'SMART overall-health self-assessment test result: PASSED
  5 Reallocated_Sector_Ct   0x0033   100   100   010    Pre-fail  Always       -       0
194 Temperature_Celsius     0x0022   036   045   000    Old_age   Always       -       36 (0 17)
197 Current_Pending_Sector  0x0012   100   100   000    Old_age   Always       -       8' ;;
*sdb) echo 'Device is in STANDBY mode, exit(2)'; exit 2 ;;
*) echo 'SMART overall-health self-assessment test result: PASSED
Percentage Used:                    3%
Media and Data Integrity Errors:    0' ;;
esac"""
HUNG_DF = """
case $* in
*" /") echo Filesystem; echo /dev/sda1 100 99 1 99% / ;;
*) exec sleep 30 ;;
esac"""
MDSTAT = """md0 : active raid1 sdb1[1] sda1[0]
      976630464 blocks super 1.2 [2/2] [UU]
md1 : active raid1 sdc1[0]
      976630464 blocks super 1.2 [2/1] [U_]
btrfs data device 1: missing 0 write_errs 0 read_errs 0 corruption_errs 4"""


async def test_what_a_host_gains_is_offered_and_remembered(idle_lab, sshd, clock):
    lab = await idle_lab.start(probes={"home": {"argv": ["echo", "~/a", "b~"]}})
    assert (await lab.probe("home"))["text"] == f"{sshd.home}/a b~"
    assert "proxmox" not in probes_of(lab.ops.hosts.find("mars"))

    sshd.program("pveversion", "echo pve-manager/8.2.4")
    sshd.program("zpool", ZPOOL)
    sshd.program("zfs", r"printf 'tank/media\t3.7T\t40G\t1.2T\tnone\tyes\n'")
    sshd.program("smartctl", SMARTCTL)
    clock.advance(600)
    assert (await lab.probe("disk"))["parts"]["tank (ZFS pool)"] == 96
    zfs, smart, _ = await asyncio.gather(*map(lab.probe, ["zfs", "smart", "updates"]))
    assert zfs["parts"] == {"tank": 1} and "sdb FAULTED" in zfs["text"]
    assert smart["parts"] == {"/dev/sda": 1, "/dev/nvme0": 0}
    assert "Current_Pending_Sector 8" in smart["text"] and "asleep" in smart["text"]
    assert sshd.calls("apt-get") == ["apt-get -s dist-upgrade"]

    await lab.bridge.stop()
    assert "proxmox" in probes_of((await idle_lab.start()).ops.hosts.find("mars"))


async def test_a_hung_mount_does_not_hide_a_full_disk_or_thin_pool(lab, sshd):
    sshd.program("df", HUNG_DF)
    mounts = "/dev/sda1 on / type ext4 (rw)\nnas:/x on /mnt/my nas type nfs4 (rw)"
    sshd.program("mount", f"echo '{mounts}'")
    sshd.program("ls", "echo pve-data_tmeta")
    sshd.program("lvs", "echo '  pve data twi-aotz-- 1048576.00 97.20 8192.00 4.10'")
    disk = await lab.probe("disk")
    assert disk["parts"] == {
        "/": 99,
        "pve/data (thin pool)": 97,
        "pve/data (thin pool metadata)": 4,
    }
    assert numbers.silent_mounts(disk["text"]) == ["/mnt/my nas"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs sh")
@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("dnf", r"printf '\ncurl.x86_64  8.6.0-10.fc40  updates\n'; exit 100"),
        ("pacman", "echo 'curl 8.5.0-1 -> 8.6.0-1'"),
        ("apk", r"printf 'Installed:   Available:\ncurl-8.5.0-r0   < 8.6.0-r0\n'"),
    ],
)
def test_other_package_managers_are_counted(tmp_path, tool, script):
    (tmp_path / tool).write_text(f"#!/bin/sh\n{script}", encoding="utf-8")
    (tmp_path / tool).chmod(0o755)
    for name in ("sh", "awk", "date", "grep"):
        (tmp_path / name).symlink_to(f"/bin/{name}")
    output = subprocess.check_output(sh("updates"), env={"PATH": str(tmp_path)}, text=True)
    assert output.startswith("1 packages to upgrade\ncurl") and "-> 8.6.0" in output


def test_degraded_arrays_and_compose_projects_are_read():
    assert numbers.unwell_arrays(MDSTAT) == (2, {"md0": 0, "md1": 1, "btrfs data device 1": 1})
    key = "com.docker.compose.project"
    v2 = f"a/Up/{key}.config_files=/a/x.yml,/a/y.yml,{key}.working_dir=/a,{key}=one"
    podman = f"b/Up/map[{key}:two {key}.config_files:x.yml {key}.working_dir:/my b]"
    listed = summaries.compose(f"{v2}\n{podman}\nfile /a/x.yml\nfile /c/compose.yml", {})
    assert "one: folder /a, files /a/x.yml, /a/y.yml\n" in listed
    assert "two: folder /my b, files /my b/x.yml\n" in listed
    assert listed.count("not up") == 1


def test_sudo_rs_gets_exact_rules_and_passes_the_check(sshd, home):
    sshd.program("id", "case $1 in -un) echo ops ;; *) echo 1000 ;; esac")
    sshd.program("systemctl", "echo 'nginx.service enabled enabled'")
    listing = "    (root) NOPASSWD: /usr/bin/apt-get update"
    sshd.program("sudo", f"[ $1 = --version ] && echo sudo-rs 0.2.8 || echo '{listing}'")
    keys = [
        "--identity-file",
        sshd.host["identity_file"],
        "--known-hosts",
        sshd.host["known_hosts"],
    ]
    assert "ok  sudo" in cli("host", "add", "mars", sshd.host["ssh"], *keys).output
    rules = cli("sudoers", "mars").output
    assert "--vacuum-size\\=500M" in rules and "systemctl restart nginx.service, " in rules
    assert not set("^*?") & set(rules)


@pytest.mark.parametrize("only", ["yes", "no"])
def test_identities_and_known_hosts_are_read_as_openssh_reads_them(sshd, monkeypatch, only):
    def add(*identities):
        lines = ["Host red", "HostName 127.0.0.1", f"Port {sshd.port}", f"IdentitiesOnly {only}"]
        lines += [f"User {getpass.getuser()}", *(f"IdentityFile {it}" for it in identities)]
        lines += [f"UserKnownHostsFile ~/.ssh/absent {sshd.host['known_hosts']}"]
        (Path.home() / ".ssh/config").write_text("\n".join(lines), encoding="utf-8")
        return cli("host", "add", "mars", "red").output

    (Path.home() / ".ssh").mkdir()
    key = sshd.host["identity_file"]
    assert "ok  接続" in add("~/.ssh/absent", key)
    with tempfile.TemporaryDirectory() as short:  # A socket's path has a low limit.
        monkeypatch.setenv("SSH_AUTH_SOCK", address := f"{short}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.PIPE) as agent:
            try:
                agent.stdout.readline()
                subprocess.run(["ssh-add", "-q", key], check=True)
                Path(key).unlink()
                assert "ok  接続" in add(f"{key}.pub")
            finally:
                agent.terminate()
