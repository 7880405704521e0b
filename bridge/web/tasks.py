"""`POST /route`, which starts a task on a model, and `GET /tasks/{id}`."""

from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import BaseRoute, Route

from bridge.common.errors import InputError
from bridge.coordinator.request import Message, ModelRequest
from bridge.settings.lanes import LaneName, ModelName
from bridge.web.http import read_json, validate
from bridge.web.services import Services

MAX_WAIT_SECONDS = 300


class _HistoryMessage(BaseModel):
    role: Literal["user", "assistant"]
    content: str = Field(validation_alias=AliasChoices("content", "text"))


class _RouteBody(BaseModel):
    # A misspelt `lane` must not send a private prompt to the default one.
    model_config = ConfigDict(extra="forbid")

    prompt: str = Field(pattern=r"\S")
    history: list[_HistoryMessage] | None = Field(default=None, max_length=1000)
    lane: LaneName | None = None
    models: list[ModelName] | None = Field(default=None, max_length=20)
    domain: Any = None
    auto_classify: Any = None


class _TaskQuery(BaseModel):
    wait: float = Field(default=0, ge=0, allow_inf_nan=False)


def routes(services: Services) -> list[BaseRoute]:
    coordinator = services.coordinator

    async def route(request: Request) -> JSONResponse:
        body = await read_json(request, _RouteBody)
        lanes = [body.lane] if body.lane else None
        known = dict.fromkeys(slot.model for slot in coordinator.registry.slots("chat", lanes))
        for model in body.models or ():
            if known and model not in known:
                raise InputError(f"Unknown model {model[:80]!r}. There are: {', '.join(known)}.")
        coordinator.require("chat", lanes, body.models)
        history = [Message(each.role, each.content) for each in body.history or ()]
        system = services.phrases("lanes.route.system")
        messages = [*history, Message("user", body.prompt)]
        routed = ModelRequest(
            "chat", system, messages, lanes=lanes, models=body.models, job="route"
        )
        return JSONResponse({"task_id": await services.tasks.submit(routed)})

    async def task(request: Request) -> JSONResponse:
        wait = min(validate(dict(request.query_params), _TaskQuery).wait, MAX_WAIT_SECONDS)
        return JSONResponse(await services.tasks.state(request.path_params["id"], wait))

    return [Route("/route", route, methods=["POST"]), Route("/tasks/{id}", task)]
