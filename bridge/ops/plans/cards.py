"""What the owner is shown of a plan. Code writes all of it, from the stored record."""

import re
import unicodedata

from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.common.text import INVISIBLE
from bridge.ops.plans.plan import Check, Plan, Step
from bridge.ops.plans.reversal import recovery_commands
from bridge.speech import card, defang
from bridge.speech.cards import HEADER_CLOSE, HEADER_OPEN

MAX_REASON_CHARS = 200
_ESCAPED = re.compile(f"[{INVISIBLE}{HEADER_OPEN}{HEADER_CLOSE}]")
_LABEL_MARKS = re.compile(r"(?<!\d)[:∶꞉]|[:∶꞉](?!\d)|[「」“”\"`]")


def plain_reason(reason: str) -> str:
    """One short line with no labels or quotes, so that it cannot pass for another row."""
    folded = defang(unicodedata.normalize("NFKC", reason[: MAX_REASON_CHARS * 4]))
    visible = "".join(it if it.isprintable() and it not in "\u2800\u1160" else " " for it in folded)
    return " ".join(_LABEL_MARKS.sub(" ", visible).split())[:MAX_REASON_CHARS]


def quoted(output: str) -> list[str]:
    """A server's output, with each line marked as a quotation."""
    return [f"│ {line}".rstrip() for line in defang(output).splitlines()]


def verbatim(text: str) -> list[str]:
    """A script or a diff. What could hide, or pass for a card's header, is shown as an escape."""
    shown = _ESCAPED.sub(lambda found: ascii(found[0])[1:-1], text)
    return [f"│ {line}" for line in shown.removesuffix("\n").split("\n")]


def plan_lines(say: Phrases, plan: Plan) -> list[str]:
    """Everything that the plan would do."""
    lines = []
    for number, step in enumerate(plan.steps, 1):
        key = "ops.card.step" if len(plan.steps) > 1 else "ops.card.action"
        lines += [say(key, number=number, action=step.action), *_step_lines(say, plan, step)]
    if plan.check:
        lines += _check_lines(say, plan.check)
    if plan.edits:
        commands = recovery_commands(plan, len(plan.steps))
        lines.append(say("ops.card.rollback_and_run" if commands else "ops.card.rollback"))
        for command in commands:
            lines += verbatim(command)
    return lines


def _check_lines(say: Phrases, check: Check) -> list[str]:
    probe, texts = defang(check.label), {"contains": check.contains, "lacks": check.lacks}
    lines = [
        say(f"ops.card.check_{kind}", probe=probe, text=defang(text))
        for kind, text in texts.items()
        if text
    ] or [say("ops.card.check", probe=probe)]
    return [*lines, say("ops.card.passed_before")] if check.passed_before else lines


def _step_lines(say: Phrases, plan: Plan, step: Step) -> list[str]:
    mark = "" if plan.undoes else " " + say("ops.card.by_model")
    if edit := step.edit:
        lines = [say("ops.card.file", path=edit.path) + mark, *verbatim(edit.diff)]
        return lines + [say("ops.card.test", command=test) for test in edit.tests]
    if step.is_script:
        lines = [say("ops.card.script") + mark, *verbatim(step.command)]
    else:
        lines = [say("ops.card.command", command=step.command)]
    if step.irreversible:
        lines.append(say("ops.card.irreversible", what=say(f"ops.irreversible.{step.action}")))
    return lines


def plan_card(clock: Clock, say: Phrases, plan: Plan) -> str:
    return card(
        say("ops.card.title"),
        say("ops.card.host", host=plan.host, where=plan.address.ssh or say("ops.host.this")),
        *plan_lines(say, plan),
        say("ops.card.undo_reason" if plan.undoes else "ops.card.reason", reason=plan.reason),
        say("ops.card.expiry", at=say.moment(clock.local(plan.expires_at))),
        say("ops.card.to_reject", line=say("ops.card.reject", id=plan.id)),
        say("ops.card.how"),
        say("ops.card.approve", id=plan.id),
    )


def result_card(say: Phrases, plan: Plan, *lines: str) -> str:
    headline = say("ops.result.headline", host=plan.host, action=plan.action, state=plan.state)
    return card(say("ops.result.title", id=plan.id), *lines, headline=headline)
