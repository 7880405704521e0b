from bridge.core import Core
from bridge.memory import Memory
from bridge.talk.skill import Skill


class MemorySkill(Skill):
    def __init__(self, core: Core, memory: Memory) -> None:
        pass
