"""A real OpenSSH server on loopback, on which the programs that change a machine are stand-ins."""

import getpass
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import asyncssh
import psutil
import pytest

from tests.support.ports import free_port

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")

# Each also adds its command line to the file `calls`.
STAND_INS = {
    "sudo": 'shift; [ "$1" = -l ] || exec env "$@"',
    "apt-get": """
        case $1 in
        -s) echo "Inst openssl [3.0.11-1] (3.0.15-1 Debian-Security:12/stable-security [amd64])"
            echo "Inst linux-image-6.1.0-28 (6.1.119-1 Debian:12.8/stable [amd64])" ;;
        *) echo "apt-get finished with frontend $DEBIAN_FRONTEND" ;;
        esac""",
    "systemctl": """
        case $* in
        *--failed*) echo "backup.service loaded failed failed Nightly backup" ;;
        *status*) echo "Active: active (running)" ;;
        esac""",
    "journalctl": "echo 'started with password=hunter2'",
    "ss": "",
    "docker": "echo 'jellyfin Up 3 days jellyfin/jellyfin'",
}


class Sshd:
    """Use it in a `with` block. `host` is the table to put under `hosts` in the config."""

    def __init__(self, folder, *options):
        if not SSHD:
            pytest.skip("OpenSSH's sshd is not installed")
        self.folder = folder
        self.home = folder / "home"
        self.bin = folder / "bin"
        self.home.mkdir(parents=True)
        self.bin.mkdir()
        self.path = f"{self.bin}:/usr/bin:/bin"
        self._options = options
        self._process = None
        self.port = free_port()
        for name, script in STAND_INS.items():
            self.program(name, script)
        self._make_key("client_key")
        self.new_host_key()
        known = f"[127.0.0.1]:{self.port} {self.host_key.export_public_key().decode()}"
        (folder / "known_hosts").write_text(known, encoding="utf-8")
        self.host = {
            "ssh": f"{getpass.getuser()}@127.0.0.1:{self.port}",
            "identity_file": str(folder / "client_key"),
            "known_hosts": str(folder / "known_hosts"),
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        self.stop()

    def program(self, name, script):
        path = self.bin / name
        logged = f'#!/bin/sh\necho "{name} $*" >>"{self.folder}/calls"\n{script}\n'
        path.write_text(logged, encoding="utf-8")
        path.chmod(0o755)

    def calls(self, start=""):
        return [line for line in self._lines("calls") if line.startswith(start)]

    @property
    def pid(self):
        return self._process.pid

    @property
    def logins(self):
        return sum("Accepted publickey" in line for line in self._lines("log"))

    def new_host_key(self):
        """Takes effect at the next start."""
        self.host_key = self._make_key("host_key")

    def start(self):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        options = [
            *self._options,
            f"ListenAddress=127.0.0.1:{self.port}",
            f"HostKey={self.folder}/host_key",
            f"AuthorizedKeysFile={self.folder}/client_key.pub",
            f"SetEnv=HOME={self.home} PATH={self.path}",
            *("StrictModes=no", "PidFile=none", "PasswordAuthentication=no", "MaxStartups=100"),
        ]
        argv = [SSHD, "-D", "-f", "/dev/null", "-E", f"{self.folder}/log"]
        starts = self._starts()
        self._process = subprocess.Popen([*argv, *(f"-o{option}" for option in options)])
        while self._starts() == starts:
            assert self._process.poll() is None, self._lines("log")
            time.sleep(0.005)

    def stop(self):
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGSTOP)  # So that nobody logs in meanwhile.
            self.drop_connections()
            self._process.kill()
            self._process.wait()

    def drop_connections(self):
        for child in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith("sshd"):
                    child.kill()

    def _starts(self):
        return sum("Server listening" in line for line in self._lines("log"))

    def _lines(self, name):
        path = self.folder / name
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def _make_key(self, name):
        key = asyncssh.generate_private_key("ssh-ed25519")
        key.write_private_key(self.folder / name)
        key.write_public_key(self.folder / f"{name}.pub")
        (self.folder / name).chmod(0o600)
        return key
