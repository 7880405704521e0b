"""The walk-through. It types what an owner would, through the terminal client."""

import asyncio
import re

from bridge.cli.demo.script import Script
from bridge.cli.terminal.conversation import Conversation
from bridge.common.errors import UnavailableError
from bridge.common.phrases import command_text
from bridge.common.plan_ids import PLAN_ID

READING_SECONDS = 2.5
REPORT_SECONDS = 60

# Only a card can hold a plan's id, and this is its last line.
_APPROVAL = re.compile(rf"^\S+ {PLAN_ID}$", re.MULTILINE)


class Tour:
    def __init__(self, conversation: Conversation, script: Script, *, paced: bool) -> None:
        self._conversation = conversation
        self._screen = conversation.screen
        self._script = script
        self._pause = READING_SECONDS if paced else 0

    async def walk(self) -> None:
        typed = self._script.typed
        await self._chapter("chat")
        await self._type(typed["hello"])

        await self._chapter("memory")
        await self._type(typed["curry"])
        await self._type(typed["dinner"])

        await self._chapter("search")
        await self._type(typed["weather"])

        if self._script.can_probe:
            await self._servers()
        else:
            await self._chapter("no_host")

        await self._chapter("reminder")
        await self._type(typed["tea"])
        await self._report()

        await self._chapter("failover")
        await self._type(typed["failover"])
        await self._type(typed["status"])
        await self._chapter("end")

    async def _servers(self) -> None:
        await self._chapter("investigation")
        await self._type(self._script.typed["album"])
        approval = _APPROVAL.search(await self._report())
        if not approval:
            raise UnavailableError(command_text("demo.no_plan"))
        await self._chapter("plan")
        await self._type(approval[0])
        await self._report()

    async def _chapter(self, name: str) -> None:
        await asyncio.sleep(self._pause)
        title = command_text(f"demo.title.{name}")
        self._screen.console.print(f"\n== {title} ==", style="bold magenta")
        self._screen.note(command_text(f"demo.about.{name}"))

    async def _type(self, text: str) -> None:
        self._screen.console.print(f"\n> {text}", style="bold")
        await self._conversation.say(text)

    async def _report(self) -> str:
        """The next report, which has waited in the outbox if it came early."""
        try:
            async with (
                asyncio.timeout(REPORT_SECONDS),
                self._conversation.open_reports() as reports,
            ):
                report = await anext(reports)
        except TimeoutError as error:
            raise UnavailableError(
                command_text("demo.no_report", seconds=REPORT_SECONDS)
            ) from error
        self._screen.note("")
        await self._conversation.present(report)
        return report.text
