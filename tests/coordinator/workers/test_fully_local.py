import socket
import sys
from pathlib import Path

import pytest

from bridge.common.errors import UnavailableError
from bridge.coordinator.request import Source
from bridge.coordinator.workers import searxng
from tests.support.lanes import task
from tests.support.mock_api import MockAPI, Status

HIT = {"title": "柏市の天気", "url": "https://example.com/kashiwa", "content": "明日は\n晴れ"}
BLOCKED = [["duckduckgo", "CAPTCHA"], ["google", "too many requests"]]


@pytest.fixture
def reaching_out():
    """Every connection, name look-up and program that this process starts."""
    seen, watching = [], True

    def note(event, details):
        if watching and event == "socket.connect":
            seen.append(details[1][:2])
        elif watching and event == "socket.getaddrinfo":
            seen.append(details[:2])
        elif watching and event == "subprocess.Popen":
            seen.append((Path(details[0]).name, None))

    sys.addaudithook(note)
    yield seen
    watching = False


@pytest.mark.skipif(sys.platform == "win32", reason="its event loop connects with no audit event")
async def test_nothing_leaves_the_machine(start_bridge, model, monkeypatch, reaching_out):
    """Although Claude and Gemini have keys, and even when the local model fails."""
    bridge = await start_bridge(lanes=["local"], local={"searxng_url": model.url})
    with MockAPI(lambda request: Status(502)) as proxy:
        for name in "HTTP_PROXY", "ALL_PROXY":
            monkeypatch.setenv(name, proxy.url)
        model.search_page = {"results": [HIT], "unresponsive_engines": BLOCKED}
        model.script("<search>柏市 天気</search>", "晴れだよ。", Status(500))
        assert HIT["url"] in await bridge.say("明日の天気は？")
        assert "明日は 晴れ" in model.last.raw
        assert "答えられない" in await bridge.say("ありがとう")
        routed = await bridge.http.post("/route", json={"prompt": "やあ", "lane": "claude"})
        assert routed.status_code == 503
    assert {request.api for request in model.requests} == {"openai"}
    ports = model.server_port, bridge.services.settings.port
    assert set(reaching_out) - {("127.0.0.1", 0)} == {("127.0.0.1", port) for port in ports}


async def test_without_searxng_the_avatar_says_that_it_cannot_search(bridge, model):
    model.script("<search>柏市 天気</search>")
    said = await bridge.say("明日の天気は？")
    assert "ウェブ検索はできない" in said and "searxng_url" in said


async def test_with_no_claude_login_the_local_lanes_settings_are_named(start_lanes, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    lanes = await start_lanes("claude", "local", claude={"models": ["sonnet"]})
    for role, setting in ("search", "searxng_url"), ("investigate", "investigate_lanes"):
        with pytest.raises(UnavailableError) as refusal:
            await lanes.complete(task(role=role))
        assert setting in refusal.value.advice and "Claude" not in str(refusal.value)


async def test_a_hung_searxng_is_not_blamed_on_the_model(start_lanes, monkeypatch):
    monkeypatch.setattr(searxng, "ANSWER_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        lanes = await start_lanes("local", local={"searxng_url": url})
        with pytest.raises(UnavailableError, match="検索サーバ") as refusal:
            await lanes.complete(task(role="search"))
    assert "searxng_url" in refusal.value.advice and "timeout_seconds" not in refusal.value.advice


async def test_blocked_engines_are_told_from_nothing_found(start_lanes, model, httpx_mock):
    lanes = await start_lanes("local", local={"searxng_url": model.url})
    search = task(role="search", query="!!g 柏市 &format=html")

    httpx_mock.add_response(json={"results": [], "unresponsive_engines": BLOCKED})
    with pytest.raises(UnavailableError, match="ブロック") as refusal:
        await lanes.complete(search)
    assert "duckduckgo: CAPTCHA" in refusal.value.advice

    httpx_mock.add_response(403)
    with pytest.raises(UnavailableError, match="検索サーバ") as refusal:
        await lanes.complete(search)
    assert "search.formats" in refusal.value.advice

    httpx_mock.add_response(json={"results": [], "unresponsive_engines": []})
    assert (await lanes.complete(search)).text == "検索結果は0件でした。"

    httpx_mock.add_response(json={"results": [HIT], "answers": [{"answer": "12℃"}]})
    result = await lanes.complete(search)
    assert result.text == "- 12℃\n- 柏市の天気: 明日は 晴れ"
    assert result.sources == [Source(HIT["title"], HIT["url"])]
    assert httpx_mock.get_requests()[-1].url.params["q"] == "g 柏市 &format=html"
