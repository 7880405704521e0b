"""Answers that come as a report, because their look-up outlasted the reply."""

import logging
import secrets
import sqlite3

from bridge.chat.turn import Turn
from bridge.common.background import BackgroundTasks
from bridge.common.errors import StorageError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.reports.delivery import Delivery
from bridge.reports.outbox import Report
from bridge.storage.database import Database

log = logging.getLogger(__name__)


class LateAnswers:
    """Each is stored until it is sent, so one lost to a stop or a crash is reported at start."""

    def __init__(
        self, phrases: Phrases, db: Database, delivery: Delivery, background: BackgroundTasks
    ) -> None:
        self._say = phrases
        self._db = db
        self._delivery = delivery
        for (answer_id,) in db.read("SELECT id FROM late_answers"):
            lost = Report("answer", phrases("chat.late_lost"), requested=True, outside=Mark.NONE)
            background.spawn(self._post(answer_id, lost))

    async def hand_over(self, turn: Turn) -> None:
        """Ends the reply early, if the one who asked will hear a report."""
        if turn.handed_over or not (turn.utterance.hears_reports and self._delivery.has_listeners):
            return
        turn.late_answer_id = secrets.token_hex(6)
        try:
            await self._db.write("INSERT INTO late_answers VALUES (?)", turn.late_answer_id)
        except StorageError as error:
            log.error("The reply stays open, since a report could not be stored. %s", error)
            turn.late_answer_id = ""
        else:
            turn.reply.say_line(self._say("chat.taking_long"))
            turn.reply.end()
            turn.handed_over = True

    async def finish(self, turn: Turn) -> None:
        """Posts what was said after the hand-over, if there was one."""
        if turn.handed_over and (text := turn.reply.drain().strip()):
            report = Report("answer", text, requested=True, outside=turn.mark)
            await self._post(turn.late_answer_id, report)
        elif turn.late_answer_id:
            await self._db.transact(lambda connection: _delete(connection, turn.late_answer_id))

    async def _post(self, answer_id: str, report: Report) -> None:
        await self._delivery.outbox.post_without_fail(report, lambda db: _delete(db, answer_id))


def _delete(connection: sqlite3.Connection, answer_id: str) -> bool:
    connection.execute("DELETE FROM late_answers WHERE id = ?", (answer_id,))
    return True
