"""The parts of the bridge that routes call."""

from dataclasses import dataclass

from bridge.avatar.voices import Voices
from bridge.coordinator import Coordinator
from bridge.core import Core
from bridge.memory import Memory
from bridge.ops import Ops
from bridge.proactive import Proactive
from bridge.reminders import Reminders
from bridge.talk import Talk
from bridge.talk.council import Council


@dataclass(frozen=True)
class Services:
    core: Core
    coordinator: Coordinator
    talk: Talk
    memory: Memory
    ops: Ops
    reminders: Reminders
    proactive: Proactive
    council: Council
    voices: Voices
