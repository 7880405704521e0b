"""Downloading the portable AivisSpeech Engine."""

import hashlib
import platform
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import py7zr
from rich.progress import DownloadColumn, Progress

from bridge.common.errors import UnavailableError
from bridge.common.http import blocking_http_client
from bridge.common.phrases import command_text, phrased, tell
from bridge.desktop.programs import ENGINE_VERSION, engine_executable

RELEASES = "https://github.com/Aivis-Project/AivisSpeech-Engine/releases"
# SHA-256 by target. Each release is one 7z volume that holds a folder named after its target.
CHECKSUMS = {
    "Windows-x64": "bfbceba2e14dc7f23c7f3695f9ac0381baf91b15d6544e98384574eaadd271f3",
    "macOS-arm64": "581a7f34afb2c5343ff8b27d6d88859083375868607657de95fad506939185df",
    "Linux-x64": "a4b1cc790e9a1522d880e063d788ea2c33df909e88e764d8ae5a17e3597b15b5",
    "Linux-arm64": "a1e439e564e8cd1e5b37e024d27e6e6759cbcdd993fc6d76555c8dd50431d971",
}
_TARGETS = {
    "Windows AMD64": "Windows-x64",
    "Darwin arm64": "macOS-arm64",
    "Linux x86_64": "Linux-x64",
    "Linux aarch64": "Linux-arm64",
}


def pinned_release() -> tuple[str, str]:
    """The address and the SHA-256 of the archive for this machine."""
    machine = f"{platform.system()} {platform.machine()}"
    if not (target := _TARGETS.get(machine)):
        raise _failure("unpinned", machine=machine)
    name = f"AivisSpeech-Engine-{target}-{ENGINE_VERSION}.7z.001"
    return f"{RELEASES}/download/{ENGINE_VERSION}/{name}", CHECKSUMS[target]


def install_engine(home: Path, url: str, sha256: str) -> None:
    """The engine appears whole or not at all."""
    executable = engine_executable(home)
    executable.parents[1].mkdir(exist_ok=True)
    with TemporaryDirectory(dir=executable.parents[1], prefix="download-") as scratch:
        archive = Path(scratch, "engine.7z")
        if (found := _download(url, archive)) != sha256.lower():
            raise _failure("checksum", url=url, found=found, wanted=sha256)
        tell("setup.unpacking")
        try:
            with py7zr.SevenZipFile(archive) as packed:
                packed.extractall(scratch)
        except py7zr.exceptions.ArchiveError as error:
            raise _failure("damaged", url=url, cause=error) from error
        if not (unpacked := next(Path(scratch).glob(f"*/{executable.name}"), None)):
            raise _failure("empty", url=url, name=executable.name)
        unpacked.chmod(0o755)
        if executable.parent.exists():
            shutil.rmtree(executable.parent)
        unpacked.parent.rename(executable.parent)


def _download(url: str, path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with (
            blocking_http_client(url, follow_redirects=True, timeout=60) as http,
            http.stream("GET", url) as response,
            path.open("wb") as file,
            Progress(*Progress.get_default_columns(), DownloadColumn(), transient=True) as progress,
        ):
            if not response.is_success:
                raise _failure("download", url=url, cause=f"HTTP {response.status_code}")
            size = int(response.headers.get("content-length", 0)) or None
            bar = progress.add_task(command_text("setup.downloading"), total=size)
            for chunk in response.iter_bytes(1024**2):
                file.write(chunk)
                digest.update(chunk)
                progress.advance(bar, len(chunk))
    except httpx.RequestError as error:
        raise _failure("download", url=url, cause=repr(error)) from error
    return digest.hexdigest()


def _failure(key: str, **fields: object) -> UnavailableError:
    cause = phrased(UnavailableError, f"engine.{key}", **fields)
    return phrased(UnavailableError, "engine.failed", cause=cause, releases=RELEASES)
