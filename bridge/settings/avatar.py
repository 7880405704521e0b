"""The avatar window and its voice engines."""

from bridge.settings.section import Section


class AvatarKeys(Section):
    pass
