"""Checks a proposal and turns it into a plan. Its errors tell a model what to change."""

import asyncio
import posixpath
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import InputError, UnavailableError
from bridge.common.plan_ids import hide_plan_ids
from bridge.common.text import INVISIBLE
from bridge.ops.hosts.registry import Host, Hosts
from bridge.ops.hosts.shell import ShellPool, sh
from bridge.ops.plans.actions import NEED_REPAIR, TwoCommands, actions_of
from bridge.ops.plans.cards import plain_reason
from bridge.ops.plans.config_tests import with_tests
from bridge.ops.plans.editing import plan_edit
from bridge.ops.plans.host_files import SECONDS, HostFile, HostFiles
from bridge.ops.plans.plan import Check, Edit, Plan, Step
from bridge.ops.plans.store import PlanStore
from bridge.ops.probes.catalogue import probes_of
from bridge.ops.probes.prober import Prober
from bridge.ops.templates import pick

MAX_STEPS = 10
MAX_STEP_CHARS = 4_000
MAX_STEP_LINES = 100
_HIDDEN = re.compile(f"[{INVISIBLE}\u2800]")
_LONG_BLANK = re.compile(r"[^\S\n]{81}|\t{17}|(?:\n[^\S\n]*+){7}")
_RUN_SCRIPT = 'exec "$(command -v bash || echo sh)" -c "$0"'

_STRING, _OBJECT = {"type": "string"}, {"type": "object"}
PROPOSAL_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "host": _STRING,
        "reason": _STRING,
        "steps": {
            "type": "array",
            "items": _OBJECT
            | {"properties": {"action": _STRING, "args": _OBJECT}, "required": ["action"]},
        },
        "check": _OBJECT
        | {
            "properties": {"name": _STRING, "args": _OBJECT, "contains": _STRING, "lacks": _STRING},
            "required": ["name"],
        },
    },
    "required": ["host", "reason", "steps"],
}


class AccessError(InputError):
    """The host's access is too low."""

    def __init__(self, host: Host, action: str) -> None:
        self.host = host
        super().__init__(
            f"{action} needs `repair` access, which {host.name} does not have. The owner can grant"
            f" it with: {host.repair_command}"
        )


class _Call(BaseModel):
    model_config = ConfigDict(extra="forbid")
    args: dict[str, Any] | None = None


class _StepCall(_Call):
    action: str


class _CheckCall(_Call):
    name: str
    contains: str | None = Field(default=None, max_length=200)
    lacks: str | None = Field(default=None, max_length=200)


class _Proposal(BaseModel):
    model_config = ConfigDict(extra="forbid")
    host: str
    reason: str
    steps: list[_StepCall] = Field(min_length=1, max_length=MAX_STEPS)
    check: _CheckCall | None = None


def require_readable(name: str, text: str) -> None:
    """The owner approves what the card shows, so the card must be able to show all of it."""
    if len(text) > MAX_STEP_CHARS or text.count("\n") > MAX_STEP_LINES:
        raise InputError(
            f"{name} is too long to read: at most {MAX_STEP_CHARS} characters and"
            f" {MAX_STEP_LINES} lines."
        )
    for character in text:
        unprintable = unicodedata.category(character)[0] == "C" and character not in "\t\n"
        odd_space = character.isspace() and character not in " \t\n\u3000"
        if unprintable or odd_space or _HIDDEN.match(character):
            raise InputError(f"{name} holds the invisible character U+{ord(character):04X}.")
    if _LONG_BLANK.search(text):
        raise InputError(f"{name} holds a long run of blanks, which could hide what follows.")
    if "```" in text or hide_plan_ids(text) != text:
        raise InputError(f"{name} holds three backticks or a plan's id, which a card cannot show.")


