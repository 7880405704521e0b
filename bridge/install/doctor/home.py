"""Checks the running bridge, its memory and its hosts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from importlib.metadata import version
from typing import Any

import httpx

from bridge.common.errors import BridgeError
from bridge.common.files import PACKAGE
from bridge.common.http import http_client
from bridge.common.phrases import Phrases
from bridge.desktop.processes import PidFile
from bridge.desktop.systemd import installed_unit
from bridge.install.doctor.finding import Finding, Level, Topic
from bridge.memory.documents.library import skipped_documents
from bridge.memory.index.embedding import prepare_model
from bridge.ops.setup.checkup import check_host
from bridge.settings import Settings
from bridge.settings.address import find_bridge
from bridge.storage.database import FILE_NAME, Database

STATUS_SECONDS = 10


async def check_bridge(settings: Settings) -> AsyncIterator[Finding]:
    try:
        url = settings.avatar.bridge_url or await asyncio.to_thread(find_bridge, settings)
    except BridgeError as error:
        yield Topic(settings, "bridge").failure(error)
        return
    topic = Topic(settings, "bridge", url=url)
    headers = {"authorization": f"Bearer {settings.token.get_secret_value()}"}
    try:
        async with http_client() as http:
            response, setup = [
                await http.get(f"{url}/api/{path}", headers=headers, timeout=STATUS_SECONDS)
                for path in ("status", "setup")
            ]
    except httpx.RequestError as error:
        if settings.avatar.bridge_url:
            yield topic.finding("FAIL", "away", cause=repr(error))
        elif PidFile(settings.home, "serve").leader:
            yield topic.finding("FAIL", "stuck", cause=repr(error))
        else:
            yield topic.finding("warn", "stopped")
        return
    if response.status_code == 401:
        yield topic.finding("FAIL", "token")
    elif not response.is_success or '"started_at"' not in response.text:
        yield topic.finding("FAIL", "other", status=response.status_code, body=response.text[:200])
    else:
        status = response.json()
        yield _check_up_to_date(settings, topic, status)
        if setup.is_success and (keys := setup.json()["restart_for"]):
            yield topic.finding("warn", "old_config", keys=", ".join(keys))
        if cause := status.get("memory_problem"):  # A bridge of 0.1.0 does not give it.
            yield topic.finding("warn", "words_only", cause=cause)


def _check_up_to_date(settings: Settings, topic: Topic, status: dict[str, Any]) -> Finding:
    running, installed = status["version"], version("avatar-bridge")
    remote = settings.avatar.bridge_url
    if running != installed:
        key = "other_version" if remote else "old_version"
        return topic.finding("warn", key, version=running, installed=installed)
    code = [path for kind in ("py", "toml", "sql") for path in PACKAGE.rglob(f"*.{kind}")]
    if not remote and max(path.stat().st_mtime for path in code) > status["started_at"]:
        return topic.finding("warn", "old_code")
    return topic.finding("ok", "running", version=running)


async def check_memory(settings: Settings) -> AsyncIterator[Finding]:
    yield await asyncio.to_thread(check_model, settings)
    yield await asyncio.to_thread(_check_index, settings)
    if skipped := await asyncio.to_thread(_skipped_documents, settings):
        documents = Topic(settings, "documents")
        yield documents.finding("warn", "skipped", count=len(skipped), reasons="\n".join(skipped))


def check_model(settings: Settings) -> Finding:
    topic = Topic(settings, "embedding")
    if settings.memory.words_only:
        return topic.finding("skip", "unset")
    try:
        prepare_model(settings, download=False)
    except BridgeError as error:
        return topic.failure(error)
    return topic.finding("ok", "works", model=settings.memory.model)


def _check_index(settings: Settings) -> Finding:
    with closing(Database(settings.home / FILE_NAME)) as db:
        (memories, passages), *_ = db.read(
            "SELECT (SELECT count(*) FROM memories), (SELECT count(*) FROM passages)"
        )
    url = settings.memory.qdrant_url
    topic = Topic(settings, "index", memories=memories, passages=passages, url=url)
    if settings.memory.words_only:
        return topic.finding("ok", "words_only")
    if not url:
        return topic.finding("ok", "embedded")
    from qdrant_client.http.exceptions import ApiException

    from bridge.memory.index.vectors import connect

    try:
        with closing(connect(settings)) as client:
            client.get_collections()
    except ApiException as error:
        return topic.finding("FAIL", "down", cause=error)
    return topic.finding("ok", "server")


def _skipped_documents(settings: Settings) -> list[str]:
    with closing(Database(settings.home / FILE_NAME)) as db:
        skipped = skipped_documents(db, Phrases(settings.language))
    return [f"{name}: {reason}" for name, reason in skipped]


async def check_hosts(settings: Settings) -> AsyncIterator[Finding]:
    checked = await asyncio.gather(*(check_host(settings, name) for name in settings.hosts))
    sandboxed = "NoNewPrivileges=yes" in installed_unit("bridge", settings.home)
    for (name, host), findings in zip(settings.hosts.items(), checked, strict=True):
        for each in findings:
            level: Level = "ok" if each.ok else "FAIL" if each.part == "connection" else "warn"
            topic = Topic(settings, "host", name=name, part=each.subject)
            yield topic.worded(level, each.detail, each.fix)
        if sandboxed and not host.ssh:
            part = Phrases(settings.language)("doctor.host.part.sandbox")
            yield Topic(settings, "host", name=name, part=part).finding("warn", "sandboxed")
