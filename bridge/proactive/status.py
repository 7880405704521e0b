"""The open problems, as a part of the answer to 状態."""

from bridge.core import Core
from bridge.proactive.problems import Problems
from bridge.talk.skill import Skill


class ProblemSkill(Skill):
    def __init__(self, core: Core) -> None:
        self._problems = Problems(core)

    def status_lines(self) -> list[str]:
        return self._problems.lines(self._problems.open())
