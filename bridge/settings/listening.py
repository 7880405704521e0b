"""Speech recognition."""

from bridge.settings.section import Section


class ListeningKeys(Section):
    pass
