"""Why a file is not indexed.

A problem is a key of the phrases `documents.problem`, then perhaps a space and a detail. It is
stored in that form and worded when it is shown, so that it follows the owner's language.
"""

from typing import TYPE_CHECKING

from bridge.common.errors import InputError

if TYPE_CHECKING:  # The reader's subprocess starts faster without the settings.
    from bridge.common.phrases import Phrases


class UnreadableError(InputError):
    """The message is a problem."""


def problem_of(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "missing"
    return "denied" if isinstance(error, PermissionError) else f"system {error.strerror or error}"


def explain(problem: str, say: "Phrases") -> str:
    code, _, detail = problem.partition(" ")
    return say(f"documents.problem.{code}", detail=detail)
