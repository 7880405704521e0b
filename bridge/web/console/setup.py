"""The set-up page's routes, and the results that it shows beside each step."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, StringConstraints
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.common.errors import BridgeError, NotFoundError
from bridge.common.text import half_width
from bridge.coordinator.workers.claude.login import can_open_browser
from bridge.settings.home import load_settings, needing_restart
from bridge.settings.lanes import is_loopback
from bridge.settings.servers import Access
from bridge.web.console.setup_steps import Note, SetupSteps
from bridge.web.http import read_json
from bridge.web.services import Services

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]
Word = Annotated[Text, AfterValidator(half_width)]
Work = Callable[[], Awaitable[list[Note]]]

# The step beside which a finding is shown, by its topic.
_STEPS = {
    "login": "claude",
    "lane.claude": "claude",
    "lane.gemini": "gemini",
    "lane.local": "local",
    "host": "server",
    "documents": "documents",
}


class SetupForm(BaseModel):
    """The fields of all the page's forms."""

    api_key: Word = ""
    base_url: Word = ""
    model: Word = ""
    location: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""
    name: Text = ""
    ssh: Text = ""
    identity_file: Text = ""
    access: Access = "maintain"
    fingerprint: Text = ""
    path: Text = ""
    gemini: bool = False
    local: bool = False


class SetupPage:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._steps = SetupSteps(services)
        self._notes: dict[str, list[Note]] = {}
        self._tasks: dict[str, asyncio.Task[bool]] = {}

    def context(self, request: Request) -> dict[str, Any]:
        """`doctor` runs by itself only at the first visit, since it uses the models' quota."""
        if "doctor" not in self._tasks:
            self._start("doctor", self._doctor)
        services = self._services
        return {
            "notes": dict(self._notes),
            "running": {step for step, task in self._tasks.items() if not task.done()},
            "usable": {it for it in _STEPS.values() if services.coordinator.is_set_up([it])},
            "login_opens_here": can_open_browser() and is_loopback(request.url.hostname or ""),
            "can_investigate": self._steps.can_investigate,
            "settings": services.settings,
            "local_models": self._steps.local_models,
            "unknown_key": self._steps.unknown_key,
            "hosts": services.ops.hosts.all(),
            "folders": services.memory.documents.paths,
            "documents": services.memory.documents.count(),
        }

    def routes(self) -> list[BaseRoute]:
        return [
            Route("/api/setup", self._state),
            Route("/api/setup/{step}", self._submit, methods=["POST"]),
        ]

    async def _state(self, request: Request) -> Response:
        running = self._services.settings
        saved = await asyncio.to_thread(load_settings, running.home)
        has_model = self._services.coordinator.is_set_up()
        return JSONResponse(
            {"has_model": has_model, "restart_for": needing_restart(running, saved)}
        )

    async def _submit(self, request: Request) -> Response:
        form, steps = await read_json(request, SetupForm), self._steps
        name = request.path_params["step"]
        if name in ("login", "doctor"):  # These take minutes, so the page watches for their end.
            self._start(*(("claude", steps.log_in) if name == "login" else (name, self._doctor)))
            return JSONResponse({"done": False}, 202)
        works: dict[str, Work] = {
            "claude": lambda: steps.use_lane("claude", {}),
            "gemini": lambda: steps.use_lane(
                "gemini", {"api_key": form.api_key} if form.api_key else {}
            ),
            "local": lambda: steps.use_local(form.base_url, form.model, form.api_key),
            "location": lambda: steps.set_location(form.location),
            "server": lambda: steps.add_server(
                form.name, form.ssh, form.identity_file, form.access, form.fingerprint
            ),
            "investigators": lambda: steps.set_investigators(
                {"gemini": form.gemini, "local": form.local}
            ),
            "documents": lambda: steps.add_documents(form.path),
        }
        if name not in works:
            raise NotFoundError("There is no such step.")
        await asyncio.wait([task := self._start(name, works[name])])
        return JSONResponse({"done": not task.cancelled() and task.result()})

    def _start(self, step: str, work: Work) -> asyncio.Task[bool]:
        """It takes the place of the step's earlier run, and goes on if the page is closed."""

        async def run() -> bool:
            try:
                notes = await work()
            except BridgeError as error:
                worded = self._services.phrases.error(error)
                notes = [Note("FAIL", "", str(worded), worded.advice)]
            except OSError as error:
                notes = [Note("FAIL", "", str(error))]
            self._notes[step] = notes
            return any(note.level == "ok" for note in notes)

        if earlier := self._tasks.get(step):
            earlier.cancel()
        self._notes.pop(step, None)
        self._tasks[step] = self._services.background.spawn(run())
        return self._tasks[step]

    async def _doctor(self) -> list[Note]:
        """Returns the findings that belong to no step. One taken meanwhile keeps its own result."""
        before, is_set_up = dict(self._tasks), self._services.coordinator.is_set_up
        found: dict[str, list[Note]] = {step: [] for step in ["doctor", *_STEPS.values()]}
        for note in await self._steps.doctor():
            if note.topic == "fallback" or (note.topic == "login" and not is_set_up(["claude"])):
                continue  # The page says this itself, and keeps it true as lanes are added.
            found[_STEPS.get(note.topic, "doctor")].append(note)
        self._notes |= {k: it for k, it in found.items() if self._tasks.get(k) is before.get(k)}
        return found["doctor"]
