"""The walk-through. It types what an owner would, through the terminal client."""

import asyncio
import re

from bridge.cli.demo.script import Script
from bridge.cli.terminal.conversation import Conversation
from bridge.common.errors import UnavailableError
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
        await self._chapter("Chat", "The reply streams through Claude Code as it is written.")
        await self._type(typed["hello"])

        await self._chapter("Memory", "Code stores the fact and writes the receipt.")
        await self._type(typed["curry"])
        await self._type(typed["dinner"])

        await self._chapter("Search", "A separate run searches. It sees none of your memories.")
        await self._type(typed["weather"])

        if self._script.can_probe:
            await self._servers()
        else:
            await self._chapter("Investigation and plan", "Left out: Windows cannot be a host.")

        await self._chapter("Reminder", "Outside text is in view, so a run without it sets this.")
        await self._type(typed["tea"])
        await self._report()

        await self._chapter("Failover", "Claude is at its limit, so the next lane answers.")
        await self._type(typed["failover"])
        await self._type(typed["status"])
        await self._chapter("The end", "That was a scripted model. It knows only these lines.")

    async def _servers(self) -> None:
        await self._chapter("Investigation", "A photo album in the demo's folder is really broken.")
        await self._type(self._script.typed["album"])
        approval = _APPROVAL.search(await self._report())
        if not approval:
            raise UnavailableError("The demo's investigation proposed no plan.")
        await self._chapter("Plan", "Nothing runs until the card's last line is typed.")
        await self._type(approval[0])
        await self._report()

    async def _chapter(self, title: str, explanation: str) -> None:
        await asyncio.sleep(self._pause)
        self._screen.console.print(f"\n== {title} ==", style="bold magenta")
        self._screen.note(explanation)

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
            raise UnavailableError(f"No report came within {REPORT_SECONDS} seconds.") from error
        self._screen.note("")
        await self._conversation.present(report)
        return report.text
