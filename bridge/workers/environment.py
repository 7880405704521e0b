"""What a program that the bridge starts must not inherit."""

from collections.abc import Iterable

from bridge.settings import PREFIX


def secret_variables(names: Iterable[str]) -> list[str]:
    """Any setting may be given as a variable, so all of those count."""
    return [name for name in names if name.upper().startswith((PREFIX, "GEMINI_API_KEY"))]
