"""A plan's actions, result and history in everyday words."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import PurePosixPath

from bridge.common.phrases import Phrases, templates
from bridge.ops.plans.plan import Step
from bridge.ops.plans.store import Plan, PlanEvent
from bridge.ops.probes.numbers import http_status
from bridge.speech import words_of

_TYPED = re.compile(r"typed in (.*)")
_INVESTIGATION = re.compile(r"investigation \d+: (.*)")
_STEP = re.compile(r"(\d+) (.+?)(?:: (\w+))?")

MAX_SPOKEN_STEPS = 3
_SUBJECT_ARGUMENTS = ("unit", "name", "project", "pool")


def spoken_actions(say: Phrases, steps: Sequence[Step]) -> str:
    """What the steps do. An action from the owner's config keeps its own name."""
    names = list(dict.fromkeys(say.known("plans.name", step.action) for step in steps))
    if len(names) > 2:
        return say("plans.names.many", count=len(steps))
    return say("plans.names.two", first=names[0], second=names[1]) if names[1:] else names[0]


def describe_event(say: Phrases, event: PlanEvent) -> tuple[str, str]:
    """A row of the audit trail as a heading and a note. The stored row keeps its fixed words."""
    wording = templates(say.language)
    if heading := wording.get(f"plans.event.{event.event}"):
        return heading, ""
    heading = say.known("console.plans.state", event.event)
    if typed := _TYPED.fullmatch(event.detail):
        return heading, say("plans.detail.typed", thread=typed[1])
    if asked := _INVESTIGATION.fullmatch(event.detail):
        return heading, say("plans.detail.asked", request=asked[1])
    if event.event == "step" and (step := _STEP.fullmatch(event.detail)):
        state = say.known("ops.page.state", step[3] or "running")
        return heading, f"{step[1]} {step[2]}: {state}"
    return heading, "" if event.detail == event.event else say.known("plans.cause", event.detail)


def success_speech(say: Phrases, plan: Plan) -> str:
    """For a plan whose steps and check succeeded.

    It never says that the fault is gone. A model chose the check, and a wrong page answers too.
    """
    known = templates(say.language)

    def phrase(table: str, name: str, *calls: Mapping[str, object]) -> str:
        key = f"plans.{table}.{name}"
        key = key if key in known else f"plans.{table}.other"
        subject, *others = dict.fromkeys(_subject(args) or name for args in calls)
        for other in others:
            subject = say("plans.outcome.and", first=subject, second=other)
        return say(key, subject=subject)

    runs = groupby(plan.steps, key=lambda step: step.action)
    steps = [*dict.fromkeys(phrase("did", name, *(it.args for it in run)) for name, run in runs)]
    if len({step.label for step in plan.steps}) > MAX_SPOKEN_STEPS:
        steps = [say("plans.did.many", count=len(plan.steps))]
    checked = []
    if check := plan.check:
        status, _ = http_status(check.output)
        if check.passed_before:
            checked = [say("plans.outcome.unproven")]
        elif check.name == "http" and status:
            checked = [say("plans.outcome.http", status=int(status))]
        else:
            checked = [phrase("checked", check.name, check.args)]
    opening = say("plans.outcome.done", host=plan.host)
    return ("" if say.language == "ja" else " ").join([opening, *steps, *checked])


def _subject(args: Mapping[str, object]) -> str:
    """A model chose these names, so they pass the speech filter."""
    named = next((str(args[key]) for key in _SUBJECT_ARGUMENTS if args.get(key)), "")
    name = named.removesuffix(".service") or PurePosixPath(str(args.get("path", ""))).name
    return words_of(name[:60]).strip()
