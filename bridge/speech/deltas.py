"""Keeps AITuberKit speaking while a reply streams."""

from bridge.speech.cards import FENCE


class DeltaMender:
    """One reply's deltas, on their way to AITuberKit.

    Its sentence pattern cannot match a leading new line. If one arrives after a finished
    sentence, the rest of the reply waits for the stream's end and is then spoken in one piece,
    cues and all. A space ahead of the new line prevents that.
    """

    def __init__(self) -> None:
        self._in_block = False

    def mend(self, delta: str) -> str:
        stalls = not self._in_block and delta[:1] == "\n" and not delta.lstrip().startswith(FENCE)
        self._in_block ^= delta.count(FENCE) % 2 == 1
        return f" {delta}" if stalls else delta
