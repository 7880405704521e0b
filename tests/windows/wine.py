"""The Linux side of setup/test-windows.sh: boots the lab host, and runs pytest under Wine."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.lab_host import LabHost, why_unavailable

ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "ja_JP.UTF-8",  # Which gives the ANSI code page 932.
    "HF_HOME": r"Z:\models",
    # Wine reports success for a symbolic link, and makes none.
    "HF_HUB_DISABLE_SYMLINKS": "1",
    "XDG_RUNTIME_DIR": "/tmp",
    "WINEDEBUG": "-all",
    "WINEPATH": r"Z:\python;Z:\python\Library\bin",
    # numpy aborts on Wine's own C runtime, and a crash would wait in the debugger for ever.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d",
}

# Wine cannot seed OpenSSL once its own variables are gone, and the demo removes them.
PATH_FILE = "Z:\\checkout\nimport _ssl; _ssl.RAND_bytes(1)\n"


def main(cache, arguments):
    root = cache / "root"
    downloads = Path(os.environ.get("HF_HOME") or Path.home() / ".cache" / "huggingface")
    if not (models := list(downloads.glob("avatar-bridge-*/"))):
        sys.exit("Run setup/test.sh first. It builds the models that the tests use.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (cache / "python/Lib/site-packages/checkout.pth").write_text(PATH_FILE, "ascii")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n", "ascii")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory()))
        mounts = {"proc": "/proc", "dev": "/dev", "python": cache / "python", "checkout": "."}
        mounts |= {"scratch": scratch} | {f"models/{model.name}": model for model in models}
        for name, source in mounts.items():
            (root / name).mkdir(parents=True, exist_ok=True)
            subprocess.run(["mount", "--rbind", source, root / name], check=True)
        environment = dict(ENVIRONMENT)
        if not why_unavailable():
            host = stack.enter_context(LabHost(scratch / "lab-host")).host
            environment["TEST_LAB_HOST"] = json.dumps(host).replace(str(scratch), "Z:/scratch")
        pytest = ["python.exe", "-m", "pytest", "-ra", "--timeout=600", "-p", "no:cacheprovider"]
        inside = ["unshare", f"--root={root}", "--wd=/checkout"]
        argv = [*inside, "/usr/lib/wine/wine64", *pytest]
        # Through pipes, since Python under Wine cannot use a Linux file as a standard stream.
        with subprocess.Popen(
            [*argv, "--numprocesses=3", "--basetemp=Z:/scratch/tests", *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as wine:
            threading.Thread(target=_show, args=[os.dup(wine.stdout.fileno())], daemon=True).start()
            status = wine.wait()
        # Wine's own services hold the pipe, so it does not end with pytest.
        subprocess.run([*inside, "/usr/lib/wine/wineserver64", "--kill"], env=environment)
        return status


def _show(pipe):
    with os.fdopen(pipe, encoding="cp932", errors="replace") as lines:
        for line in lines:
            print(line, end="", flush=True)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
