"""When the avatar speaks first."""

from bridge.settings.section import Section


class ProactiveSettings(Section):
    quiet_hours: str = "23:00-07:00"
    greeting: bool = True
    nudges: bool = True
    monitors: bool = True


class ProactiveKeys(Section):
    proactive: ProactiveSettings = ProactiveSettings()
