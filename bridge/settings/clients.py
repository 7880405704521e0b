"""Clients other than the avatar window."""

from bridge.settings.section import Section


class ClientKeys(Section):
    pass
