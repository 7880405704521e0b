"""Every route of the real application is tried, so a new one cannot be left out."""

import json
import re

from starlette.routing import Route

from bridge.web.site import build_site

FIELDS = ["messages", "prompt", "text", "host", "name", "alerts", "ticket", "q", "limit", "wait"]
PATH_VALUES = ["0", "9" * 30, "9" * 5_000, "%00", "%ff", "²", "haruno"]
OBJECTS = [
    *(dict.fromkeys(FIELDS, value) for value in ("\ud83d", [{}], 1e400)),
    {"host": "\ud83d", "name": "load"},
    {"text": "\ud83d"},
    {"\ud83d": 1},
]
BODIES = [b"\xff{", b"[]", *(json.dumps(each).encode() for each in OBJECTS)]
QUERIES = ["&".join(f"{field}={value}" for field in FIELDS) for value in ("-1", "9" * 30, "²")]


def requests_to(route):
    methods = (route.methods if isinstance(route, Route) else None) or {"GET", "POST"}
    paths = {re.sub(r"\{.*?\}", value, route.path) for value in PATH_VALUES}
    usual = re.sub(r"\{.*?\}", "1", route.path)
    for method in methods - {"HEAD"}:
        yield from ((method, path, b"") for path in paths)
        if method == "GET":
            yield from ((method, f"{usual}?{query}", b"") for query in QUERIES)
        else:
            yield from ((method, usual, body) for body in BODIES)


async def test_no_body_query_or_path_makes_a_route_break(start_bridge):
    bridge = await start_bridge(retro={"password": "open sesame"})
    await bridge.say("覚えて：お茶が好き")
    broken = []
    for route in build_site(bridge.services).routes:
        for method, url, body in requests_to(route):
            headers = {"content-type": "application/json"}
            async with bridge.http.stream(method, url, content=body, headers=headers) as response:
                if response.status_code == 500:
                    broken.append((method, url[:60], body[:60]))
    assert broken == []
