"""Hosts, and what may be looked at and done on them."""

from bridge.settings.section import Section


class ServerKeys(Section):
    pass
