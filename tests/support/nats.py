"""A real nats-server on a loopback port, and real `avatar-bridge worker` processes."""

import os
import shutil
import subprocess
import sys

from tests.support.bridge import write_config
from tests.support.environment import clean_environment
from tests.support.ports import free_port

NATS_SERVER = shutil.which("nats-server", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


class NatsServer:
    def __init__(self, folder):
        self._config = folder / "nats.conf"
        self._process = None
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"

    def start(self, config=""):
        self._config.write_text(f"listen: 127.0.0.1:{self.port}\n{config}", encoding="utf-8")
        self._process = subprocess.Popen(
            [NATS_SERVER, "-c", self._config], stderr=subprocess.PIPE, encoding="utf-8"
        )
        said = []
        while "Server is ready" not in (line := self._process.stderr.readline()):
            assert line, "".join(said)
            said.append(line)

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def worker_process(folder, model_url, **config):
    """Its output, errors included, is in its `stdout`."""
    write_config(folder / "home", model_url, config)
    environment = clean_environment(folder / "user") | {
        "BRIDGE_HOME": str(folder / "home"),
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "stand-in-key",
    }
    return subprocess.Popen(
        [sys.executable, "-m", "bridge", "worker"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def present(status):
    """The remote models that are there, from the lanes' status."""
    models = (model for lane in status for model in lane["models"])
    return [model for model in models if model["machine"] and model["cause"] != "gone"]
