from bridge.core import Core
from bridge.ops import Ops
from bridge.talk.skill import Skill


class ServerSkill(Skill):
    def __init__(self, core: Core, ops: Ops) -> None:
        pass
