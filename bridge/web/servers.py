"""Probes, investigations, plans and incoming alerts. Nothing here can approve (trust rule 5)."""

import asyncio
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from bridge.common.errors import InputError, NotFoundError
from bridge.ops.investigations.investigation import Investigation
from bridge.ops.plans.store import Plan
from bridge.proactive.webhooks import Payload
from bridge.web.http import read_json
from bridge.web.services import Services

MAX_LISTED = 100
_LISTED = ("id", "host", "action", "command", "reason", "state", "created_at", "expires_at")
_DETAILED = ("exit_status", "output", "cause", "rollback_output", "undoes")
_STEP_FIELDS = ("action", "args", "command", "state", "exit_status", "output", "cut")


class ProbeBody(BaseModel):
    host: str
    name: str
    args: dict[str, Any] = {}


def _summary(plan: Plan) -> dict[str, Any]:
    return {key: getattr(plan, key) for key in _LISTED}


def _steps(plan: Plan) -> list[dict[str, Any]]:
    return [{key: getattr(step, key) for key in _STEP_FIELDS} for step in plan.steps]


def _running_plan(plan: Plan) -> dict[str, Any]:
    steps = [{"label": step.action, "state": step.state} for step in plan.steps]
    kind = "running" if plan.state == "running" else "queued"
    return {"id": plan.id, "kind": kind, "title": plan.host, "steps": steps}


def _running_investigation(case: Investigation) -> dict[str, Any]:
    steps = [{"label": f"{step.host} {step.probe}", "state": step.state} for step in case.steps]
    return {"id": str(case.id), "kind": "investigating", "title": case.request, "steps": steps}


def routes(services: Services) -> list[BaseRoute]:
    ops = services.ops

    async def probe(request: Request) -> Response:
        body = await read_json(request, ProbeBody)
        names = [host.name for host in ops.hosts.select(body.host)]
        for name in names:
            ops.check_probe(name, body.name, body.args)
        readings = await asyncio.gather(*(ops.probe(name, body.name, body.args) for name in names))
        return JSONResponse([asdict(reading) for reading in readings])

    async def investigations(request: Request) -> Response:
        return JSONResponse(
            [
                {key: getattr(each, key) for key in ("id", "request", "state", "started_at")}
                | {"report": each.report, "steps": [asdict(step) for step in each.steps]}
                for each in ops.recent_investigations(MAX_LISTED)
            ]
        )

    async def plans(request: Request) -> Response:
        await ops.approval.refuse_beyond_access()
        return JSONResponse([_summary(plan) for plan in ops.plans.history(MAX_LISTED)])

    async def work(request: Request) -> Response:
        await ops.approval.refuse_beyond_access()
        waiting = [
            {
                "id": plan.id,
                "card": ops.card(plan),
                "approval": services.phrases("ops.card.approve", id=plan.id),
            }
            for plan in ops.plans.pending()
        ]
        cases = [case for case in ops.recent_investigations() if case.state == "running"]
        running = [*map(_running_plan, ops.plans.unfinished()), *map(_running_investigation, cases)]
        return JSONResponse({"waiting": waiting, "running": running})

    async def one_plan(request: Request) -> Response:
        await ops.approval.refuse_beyond_access()
        if not (plan := ops.plans.get(request.path_params["id"])):
            raise NotFoundError("There is no such plan.")
        trail = [asdict(event) for event in ops.plans.trail(plan.id)]
        result = {key: getattr(plan, key) for key in _DETAILED}
        result |= {
            "steps": _steps(plan),
            "check": plan.check and asdict(plan.check),
            "trail": trail,
        }
        return JSONResponse(_summary(plan) | result)

    async def receive_alert(request: Request) -> Response:
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError(
                "The body is a form, not JSON.",
                "In Uptime Kuma, set the webhook's Request Body to application/json.",
            )
        payload = await read_json(request, Payload)
        return JSONResponse({"received": await services.webhooks.receive(payload)})

    return [
        Route("/api/probe", probe, methods=["POST"]),
        Route("/api/investigations", investigations),
        Route("/api/plans", plans),
        Route("/api/plans/{id}", one_plan),
        Route("/api/work", work),
        Route("/api/alerts", receive_alert, methods=["POST"]),
    ]
