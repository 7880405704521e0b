from starlette.routing import BaseRoute

from bridge.web.services import Services


def routes(services: Services) -> list[BaseRoute]:
    return []
