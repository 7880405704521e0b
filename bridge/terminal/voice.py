"""The hands-free loop. It listens or it speaks, never both, so it does not hear itself."""

import asyncio

import httpx

from bridge.errors import BridgeError
from bridge.terminal.conversation import NO_ANSWER, Conversation, Heard
from bridge.terminal.devices import Devices
from bridge.terminal.ear import as_wav, hear
from bridge.terminal.mouth import speaking


async def talk_aloud(conversation: Conversation, devices: Devices, pause: float) -> None:
    screen = conversation.screen
    screen.note("Getting speech recognition ready. The first time, its model is downloaded.")
    await conversation.transcribe(as_wav(b""))
    screen.note(f"{conversation.speaker} is listening. Ctrl-C leaves.")
    reports: dict[int, Heard] = {}  # By id, since one that has to wait is sent again.

    async def keep(report: Heard) -> None:
        reports[report.id] = report

    async def note(text: str) -> None:
        screen.note(text)

    following = asyncio.create_task(conversation.follow_reports(keep, note))
    try:
        while True:
            sound = await hear(devices, pause, lambda: bool(reports))
            try:
                if sound:
                    await _answer(conversation, devices, sound)
                while reports:
                    await _announce(conversation, devices, reports.pop(min(reports)))
            except BridgeError as error:
                screen.failure(error)
            except httpx.TransportError:
                screen.failure(BridgeError(NO_ANSWER))
    finally:
        following.cancel()
        await asyncio.wait([following])


async def _answer(conversation: Conversation, devices: Devices, sound: bytes) -> None:
    if text := await conversation.transcribe(sound):
        conversation.screen.note(f"> {text}")
        async with speaking(conversation, devices) as speak:
            await conversation.say(text, dictated=True, also_to=speak)


async def _announce(conversation: Conversation, devices: Devices, report: Heard) -> None:
    await conversation.present(report)
    async with speaking(conversation, devices) as speak:
        speak(report.text)
