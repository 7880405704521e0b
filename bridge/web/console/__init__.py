"""The console: pages that are rendered here, and kept fresh by the scripts in `static/`."""

from starlette.routing import BaseRoute, Mount

from bridge.web.console import login, pages
from bridge.web.console.assets import Assets
from bridge.web.console.render import Renderer
from bridge.web.services import Services


def routes(services: Services) -> list[BaseRoute]:
    renderer = Renderer(services.core)
    return [
        *login.routes(services.core, renderer),
        *pages.routes(services, renderer),
        Mount("/static", Assets()),
    ]
