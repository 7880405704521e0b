"""One investigation as it runs, and what the model concludes from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bridge.ops.plans.cards import plain_reason
from bridge.ops.plans.plan import Plan
from bridge.ops.probes.prober import Reading
from bridge.speech import speakable

MAX_REPORT_CHARS = 8_000
_NOTE = re.compile(r"<(open|resolved|fine)>([^<]*)</\1>")


@dataclass(slots=True)
class ProbeRun:
    host: str
    probe: str
    args: Mapping[str, object]
    state: Literal["running", "ok", "failed"] = "running"


@dataclass(slots=True)
class Investigation:
    id: int
    request: str
    requested: bool
    started_at: float
    state: str = "running"
    report: str = ""
    steps: list[ProbeRun] = field(default_factory=list)
    round: int = 1
    words: Sequence[str] = ()
    """The owner's recent messages."""
    previous_plan: Plan | None = None
    """The plan whose end started this round."""
    proposals: list[Plan] = field(default_factory=list)
    access_commands: dict[str, str] = field(default_factory=dict)
    """By host: what would grant the access that a refused proposal needed."""
    readings: dict[tuple[str, str, str], Reading] = field(default_factory=dict)
    """The latest, by host, probe and arguments."""
    routine: Literal["", "always", "problems"] = ""
    """If a routine started it: when the owner wants its report."""

    @property
    def fully_checked(self) -> bool:
        """Something was probed, and each probe that was tried on a host worked at least once."""
        tried = {(it.host, it.probe) for it in self.readings.values()}
        worked = {(it.host, it.probe) for it in self.readings.values() if it.ok}
        return bool(tried) and tried == worked


@dataclass(frozen=True, slots=True)
class Conclusion:
    report: str
    open_problem: str = ""
    resolved: Sequence[int] = ()
    """Earlier investigations whose open findings no longer stand."""
    fine: bool = False
    """The model says that it checked everything and found no problem."""

    @classmethod
    def parse(cls, text: str) -> "Conclusion":
        notes = _NOTE.findall(text)
        problems = " / ".join(note for tag, note in notes if tag == "open")
        numbers = " ".join(note for tag, note in notes if tag == "resolved")
        report = speakable(_NOTE.sub("", text)[:MAX_REPORT_CHARS]).strip()
        resolved = [*map(int, re.findall(r"\d{1,15}", numbers))]
        return cls(report, plain_reason(problems), resolved, any(tag == "fine" for tag, _ in notes))
