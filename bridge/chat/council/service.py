"""Three members judge a question side by side. Each session ends in one report."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from bridge.chat.council import messages
from bridge.chat.council.session import (
    VIEWPOINTS,
    Session,
    Verdict,
    fresh_members,
    load_sessions,
    save_session,
)
from bridge.chat.council.voting import Voter
from bridge.common.errors import InputError, TooLargeError, UnavailableError
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Job, Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.memory.facts.forgetting import hide_late_report
from bridge.ops.investigations.prompt import owners_recent_words
from bridge.ops.service import Ops
from bridge.reports.outbox import Outbox, Report
from bridge.settings import Settings
from bridge.speech import defang
from bridge.storage.database import Database

log = logging.getLogger(__name__)

MAX_AT_ONCE = 3
MAX_TOPIC_CHARS = 4_000
KEPT_SESSIONS = 20
EXPECTED_SECONDS = 20
"""How long the members' models are kept warm for a session that does not start."""


class Council:
    def __init__(
        self,
        settings: Settings,
        scheduler: Scheduler,
        phrases: Phrases,
        db: Database,
        outbox: Outbox,
        coordinator: Coordinator,
        ops: Ops,
    ) -> None:
        clock, background = scheduler.clock, scheduler.background
        self._scheduler = scheduler
        self._clock = clock
        self._db = db
        self._outbox = outbox
        self._background = background
        self._say = phrases
        self._ops = ops
        self._voters = {
            viewpoint: Voter(settings, clock, phrases, background, coordinator, viewpoint)
            for viewpoint in VIEWPOINTS
        }
        self._sessions = load_sessions(db)
        self._opening = asyncio.Lock()
        self._warming: list[asyncio.Task[None]] = []
        self._warming_timeout: Job | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Sessions are stored, so one cut by a stop or a crash is reported at the next start."""
        for session in self.in_progress():
            self._background.spawn(self._close(session, "interrupted"))
        async with AsyncExitStack() as stack:
            for voter in self._voters.values():
                if voter.own_coordinator:
                    await stack.enter_async_context(voter.own_coordinator.running())
            yield

    def sessions(self) -> list[Session]:
        """In progress or ended, newest first. Forgetting deletes those that repeat the fact."""
        stored = {number for (number,) in self._db.read("SELECT id FROM council_sessions")}
        return [session for session in self._sessions if session.id in stored]

    def in_progress(self) -> list[Session]:
        return [session for session in self._sessions if not session.verdict]

    def warm_up(self) -> None:
        """Gets the members' models ready, and keeps them so from round to round."""
        if not self._warming:
            spawn = self._background.spawn
            self._warming = [spawn(voter.reserve()) for voter in self._voters.values()]
            self._warming_timeout = self._scheduler.after(EXPECTED_SECONDS, self._stop_warming)

    async def convene(self, topic: str, thread: str, newest: str = "") -> Session:
        """Returns once it is stored. `newest` is the owner's message, if it is theirs alone."""
        if not topic.strip():
            raise InputError(self._say("council.empty"))
        if len(topic) > MAX_TOPIC_CHARS:
            raise TooLargeError(self._say("council.too_long", most=MAX_TOPIC_CHARS))
        self.warm_up()
        plans = messages.referenced_plans(self._ops, self._say, f"{newest}\n{topic}")
        sql = "SELECT plan FROM investigation_plans WHERE investigation IN hidden_investigations"
        withdrawn = {plan for (plan,) in self._db.read(sql)}  # Their reasons may repeat a fact.
        plans = [replace(it, reason="") if it.id in withdrawn else it for it in plans]
        words = dict.fromkeys(
            [*owners_recent_words(self._clock, self._db, thread), newest[:MAX_TOPIC_CHARS]]
        )
        agenda = messages.agenda(
            self._clock, self._say, topic, [it for it in words if it and it != topic], plans
        )
        shown = [f"{plan.host}: {plan.command}" for plan in plans]
        # Shielded, since a record without its work would stay open until a restart.
        opened = self._background.spawn(self._open(defang(topic), shown, agenda))
        if session := await asyncio.shield(opened):
            return session
        raise UnavailableError(self._say("council.too_many"))

    async def _open(self, topic: str, plans: list[str], agenda: str) -> Session | None:
        async with self._opening:
            if len(self.in_progress()) >= MAX_AT_ONCE:
                return None
            number = self._sessions[0].id + 1 if self._sessions else 1
            session = Session(number, topic, self._clock.time(), plans)
            old = [each for each in self._sessions[KEPT_SESSIONS - 1 :] if each.verdict]

            def store(connection: sqlite3.Connection) -> None:
                save_session(connection, session)
                ids = [(each.id,) for each in old]
                connection.executemany("DELETE FROM council_sessions WHERE id = ?", ids)

            await self._db.transact(store)
            self._sessions = [session, *(each for each in self._sessions if each not in old)]
        self._background.spawn(self._deliberate(session, agenda))
        return session

    async def _deliberate(self, session: Session, agenda: str) -> None:
        try:
            await self._round(session, agenda)
            if session.split:
                votes = [messages.opinion(self._say, it) for it in session.members if it.vote]
                session.round, session.members = 2, fresh_members()
                debate = self._say("council.prompt.again", opinions="\n".join(votes))
                await self._round(session, f"{agenda}\n\n{debate}")
        except Exception:
            log.exception("The council broke down")
            await self._close(session, "interrupted")
        else:
            await self._close(session, session.count())

    async def _round(self, session: Session, agenda: str) -> None:
        async with asyncio.TaskGroup() as group:
            for member in session.members:
                group.create_task(self._voters[member.viewpoint].vote(member, agenda))

    async def _close(self, session: Session, verdict: Verdict) -> None:
        for member in session.members:
            if member.state == "thinking":
                member.state = "abstained"
        ended = replace(session, verdict=verdict)
        report = Report("council", messages.report(self._say, session, verdict), requested=True)

        def store(connection: sqlite3.Connection) -> bool:
            sql = "SELECT 1 FROM council_sessions WHERE id = ?"
            forgotten = not connection.execute(sql, (session.id,)).fetchone()
            return forgotten or save_session(connection, ended)

        await self._outbox.post_without_fail(report, store)
        if session not in self.sessions():
            await self._db.transact(lambda db: hide_late_report(db, report.text))
        session.verdict = verdict
        await self._stop_warming()

    async def _stop_warming(self) -> None:
        if self._warming_timeout and not self.in_progress():
            self._warming_timeout.cancel()
            while self._warming:
                self._warming.pop().cancel()
