"""The embedding model, the index, and documents that could not be read."""

import asyncio
from collections.abc import AsyncIterator

from bridge.doctor.finding import Finding
from bridge.errors import BridgeError
from bridge.memory.checks import check_index, skipped_documents
from bridge.memory.model import prepare_model
from bridge.settings import Settings

DOCUMENTS_SHOWN = 10


async def check_memory(settings: Settings) -> AsyncIterator[Finding]:
    yield await asyncio.to_thread(check_model, settings)
    yield Finding("ok", "index", await asyncio.to_thread(check_index, settings))
    if skipped := await asyncio.to_thread(skipped_documents, settings):
        detail = f"{len(skipped)} could not be read"
        yield Finding("warn", "documents", detail, "\n".join(skipped[:DOCUMENTS_SHOWN]))


def check_model(settings: Settings) -> Finding:
    subject = "embedding model"
    if settings.memory.words_only:
        return Finding("skip", subject, "none is set, so recall goes by words only")
    try:
        prepare_model(settings, download=False)
    except BridgeError as error:
        fix = f"`avatar-bridge setup` downloads it.\n{error.advice}"
        return Finding("FAIL", subject, str(error), fix)
    return Finding("ok", subject, f"{settings.memory.model} works")