class PlanDrafter:
    def __init__(self, hosts: Hosts, plans: PlanStore, shells: ShellPool, prober: Prober) -> None:
        self._hosts = hosts
        self._plans = plans
        self._shells = shells
        self._prober = prober
        self._files = HostFiles(shells)

    async def draft(self, arguments: Mapping[str, Any]) -> Plan:
        """Changes nothing on the host, and stores nothing."""
        try:
            proposal = _Proposal.model_validate(arguments)
        except ValidationError as error:
            raise InputError(f"Bad arguments: {describe_invalid(error)}") from error
        if not (reason := plain_reason(proposal.reason)):
            raise InputError("The reason is empty.")
        host = await self._prober.discover(self._hosts.find(proposal.host))
        check = _check(host, proposal.check) if proposal.check else None
        steps, edited = [], dict[str, bytes]()
        for number, call in enumerate(proposal.steps, 1):
            try:
                steps.append(await self.step(host, call.action, call.args or {}, edited))
            except AccessError:
                raise
            except (InputError, UnavailableError) as error:
                raise InputError(f"Step {number}: {error}") from error
        if check:
            now = await self._prober.probe(host, check.name, check.args)
            check = replace(check, passed_before=now.ok and check.accepts(now.text))
        return self._plans.draft(host, with_tests(host, steps), reason, check)

    async def step(
        self, host: Host, action: str, given: Mapping[str, object], edited: dict[str, bytes]
    ) -> Step:
        """`edited` holds each file as the plan's earlier steps leave it."""
        built_in = action not in host.custom_actions
        if built_in and action in NEED_REPAIR and not host.repairable:
            raise AccessError(host, action)
        template = pick(actions_of(host), action, host.name)
        args = {key: it.replace("\r\n", "\n") for key, it in template.check(given).items()}
        for name, value in args.items():
            require_readable(name, value)
        argv = configured = template.build(args)
        edit = None
        if isinstance(template, TwoCommands) and template.then:
            argv = ["sh", "-c", f"{shlex.join(argv)} && {shlex.join(template.then)}"]
        elif built_in and action == "shell":
            argv = [*host.sudo, "sh", "-c", _RUN_SCRIPT, args["script"]]
        elif built_in and action == "file.edit":
            edit, argv = await self._edit(host, args, edited), []
        elif built_in and action.startswith("compose."):
            compose = [*argv, *await self._compose_files(host, args["project"])]
            argv = [*compose, "up", "-d"]
            if action == "compose.update":
                argv = ["sh", "-c", f"{shlex.join(compose)} pull && {shlex.join(argv)}"]
        return Step(action, args, argv, configured, edit)

    async def _edit(self, host: Host, args: Mapping[str, str], edited: dict[str, bytes]) -> Edit:
        if not args["path"].startswith("/"):
            raise InputError("path must start with /.")
        file = await self._files.read(host, args["path"])
        require_readable("The file's real path", file.path)
        file = HostFile(file.path, edited.get(file.path, file.content))
        edit, edited[file.path] = await asyncio.to_thread(plan_edit, file, args["old"], args["new"])
        if len(edit.diff) > 3 * MAX_STEP_CHARS:
            raise InputError("The changed lines are too long to read on a card.")
        return edit

    async def _compose_files(self, host: Host, project: str) -> list[str]:
        argv = sh("compose_project", project, *host.docker)
        result = await self._shells.run(host.name, host.address, argv, SECONDS)
        found = re.findall(r"^project (/[^|\n]*)\|([^|\n]+)\|(.*)", result.output, re.MULTILINE)
        if len(found) != 1:
            raise InputError(f"No single compose project is named {project}. Probe `compose`.")
        [(folder, files, environment)] = found
        require_readable("The project's folder", folder + files + environment)
        options = ["--project-directory", folder]
        for option, names in (("-f", files), ("--env-file", environment)):
            for name in filter(None, names.replace("<no value>", "").split(",")):
                options += [option, posixpath.normpath(posixpath.join(folder, name))]
        return options


def _check(host: Host, call: _CheckCall) -> Check:
    try:
        args = pick(probes_of(host), call.name, host.name).check(call.args or {})
        for text in (*args.values(), call.contains or "", call.lacks or ""):
            require_readable("It", text)
            if "\n" in text:
                raise InputError("Each value must be one line.")
        if call.lacks and call.lacks in (call.contains or ""):
            raise InputError("It can never pass, since `contains` holds the text of `lacks`.")
    except InputError as error:
        raise InputError(f"check: {error}") from error
    return Check(call.name, args, call.contains or "", call.lacks or "")
