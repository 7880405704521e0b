"""`Memory` joins the facts, their index, the profile, the diary and the documents.

A write goes to `FactStore`, and a trigger notes it in the table `changes`. `_apply_changes` reads
that table before each prompt or search, and once a second, and updates all that derives from facts.
"""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date
from typing import Literal

from bridge.common.background import WorkerThread
from bridge.common.clock import Clock
from bridge.common.errors import BridgeError
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.memory.conversations import Exchange, exchanges_about, list_messages
from bridge.memory.days import Days, days_named
from bridge.memory.diary import Diary
from bridge.memory.documents.library import DocumentLibrary
from bridge.memory.facts.fact import Fact
from bridge.memory.facts.profile import Profile, Selection
from bridge.memory.facts.recall import Recall
from bridge.memory.facts.store import FactStore
from bridge.memory.index.embedding import load_embedder
from bridge.memory.index.hybrid import HybridIndex
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.storage.database import Database
from bridge.storage.transcript import Entry, Thread

log = logging.getLogger(__name__)

RETRY_SECONDS = 600
_POLL_SECONDS = 1


class Memory:
    def __init__(
        self,
        settings: Settings,
        clock: Clock,
        phrases: Phrases,
        db: Database,
        characters: Characters,
        coordinator: Coordinator,
        scheduler: Scheduler,
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._say = phrases
        self._db = db
        self._scheduler = scheduler
        self._reader = WorkerThread("conversations")
        self._loader = WorkerThread("model")
        self._index = HybridIndex(settings, db, "memories")
        self._profile = Profile(settings, clock, db)
        self._diary = Diary(settings, clock, phrases, db, characters, coordinator, self._reader)
        self._revision = 0
        self._retractions: str | None = None
        self._last_used: list[int] = []
        self._model_problem: BridgeError | None = None
        self.facts = FactStore(db, clock)
        self.documents = DocumentLibrary(settings, db, scheduler)
        self._recall = Recall(clock, self.facts, self._index)
        self.on_profile_change: list[Callable[[], None]] = []
        self.record_searches: list[Callable[[str], Awaitable[list[str]]]] = []
        """Other records that `<recall>` searches. Each result is a dated text from the servers."""
        self.last_profile: Collection[int] = ()
        """The profile that the latest turn was given."""
        self.diary_notes = self._diary.notes
        self.diary_backlog: list[date] = []
        """The days that the daily job has still to write."""
        scheduler.add(self._reindex)
        self._daily_job = scheduler.add(self._run_daily)
        scheduler.every(_POLL_SECONDS, self._poll)
        if not settings.memory.words_only:
            scheduler.add(self._load_model)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for part in (self._reader, self._loader, self._index, self.documents):
                stack.push_async_callback(part.aclose)
            yield

    @property
    def state(self) -> Literal["loading", "words-only", "ready"]:
        if self._settings.memory.words_only or self.problem:
            return "words-only"
        indexed = self._index.indexed and self.documents.all_read and self.documents.index.indexed
        return "ready" if indexed else "loading"

    @property
    def problem(self) -> BridgeError | None:
        """Why it works on words alone, although a model is configured."""
        if cause := self._index.problem or self.documents.index.problem:
            say = self._say
            return BridgeError(say("memory.index.down", cause=cause), say("memory.index.advice"))
        return self._model_problem and self._say.error(self._model_problem)

    def profile(self, lane: str) -> Selection:
        self._apply_changes()
        return self._profile.of(lane)

    async def recall(
        self, text: str, history: Sequence[Entry], lane: str, *, count: bool = True
    ) -> list[Fact]:
        """What an utterance needs that is not in the lane's profile."""
        profile, recalled = self.profile(lane), list[Fact]()
        if not profile.complete:
            budget = self._settings.memory.recall_chars
            recalled, best = await self._recall.for_utterance(text, history, profile.ids, budget)
            if count and best:
                self._profile.uses[best.id] += 1
        self._last_used = [fact.id for fact in recalled]
        self.last_profile = profile.ids
        return recalled

    def last_used(self) -> list[Fact]:
        """What recall brought into the latest turn, besides the profile."""
        return self.facts.among(self._last_used)

    async def search(self, query: str, limit: int = 10) -> list[Fact]:
        """Facts and diary entries, best first."""
        self._apply_changes()
        await self._index.catch_up()
        return await self._recall.search(query, limit)

    async def conversations_about(self, query: str, now: Thread) -> list[Exchange]:
        days = days_named(query, self._clock.now().date())
        return await self._reader.run(
            exchanges_about, self._clock, self._say, self._db, query, days, now
        )

    async def messages_of_days_named(self, query: str, now: Thread) -> str:
        if not (days := days_named(query, self._clock.now().date())):
            return ""
        return await self._reader.run(list_messages, self._clock, self._say, self._db, days, now)

    async def diary_of(self, day: date) -> Fact | None:
        """A past day's entry, written now if it is still due and a model answers."""
        if self._settings.memory.diary and not self.facts.diary_of(day):
            try:
                await self._diary.write(day)
            except BridgeError as error:
                log.warning("The diary of %s is put off: %s", day, error)
        return self.facts.diary_of(day)

    async def diary_waiting(self) -> list[str]:
        """A sentence for each of the latest days whose entry no model has written yet."""
        return [self._say("memory.diary.waiting", day=day) for day in self.diary_backlog[:7]]

    async def index(self, fact: Fact) -> None:
        """Waits until a fact that was just written can be found by meaning too."""
        self._apply_changes()
        await self._index.catch_up(fact.id)

    async def passages_about(self, query: str) -> list[str]:
        """The best passages of the owner's documents, each headed by its file and heading."""
        return [str(passage) for passage in await self.documents.search(query, 3)]

    def _apply_changes(self) -> None:
        if (revision := self._index.revision) != self._revision:
            self._revision = revision
            self._index.apply_changes()
            self._refresh_profile()
            if self._retractions != (count := self.facts.retractions):
                self._retractions = count
                self._daily_job.wake()  # A diary entry may have to be written again.

    def _refresh_profile(self) -> None:
        if self._profile.refresh():
            for notify in self.on_profile_change:
                notify()

    async def _reindex(self) -> float:
        await self.facts.reindex()
        return math.inf

    async def _poll(self) -> None:
        self._apply_changes()
        await self._profile.save_uses()

    async def _run_daily(self) -> float:
        """Ranks the profile, trims `changes` and writes the diary. Returns when it is next due."""
        today = self._clock.now().date()
        try:
            await self._profile.reorder()
            self._refresh_profile()
            await self._index.drop_old_changes()
            await self.documents.index.drop_old_changes()
            self.diary_backlog = await self._diary.days_due() if self._settings.memory.diary else []
            while self.diary_backlog:
                await self._diary.write(self.diary_backlog[0])
                del self.diary_backlog[0]
        except BridgeError as error:
            log.warning("The diary is put off: %s", error)
            return self._clock.time() + RETRY_SECONDS
        return Days(today, today).seconds(self._clock)[1]

    async def _load_model(self) -> float:
        """Returns when to try again."""
        try:
            embedder = await load_embedder(self._settings, self._loader)
        except BridgeError as error:
            log.warning("Memory works on words alone. %s %s", error, error.advice)
            self._model_problem = error
            return self._clock.time() + RETRY_SECONDS
        self._model_problem = None
        for index in (self._index, self.documents.index):
            index.start(embedder, self._scheduler)
        return math.inf
