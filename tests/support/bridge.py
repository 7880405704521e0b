"""The real bridge on a loopback port, and a user's side of it."""

import asyncio
import inspect
import json
import os
from contextlib import asynccontextmanager

import httpx
import tomlkit

from bridge.client import read_events
from bridge.server import serving
from bridge.settings.home import load_settings


def write_config(home, model_url, config):
    """The given config over defaults that are quick and quiet. Tables are merged one level deep."""
    merged = {
        "port": 0,
        "timezone": "Asia/Tokyo",
        "lanes": ["local"],
        "local": {"base_url": f"{model_url}/v1", "model": "mock"},
        "gemini": {"base_url": model_url, "api_key": "stand-in-gemini-key"},
        "avatar": {"aivis_speech_url": "", "voicevox_url": ""},
        "memory": {"model": "none", "diary": False},
        "proactive": {"quiet_hours": "", "greeting": False, "nudges": False, "monitors": False},
    }
    for key, value in config.items():
        merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.toml").write_text(tomlkit.dumps(merged), encoding="utf-8")


def this_machine():
    """Its table under `hosts`. Windows cannot be a host, so there the lab host stands in."""
    return json.loads(os.environ.get("TEST_LAB_HOST", "{}"))


@asynccontextmanager
async def running_bridge(home, model, clock, config):
    if stand_in := this_machine():
        hosts = config.get("hosts", {})
        config = config | {"hosts": hosts | {"local": stand_in | hosts.get("local", {})}}
    write_config(home, model.url, config)
    settings = load_settings(home)
    if clock:
        clock.zone = settings.timezone
    async with serving(settings, clock) as services:
        settings = services.settings
        # So that commands run against this home find the port that was taken.
        write_config(home, model.url, config | {"port": settings.port})
        headers = {"authorization": f"Bearer {services.keys.owner}"}
        async with httpx.AsyncClient(
            base_url=settings.url, headers=headers, timeout=60, verify=False
        ) as http:
            yield RunningBridge(services, http)


async def eventually(condition, seconds=20):
    """Waits for a function, plain or async, to give something true, and returns that."""
    async with asyncio.timeout(seconds):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.01)


class RunningBridge:
    def __init__(self, services, http):
        self.services = services
        self.http = http
        self.url = self.services.settings.url
        self.token = self.services.keys.owner

    async def deltas(self, body):
        async with self.http.stream("POST", "/chat", json=body) as response:
            assert response.status_code == 200, await response.aread()
            async for _, data in read_events(response):
                yield data["delta"]

    async def say(self, content, **extra):
        """One turn. `extra` goes into the body: threadId, character, live."""
        body = {"messages": [{"role": "user", "content": content}], **extra}
        return "".join([delta async for delta in self.deltas(body)])

    @asynccontextmanager
    async def window(self, path="/events"):
        """A listener, as the avatar window is."""
        async with self.http.stream("GET", path) as response:
            events = read_events(response)
            await eventually(lambda: self.services.delivery.has_listeners)
            try:
                yield Window(self.http, events)
            finally:
                await events.aclose()


class Window:
    def __init__(self, http, events):
        self._http = http
        self._events = events

    async def next(self, name):
        async with asyncio.timeout(30):
            while (event := await anext(self._events))[0] != name:
                pass
        return event[1]

    async def report(self):
        """The next report's text, acknowledged."""
        report = await self.next("report")
        (await self._http.post(f"/events/{report['id']}/ack")).raise_for_status()
        return report["text"]
