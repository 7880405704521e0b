"""The council."""

from bridge.settings.section import Section


class CouncilKeys(Section):
    pass
