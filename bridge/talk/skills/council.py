from bridge.core import Core
from bridge.talk.council import Council
from bridge.talk.skill import Skill


class CouncilSkill(Skill):
    def __init__(self, core: Core, council: Council) -> None:
        pass
