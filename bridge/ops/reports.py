"""Posting the report of work that has ended."""

import asyncio
import logging

from bridge.errors import StorageError
from bridge.ops.plans import Change
from bridge.outbox import Outbox, Report

log = logging.getLogger(__name__)

RETRY_SECONDS = 5


async def post_without_fail(outbox: Outbox, report: Report, together_with: Change) -> None:
    """The work cannot be done again, so this waits out a full disk."""
    while True:
        try:
            await outbox.post(report, together_with)
        except StorageError as error:
            log.error("A report is waiting to be stored: %s", error)
            await asyncio.sleep(RETRY_SECONDS)
        else:
            return
