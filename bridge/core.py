"""The few things that every part of the bridge is given."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass

import httpx

from bridge.background import Background
from bridge.characters import Characters
from bridge.clock import Clock
from bridge.db import FILE_NAME, Database
from bridge.keys import Keys
from bridge.outbox import Outbox
from bridge.prompts import Phrases
from bridge.settings import Settings
from bridge.tls import deferred_roots
from bridge.transcript import Transcript

NEVER_BY_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])


@dataclass(frozen=True)
class Core:
    settings: Settings
    keys: Keys
    clock: Clock
    phrases: Phrases
    db: Database
    characters: Characters
    transcript: Transcript
    outbox: Outbox
    http: httpx.AsyncClient
    background: Background


@asynccontextmanager
async def open_core(settings: Settings, clock: Clock | None = None) -> AsyncIterator[Core]:
    clock = clock or Clock(settings.timezone)
    async with AsyncExitStack() as stack:
        db = stack.enter_context(closing(Database(settings.home / FILE_NAME)))
        client = httpx.AsyncClient(verify=deferred_roots(), mounts=NEVER_BY_PROXY)
        http = await stack.enter_async_context(client)
        background = Background()
        stack.push_async_callback(background.stop)
        yield Core(
            settings=settings,
            keys=Keys(settings.token.get_secret_value()),
            clock=clock,
            phrases=Phrases(settings.language),
            db=db,
            characters=Characters(settings.home / "characters.json", db),
            transcript=Transcript(db, clock),
            outbox=Outbox(db, clock),
            http=http,
            background=background,
        )
