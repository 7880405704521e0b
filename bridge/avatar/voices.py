from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from bridge.characters import Character
from bridge.core import Core


class Voices:
    def __init__(self, core: Core) -> None:
        pass

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        yield

    async def describe(self, character: Character) -> dict[str, Any]:
        """The character as clients get it, with its voice resolved. It never raises."""
        return character.model_dump()
