"""The console's scripts and styles. They hold no secret, so the guard lets anyone have them."""

import mimetypes

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from bridge.web.console.render import SAFETY_HEADERS

# On Windows `mimetypes` reads the registry, where these are often wrong.
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(packages=[("bridge.web.console", "static")])
        for suffix, media_type in _TYPES.items():
            mimetypes.add_type(media_type, suffix)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # Revalidated at each load, so that an upgrade never meets an old script.
        response.headers.update(SAFETY_HEADERS | {"cache-control": "no-cache"})
        return response
