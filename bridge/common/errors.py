"""Failures that have a cause worth telling the owner. Anything else is a bug, and is logged."""

from bridge.common.invocation import localize_advice


class BridgeError(Exception):
    """The message names the cause. `advice` says how to fix it, and is shown, never spoken."""

    phrase: tuple[str, dict[str, object]] | None = None
    """The key and fields with which to word it in another language. See `phrased`."""

    def __init__(self, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.advice = localize_advice(advice)


class ConfigError(BridgeError):
    """A file in the home folder, or a setting, cannot be used."""


class StorageError(BridgeError):
    """The database cannot be opened or written."""


class InputError(BridgeError):
    """A request or argument is malformed. HTTP 400."""


class InvalidValueError(InputError, ValueError):
    """From a validator. pydantic catches it as a ValueError, and adds the name of the key."""


class NotFoundError(InputError):
    """The thing that was named does not exist. HTTP 404."""


class TooLargeError(InputError):
    """Input is past a stated limit. HTTP 413."""


class UnavailableError(BridgeError):
    """Something that the work needs is down or not set up. HTTP 503."""
