"""The characters' voices and models, the overlay, and the AITuberKit that it is in."""

import asyncio
import ipaddress
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import psutil

from bridge.common.errors import NotFoundError, UnavailableError
from bridge.common.http import http_client
from bridge.common.phrases import Phrases
from bridge.desktop import overlay
from bridge.desktop.character_files import is_vrm, vrm_file
from bridge.desktop.engine import Engine, engines
from bridge.desktop.programs import engine_program
from bridge.desktop.window import find_browser
from bridge.install.doctor.finding import Finding, Topic
from bridge.settings import Settings
from bridge.settings.address import is_listening
from bridge.settings.characters import Character, read_characters


async def check_characters(settings: Settings) -> AsyncIterator[Finding]:
    async with http_client() as http:
        by_kind = engines(settings, http, Phrases(settings.language))
        for character in read_characters(settings.home / "characters.json"):
            yield await _voice(settings, character, by_kind)
            if (path := vrm_file(character, settings.home)) and not is_vrm(path):
                vrm = Topic(settings, "vrm", name=character.name, id=character.id)
                yield vrm.finding("FAIL", "bad", path=path)


async def check_aituberkit(settings: Settings) -> AsyncIterator[Finding]:
    for finding in await asyncio.to_thread(lambda: list(_aituberkit(settings))):
        yield finding


async def _voice(settings: Settings, character: Character, by_kind: dict[str, Engine]) -> Finding:
    topic = Topic(settings, "voice", name=character.name, id=character.id)
    if not (voice := character.voice):
        return topic.finding("warn", "unset")
    try:
        style = await by_kind[voice.engine].resolve(voice.speaker)
    except NotFoundError as error:
        return topic.failure(error)
    except UnavailableError as error:
        # With no window, or an engine that is started along with it, nothing is amiss yet.
        idle = engine_program(settings) and not is_listening(settings.avatar.url)
        return topic.failure(error, "warn" if idle or not settings.avatar.folder else "FAIL")
    return topic.finding("ok", "found", style=style)


def _aituberkit(settings: Settings) -> Iterator[Finding]:
    folder = settings.avatar.folder
    linked, kit = (Topic(settings, name, folder=folder) for name in ("overlay", "aituberkit"))
    if not folder:
        yield linked.finding("skip", "unlinked")
        return
    if not folder.is_dir():
        yield linked.finding("FAIL", "gone")
        return
    is_current = overlay.overlay_is_current(folder)
    yield linked.finding("ok", "current") if is_current else linked.finding("FAIL", "stale")
    yield _commit(settings, folder)
    if not (folder / "node_modules").is_dir():
        yield kit.finding("FAIL", "packages")
    for variable in overlay.conflicting_variables(folder):
        yield kit.finding("FAIL", "variable", variable=variable)
    yield _exposure(settings)
    browser = Topic(settings, "browser")
    try:
        yield browser.finding("ok", "found", program=find_browser(settings))
    except UnavailableError as error:
        yield browser.failure(error)


def _commit(settings: Settings, folder: Path) -> Finding:
    topic, commit = Topic(settings, "commit", folder=folder, tested=overlay.TESTED_COMMIT), ""
    if shutil.which("git") and (folder / ".git").exists():
        asked = subprocess.run(["git", "rev-parse", "HEAD"], cwd=folder, capture_output=True)
        commit = asked.stdout.decode().strip()
    if commit == overlay.TESTED_COMMIT:
        return topic.finding("ok", "tested")
    return topic.finding("warn", "other" if commit else "unknown", commit=commit)


def _exposure(settings: Settings) -> Finding:
    topic = Topic(settings, "address", port=settings.avatar.port)
    if not (addresses := _listening_on(settings.avatar.port)):
        return topic.finding("skip", "closed")
    if exposed := sorted(each for each in addresses if not ipaddress.ip_address(each).is_loopback):
        return topic.finding("FAIL", "exposed", addresses=", ".join(exposed))
    return topic.finding("ok", "loopback")


def _listening_on(port: int) -> set[str]:
    try:
        sockets = [(each.laddr, each.status) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:  # macOS shows a user only the sockets of their own processes.
        processes = psutil.process_iter(["net_connections"], ad_value=[])
        sockets = [(it.laddr, it.status) for p in processes for it in p.info["net_connections"]]
    return {
        at[0] for at, status in sockets if status == psutil.CONN_LISTEN and at and at[1] == port
    }
