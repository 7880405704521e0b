from bridge.core import Core
from bridge.reminders import Reminders
from bridge.talk.skill import Skill


class ReminderSkill(Skill):
    def __init__(self, core: Core, reminders: Reminders) -> None:
        pass
