"""The check for the optional NATS library, which the other modules here import."""

from importlib.util import find_spec

from bridge.common.errors import ConfigError
from bridge.common.phrases import phrased


def require_nats() -> None:
    if not find_spec("nats"):
        raise phrased(ConfigError, "no_nats")
