"""The HTTP routes."""

import re
import time

from bench.everything.sheet import COMMAND_MS, SEARCH_MS
from bridge.common.keys import Keys

RETRO_PASSWORD = "benchmark-password"
NOT_TIMED = {
    "POST /v1/audio/transcriptions": "The time is Whisper's, and no stored data is read.",
    "POST /mcp/": "The same endpoint as /mcp.",
    "POST /api/setup/claude": "The time is the provider's.",
    "POST /api/setup/gemini": "The time is the provider's.",
    "POST /api/setup/login": "It waits for a browser.",
    "POST /api/setup/server": "It does the work of `host add`, which is timed.",
}
PAGES = [
    "/health",
    "/api/status",
    "/api/characters",
    "/api/characters/haruno/vrm",
    "/api/memories?limit=30",
    "/api/memories?q=札幌の家",
    "/api/investigations",
    "/api/plans",
    "/api/work",
    "/api/conversation",
    "/api/conversation?before=1000&limit=200",
    "/api/conversation?thread=unused",
    "/api/setup",
    "/v1/models",
    "/v1/models/haruno",
    "/login",
    "/static/base.css",
    "/",
    "/plans",
    "/plans?page=100",
    "/status",
    "/memory",
    "/memory?page=200",
    "/memory?q=札幌の家",
    "/diary",
    "/diary?page=100",
    "/reminders",
]
HELLO = {"messages": [{"role": "user", "content": "札幌は今日も寒いね"}]}


def measure(sheet):
    def route(method, path, note="", *, new_id=None, json=None, data=None, headers=None, **timing):
        """`new_id` makes something for the path's {id}, and `json` may be a function too."""

        def prepare():
            filled = path.format(id=new_id()) if new_id else path
            sheet.requests.add((method, filled.partition("?")[0]))
            return filled, json() if callable(json) else json

        def call(prepared):
            return sheet.call(method, prepared[0], json=prepared[1], data=data, headers=headers)

        sheet.time(f"`{method} {path}` {note}".strip(), call, prepare=prepare, **timing)

    for path in PAGES:
        route("GET", path)
    for group in (_talking, _memories, _servers, _signing_in, _mcp, _retro, _setting_up):
        group(sheet, route)


def _talking(sheet, route):
    def listen():
        with sheet.bridge.http.stream("GET", "/events") as response:
            next(response.raise_for_status().iter_bytes())

    def new_report():
        columns = "kind, text, requested, outside, created_at"
        sql = f"INSERT INTO outbox ({columns}) VALUES ('test', '測定', 1, 0, ?)"
        return sheet.new_row(sql, time.time())

    def new_task():
        return sheet.call("POST", "/route", json={"prompt": "こんにちは"}).json()["task_id"]

    route("POST", "/chat", json=HELLO)
    route("POST", "/v1/chat/completions", json=HELLO | {"model": "haruno"})
    route("POST", "/route", json={"prompt": "こんにちは"})
    route("GET", "/tasks/{id}?wait=5", new_id=new_task)
    sheet.requests.add(("GET", "/events"))
    sheet.time("`GET /events` to its first bytes", listen)
    route("POST", "/events/{id}/ack", new_id=new_report)
    route("POST", "/events/{id}/hold", new_id=new_report)
    route("POST", "/api/characters/haruno/activate")
    route("POST", "/api/speech", json={"text": "こんにちは"})
    route("DELETE", "/reminders/{id}", new_id=sheet.new_reminder)
    route("DELETE", "/api/conversation?thread=terminal", times=1, target=SEARCH_MS)


def _memories(sheet, route):
    def new_id():
        return sheet.new_fact()["id"]

    def new_text():
        return {"text": f"ユーザーは測定用の風車を見学した {time.time_ns()}"}

    route("GET", "/api/memories", "with every fact", target=SEARCH_MS)
    route("POST", "/api/memories", json=new_text)
    route("GET", "/api/memories/{id}", new_id=new_id)
    route("PATCH", "/api/memories/{id}", new_id=new_id, json=new_text, target=SEARCH_MS)
    route("DELETE", "/api/memories/{id}", new_id=new_id, target=SEARCH_MS)
    # Every reply since a fact was told is searched for its words, so the oldest takes longest.
    oldest = {"new_id": sheet.oldest_fact, "times": 1, "target": None}
    route("DELETE", "/api/memories/{id}", "of the oldest fact", **oldest)


def _servers(sheet, route):
    def alert():
        return {"alerts": [{"status": "resolved", "labels": {"alertname": str(time.time_ns())}}]}

    route("GET", "/api/plans/{id}", new_id=sheet.new_plan, times=3)
    route("POST", "/api/probe", json={"host": "host0", "name": "disk"})
    route("POST", "/hosts/host0/check")
    route("POST", "/api/alerts", json=alert)


def _signing_in(sheet, route):
    keys = Keys(sheet.settings.token.get_secret_value())
    expiries = iter(range(int(time.time()) + 60, 2**40))
    route("POST", "/login", json={"secret": keys.owner})
    route("POST", "/logout")
    route("POST", "/login/window", json=lambda: {"ticket": keys.issue("window", next(expiries))})


def _mcp(sheet, route):
    accept = {"accept": "application/json, text/event-stream"}

    def tool(name, arguments, note="", **timing):
        def message():
            call = {"name": name, "arguments": arguments()}
            return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}

        route("POST", "/mcp", name + note, json=message, headers=accept, **timing)

    def query():
        return {"query": "札幌の家"}

    tool("search_memory", query, ", which first loads MCP", times=1, target=2000)
    tool("search_memory", query)
    tool("search_documents", query)
    tool("add_memory", lambda: {"text": f"venus listens on port {time.time_ns()}"})
    tool("forget_memory", lambda: {"id": sheet.new_fact()["id"]}, target=SEARCH_MS)


def _setting_up(sheet, route):
    def check_everything():
        sheet.call("POST", "/api/setup/doctor", json={})
        while 'class="toned busy"' in sheet.call("GET", "/setup").text:
            time.sleep(0.1)

    def step(name, target=COMMAND_MS, **form):
        route("POST", f"/api/setup/{name}", json=form, times=1, target=target)

    sheet.time("`POST /api/setup/doctor`, to its end", check_everything, target=5000, times=1)
    route("GET", "/setup")
    step("local", base_url=sheet.settings.local.base_url, model=sheet.settings.local.model)
    step("location", location="札幌")
    step("investigators", local=True)
    (manuals := sheet.bridge.home / "manuals").mkdir()
    step("documents", path=str(manuals))


def _retro(sheet, route):
    route("POST", "/retro", "signing in", data={"password": RETRO_PASSWORD})
    route("GET", "/retro")
    route("GET", "/retro/face/haruno/happy.gif")
    stamp = re.search(r'name="stamp" value="(\w+)"', sheet.call("GET", "/retro").text)[1]
    route("POST", "/retro", "saying something", data={"stamp": stamp, "text": "Hello"}, times=1)
