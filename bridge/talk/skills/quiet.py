from bridge.core import Core
from bridge.talk.skill import Skill


class QuietSkill(Skill):
    def __init__(self, core: Core) -> None:
        pass
