"""The parts of the bridge that routes call."""

from dataclasses import dataclass

from bridge.chat.council.service import Council
from bridge.chat.service import Chat
from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.keys import Keys
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.coordinator.tasks import TaskStore
from bridge.desktop.voices import Voices
from bridge.memory.service import Memory
from bridge.ops.service import Ops
from bridge.proactive.problems import Problems
from bridge.proactive.webhooks import Webhooks
from bridge.reports.delivery import Delivery
from bridge.reports.outbox import Outbox
from bridge.reports.quiet_hours import QuietHours
from bridge.reports.reminders import Reminders
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.storage.chat_log import ChatLog
from bridge.storage.database import Database
from bridge.storage.transcript import Transcript


@dataclass(frozen=True)
class Services:
    settings: Settings
    keys: Keys
    clock: Clock
    phrases: Phrases
    db: Database
    characters: Characters
    transcript: Transcript
    chat_log: ChatLog
    outbox: Outbox
    quiet_hours: QuietHours
    delivery: Delivery
    background: BackgroundTasks
    scheduler: Scheduler
    coordinator: Coordinator
    tasks: TaskStore
    chat: Chat
    memory: Memory
    ops: Ops
    reminders: Reminders
    problems: Problems
    webhooks: Webhooks
    council: Council
    voices: Voices
