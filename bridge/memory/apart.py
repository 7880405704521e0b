"""Reading a document in another process.

A thread would not do for a PDF or a long text: it holds Python's lock, and so holds up turns.
"""

import asyncio
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

from bridge.errors import InputError
from bridge.memory import reading
from bridge.memory.reading import Cutting

_PASSAGE_SECONDS = 120


async def read_apart(path: Path) -> AsyncGenerator[Cutting, None]:
    # Run by its path, since -m would first import the whole package.
    argv = [sys.executable, "-P", reading.__file__, str(path)]
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
    )
    assert process.stdout
    try:
        while line := await asyncio.wait_for(process.stdout.readline(), _PASSAGE_SECONDS):
            match json.loads(line):
                case {"problem": problem}:
                    raise InputError(problem)
                case {"errno": number, "strerror": cause}:
                    raise OSError(number, cause)
                case fields:
                    yield Cutting(**fields)
        if status := await process.wait():
            raise ChildProcessError(f"its reader ended with status {status}")
    except TimeoutError as error:
        raise InputError("it takes too long to read") from error
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
