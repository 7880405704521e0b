"""Keeps one Whisper process: on the GPU until that fails, and then on the CPU.

It is a process because CUDA can abort its host, and only an exit frees all of the GPU's memory.
"""

import asyncio
import logging
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from bridge.common.background import BackgroundTasks
from bridge.common.errors import InputError, TooLargeError, UnavailableError
from bridge.common.phrases import phrased
from bridge.desktop.transcription.extra import require_extra
from bridge.desktop.transcription.messages import (
    MAX_SECONDS,
    Recording,
    Transcription,
    WhisperReply,
)
from bridge.settings import Settings

log = logging.getLogger(__name__)

MAX_WAITING = 8
TRANSCRIBE_SECONDS = 600
MAX_ANSWER_BYTES = 1024**2


class Transcriber:
    def __init__(self, settings: Settings, background: BackgroundTasks) -> None:
        self._settings = settings
        self._background = background
        self._models = settings.listening
        self._on_gpu = self._models.gpu_model.lower() != "none"
        self._process: Process | None = None
        self._lock = asyncio.Lock()
        self._waiting = 0

    async def transcribe(self, recording: Recording) -> Transcription:
        require_extra()
        if self._waiting >= MAX_WAITING:
            raise phrased(UnavailableError, "recordings_waiting", most=MAX_WAITING)
        self._waiting += 1
        try:
            async with self._lock:
                reply = await self._request(recording)
                if reply.failure and self._on_gpu:
                    log.warning("Speech recognition will use the CPU: %s", reply.failure)
                    self._on_gpu = False
                    reply = await self._request(recording)
        finally:
            self._waiting -= 1
        if reply.transcription:
            return reply.transcription
        if reply.failure:
            raise phrased(UnavailableError, "recognition_failed", cause=reply.failure)
        if reply.too_long:
            raise phrased(TooLargeError, "recording_long", most=MAX_SECONDS)
        raise InputError(reply.bad_input)

    async def _request(self, recording: Recording) -> WhisperReply:
        reply = WhisperReply(failure=f"it took more than {TRANSCRIBE_SECONDS} seconds.")
        try:
            if not self._process or self._process.returncode is not None:
                self._process = await self._start()
                if (loading := await _read(self._process)).failure:
                    return loading
            assert self._process.stdin
            line = await asyncio.to_thread(recording.model_dump_json)
            self._process.stdin.write(line.encode() + b"\n")
            with suppress(TimeoutError):
                reply = await asyncio.wait_for(_read(self._process), TRANSCRIBE_SECONDS)
            return reply
        finally:
            # Also when cancelled, or the next caller would read this recording's result.
            if reply.failure and self._process:
                _kill(self._process)
                self._process = None

    async def _start(self) -> Process:
        settings, models = self._settings, self._models
        model = ("cuda", models.gpu_model) if self._on_gpu else ("cpu", models.cpu_model)
        argv = ["-P", "-m", "bridge.desktop.transcription.whisper", *model]
        argv += [str(settings.home / "models"), settings.language]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *argv, stdin=PIPE, stdout=PIPE, limit=MAX_ANSWER_BYTES
        )
        self._background.spawn(_kill_on_shutdown(process))
        return process


async def _read(process: Process) -> WhisperReply:
    assert process.stdout
    if line := await process.stdout.readline():
        return WhisperReply.model_validate_json(line)
    return WhisperReply(failure=f"its process ended with status {await process.wait()}.")


async def _kill_on_shutdown(process: Process) -> None:
    try:
        await process.wait()
    except asyncio.CancelledError:
        _kill(process)
        await process.communicate()  # Waits for its pipes to close, too.
        raise


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
