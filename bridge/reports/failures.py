"""Words a failure for the owner, in a reply or as a report."""

from bridge.common.errors import BridgeError, StorageError
from bridge.common.marks import Mark
from bridge.common.phrases import Phrases
from bridge.reports.outbox import Report
from bridge.speech import card, defang, speakable


def for_owner(error: BridgeError, say: Phrases) -> BridgeError:
    """The failure in the owner's language."""
    if isinstance(error, StorageError):  # Its message is SQLite's, in English.
        return StorageError(say("chat.not_saved"), str(error))
    return say.error(error)


def apology(error: BridgeError, say: Phrases, *, advise: bool = True) -> str:
    """A failure as wire text."""
    error = for_owner(error, say)
    said = f"[sad]{speakable(str(error)).strip()}"
    if error.advice and advise:
        return f"{said}\n{card(say('chat.advice'), defang(error.advice))}"
    return said


def failure_report(kind: str, error: BridgeError, say: Phrases, expires_at: float) -> Report:
    return Report(kind, apology(error, say), outside=Mark.NONE, expires_at=expires_at)
