"""Sends a report that no window has taken to the owner's phone or chat, through Apprise."""

import asyncio
import hashlib
import logging
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bridge.common.errors import ConfigError
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.reports.failures import failure_report
from bridge.reports.outbox import SMALL_TALK, Outbox, Report
from bridge.settings.characters import Characters
from bridge.settings.proactive import NotifySettings
from bridge.speech import hide_plan_ids, without_cues
from bridge.storage.database import Database

log = logging.getLogger(__name__)
logging.getLogger("apprise").disabled = True  # It logs addresses, which hold tokens.

# In Japanese this is just under the 4,096 bytes past which ntfy makes a message an attachment.
MAX_CHARS = 1_300
SEND_SECONDS = 30
FIRST_RETRY_SECONDS = 60
LAST_RETRY_SECONDS = 1_800
FAILURE = "notify"

_MENTION = re.compile(r"@(?=everyone|here|channel)|(?<=<)@")


def plain_text(report: Report) -> str:
    """No cues, no plan ids, and nothing that a chat service would take for a mention."""
    lines = without_cues(report.text).replace("```", "").splitlines()
    return _MENTION.sub("＠", hide_plan_ids("\n".join(filter(None, lines))))


@dataclass(slots=True)
class Destination:
    number: int
    url_hash: str
    sent_up_to: int
    service: Any = None
    failures: int = 0
    retry_at: float = 0


class PushNotifier:
    def __init__(
        self,
        settings: NotifySettings,
        scheduler: Scheduler,
        phrases: Phrases,
        db: Database,
        characters: Characters,
        outbox: Outbox,
    ) -> None:
        self._delay = settings.after_seconds
        self._clock = scheduler.clock
        self._say = phrases
        self._db = db
        self._characters = characters
        self._outbox = outbox
        self._urls = [url.get_secret_value().strip() for url in settings.urls]
        self._destinations: list[Destination] = []
        for number, url in enumerate(self._urls, 1):
            url_hash = hashlib.sha256(url.encode()).hexdigest()[:16]
            row = db.one("SELECT report_id FROM push_cursors WHERE url_hash = ?", url_hash)
            self._destinations.append(Destination(number, url_hash, row[0] if row else 0))
        self.job = scheduler.add(self._send_due)
        self.on_sent: list[Callable[[], None]] = []

    def is_pending(self, report: Report) -> bool:
        """Whether a working destination has yet to be sent it."""
        return any(report.id > it.sent_up_to and not it.failures for it in self._destinations)

    async def _open_all(self) -> None:
        for destination in [it for it in self._destinations if it.service is None]:
            try:
                url = self._urls[destination.number - 1]
                destination.service = await asyncio.to_thread(self._open, url)
            except ConfigError as error:
                self._destinations.remove(destination)
                await self._report_failure(destination, str(error))

    def _open(self, url: str) -> Any:
        try:
            import apprise
        except ImportError as error:
            raise ConfigError(self._say("proactive.notify.not_installed")) from error
        service = apprise.Apprise()
        if not service.add(url):
            raise ConfigError(self._say("proactive.notify.bad_url"))
        return service

    async def _send_due(self) -> float:
        await self._open_all()
        if not self._destinations:
            return math.inf
        skipped = (*SMALL_TALK, FAILURE)
        reports = [it for it in self._outbox.waiting() if it.kind not in skipped]
        return min(
            await asyncio.gather(*(self._send_next(it, reports) for it in self._destinations))
        )

    async def _send_next(self, destination: Destination, reports: list[Report]) -> float:
        """Sends one message at most, and returns the time for the next."""
        now, delay = self._clock.time(), self._delay
        if not (unsent := [it for it in reports if it.id > destination.sent_up_to]):
            return math.inf
        due = max(unsent[0].created_at + delay, destination.retry_at)
        if now < due <= now + max(delay, LAST_RETRY_SECONDS):  # Past that, the clock was set back.
            return due
        title = self._characters.active.name
        # Some services count the title, and refuse a long message rather than cut it.
        limit = min(MAX_CHARS, *(each.body_maxlen - len(title) - 4 for each in destination.service))
        body, last = plain_text(unsent[0])[:limit], unsent[0].id
        for report in unsent[1:]:
            longer = f"{body}\n\n{plain_text(report)}"
            if report.created_at + delay > now or len(longer) > limit:
                break
            body, last = longer, report.id
        send = destination.service.async_notify
        if result := await send(body, title, body_format="text", timeout=SEND_SECONDS):
            destination.sent_up_to, destination.failures = last, 0
            await self._db.write(
                "REPLACE INTO push_cursors VALUES (?, ?)", destination.url_hash, last
            )
        else:
            log.warning("notify.urls, number %d: %s", destination.number, result.status.name)
            pause = min(FIRST_RETRY_SECONDS * 2 ** min(destination.failures, 9), LAST_RETRY_SECONDS)
            destination.retry_at = now + pause
            destination.failures += 1
            if destination.failures == 2:
                await self._report_failure(destination, self._say("proactive.notify.refused"))
        for notify in self.on_sent:
            notify()
        return now

    async def _report_failure(self, destination: Destination, advice: str) -> None:
        """Names the address by its number, since the address itself is a secret."""
        say = self._say
        log.error("notify.urls, number %d: %s", destination.number, advice)
        failure = ConfigError(say("proactive.notify.failed", number=destination.number), advice)
        report = failure_report(FAILURE, failure, say, self._clock.time() + 86_400)
        if all(it.text != report.text for it in self._outbox.waiting()):
            await self._outbox.post(report)
