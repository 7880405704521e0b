"""A plan is one host and a list of steps. The card is drawn from it, and it is what runs."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from bridge.ops.hosts.registry import Address

State = Literal[
    "pending",
    "approved",
    "running",
    "done",
    "failed",
    "rolled_back",
    "unknown",
    "rejected",
    "expired",
    "refused",
]
StepState = Literal["pending", "running", "done", "failed", "skipped", "unknown"]

# What each one loses for good is under `ops.irreversible` in the phrase tables.
_IRREVERSIBLE = (
    *("apt.upgrade", "apt.repair", "apt.autoremove", "compose.update", "containers.prune"),
    *("journal.vacuum", "reboot", "shell"),
)

ABSENT = "absent"
"""In place of the hash of a file that does not exist."""


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to one file. It holds none of the file's secrets, only their positions."""

    path: str
    """With links resolved."""
    before: str
    after: str
    """The SHA-256 of the file, or `ABSENT`."""
    pieces: Sequence[str]
    """How the host puts the new file together. See `scripts/edits.sh`."""
    diff: str
    reverse_diff: str
    tests: Sequence[str] = ()
    """Shell commands that must succeed once the file is written."""


@dataclass(frozen=True, slots=True)
class Step:
    action: str
    args: Mapping[str, str]
    argv: Sequence[str]
    configured: Sequence[str]
    """What the config made of the action when it was proposed, to notice a later change."""
    edit: Edit | None = None
    state: StepState = "pending"
    started_at: float = 0
    exit_status: int | None = None
    output: str = ""
    """Masked."""
    cut: bool = False
    """Whether the start of the output is missing."""

    @property
    def command(self) -> str:
        if self.edit:
            return f"{self.edit.path}\n{self.edit.diff}"
        return self.args["script"] if self.is_script else shlex.join(self.argv)

    @property
    def irreversible(self) -> bool:
        return self.action in _IRREVERSIBLE

    @property
    def is_script(self) -> bool:
        return self.action == "shell" and "script" in self.args

    @property
    def label(self) -> str:
        """The action and what it acts on."""
        values = [self.edit.path] if self.edit else [] if self.is_script else self.args.values()
        return " ".join([self.action, *values])


@dataclass(frozen=True, slots=True)
class Check:
    """A probe that must succeed after the last step."""

    name: str
    args: Mapping[str, str] = field(default_factory=dict)
    contains: str = ""
    lacks: str = ""
    passed_before: bool = False
    """It passed when the plan was proposed, so it can show harm but not a repair."""
    passed: bool | None = None
    output: str = ""

    def accepts(self, output: str) -> bool:
        return self.contains in output and not (self.lacks and self.lacks in output)

    @property
    def label(self) -> str:
        return " ".join([self.name, *(f"{key}={it}" for key, it in self.args.items() if it)])


@dataclass(frozen=True, slots=True)
class Plan:
    id: str
    host: str
    address: Address
    steps: Sequence[Step]
    reason: str
    created_at: float
    expires_at: float
    check: Check | None = None
    undoes: str = ""
    state: State = "pending"
    boot_id: str = ""
    """While a reboot step runs: the host's boot id before it. Otherwise empty."""
    cause: str = ""
    """Why it stopped, as a key under `ops.ending`."""
    exit_status: int | None = None
    """Of the last step that ran."""
    output: str = ""
    rollback_output: str = ""

    @property
    def action(self) -> str:
        return " → ".join(step.action for step in self.steps)

    @property
    def command(self) -> str:
        return "\n".join(step.command for step in self.steps)

    @property
    def edits(self) -> list[Edit]:
        return [step.edit for step in self.steps if step.edit]

    @property
    def only_looks(self) -> bool:
        """Scripts with no check that failed before: only their output tells what they did."""
        verified = self.check and not self.check.passed_before
        return not verified and all(step.action == "shell" for step in self.steps)

    @property
    def transcript(self) -> str:
        """All that happened, for a model or a program to read."""
        parts = []
        for number, step in enumerate(self.steps, 1):
            status = f" (exit status {step.exit_status})" if step.exit_status else ""
            cut = "[the start of the output was cut]" if step.cut else ""
            parts += [f"## step {number}, {step.label}: {step.state}{status}", cut, step.output]
        if self.check and self.check.passed is not None:
            verdict = "passed" if self.check.passed else "failed"
            parts += [f"## check, {self.check.label}: {verdict}", self.check.output]
        if self.rollback_output:
            parts += ["## rollback", self.rollback_output]
        return "\n".join(filter(None, parts))

    def with_step(self, index: int, **changes: Any) -> "Plan":
        steps = list(self.steps)
        steps[index] = replace(steps[index], **changes)
        return replace(self, steps=steps)
