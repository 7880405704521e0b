"""Wire text on a terminal: faces and boxes for a person, plain lines for a pipe."""

import re
from typing import TextIO

from rich.console import Console
from rich.rule import Rule
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from bridge.common.errors import BridgeError
from bridge.common.phrases import owner_phrases
from bridge.common.text import BIDI, CONTROL
from bridge.speech import Cue, FencedBlock, SpokenText, WireReader

_UNSAFE = re.compile(f"[{CONTROL}{BIDI}]")
_FACES = {
    "neutral": ("(・_・)", "cyan"),
    "happy": ("(^_^)", "green"),
    "angry": ("(>_<)", "red"),
    "sad": ("(;_;)", "blue"),
    "relaxed": ("(-u-)", "cyan"),
    "surprised": ("(O_O)", "yellow"),
}


def strip_controls(text: str) -> str:
    """Removes control characters, so that no text can send the terminal an escape sequence."""
    return _UNSAFE.sub("", text)


class Screen:
    """One reply at a time: `begin`, `feed` as its text arrives, `end`."""

    def __init__(self, out: TextIO | None = None) -> None:
        self.console = Console(file=out, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._decorated = self.console.is_terminal
        self._reader = WireReader()
        self._at_line_start = True
        self._speaker = ""
        self._emotion = "neutral"
        self._face_shown = ""

    def begin(self, speaker: str) -> None:
        self._speaker, self._emotion, self._face_shown = speaker, "neutral", ""

    def feed(self, wire: str) -> None:
        self._draw(self._reader.feed(wire))

    def end(self) -> None:
        self._draw(self._reader.close())
        self._end_line()

    def show(self, speaker: str, wire: str) -> None:
        self.begin(speaker)
        self.feed(wire)
        self.end()

    def note(self, text: str) -> None:
        """The client's own words."""
        self._end_line()
        self.console.print(strip_controls(text), style="dim")

    def failure(self, error: BridgeError) -> None:
        self._end_line()
        self.console.print(strip_controls(owner_phrases().explain(error)), style="red")

    def _draw(self, parts: list[SpokenText | Cue | FencedBlock]) -> None:
        for part in parts:
            if isinstance(part, SpokenText):
                self._say(strip_controls(part.text))
            elif isinstance(part, FencedBlock):
                self._block(strip_controls(part.text), is_card=part.is_card)
            elif part.kind == "emotion":
                self._emotion = part.name

    def _say(self, text: str) -> None:
        if self._at_line_start:
            text = text.lstrip()
        if text.strip() and self._decorated and self._face_shown != self._emotion:
            self._end_line()
            face, colour = _FACES[self._emotion]
            label = strip_controls(f"{self._speaker} {face} ")
            self.console.print(label, style=f"bold {colour}", end="")
            self._face_shown, text = self._emotion, text.lstrip()
        if text:
            self.console.print(text, end="")
            self._at_line_start = text.endswith("\n")

    def _block(self, text: str, *, is_card: bool) -> None:
        self._end_line()
        if not self._decorated:
            self._write_exactly(text)
        elif is_card:
            # No side borders, so that the approval line can be selected and copied whole.
            header, _, body = text.partition("\n")
            self.console.print(Text(header, "bold yellow"))
            if body:
                self._write_exactly(body)
                self.console.print(Rule(style="yellow"), width=min(self.console.width, 60))
        else:
            # Not indented: a here-document or YAML would be copied with the indent.
            self._write_exactly(text, Style(dim=True))

    def _write_exactly(self, text: str, style: Style | None = None) -> None:
        """As a segment, since Rich turns the tabs of a string into spaces."""
        self.console.print(Segments([Segment(text, style), Segment.line()]), crop=False)

    def _end_line(self) -> None:
        if not self._at_line_start:
            self.console.line()
            self._at_line_start = True
