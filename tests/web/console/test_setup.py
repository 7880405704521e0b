import asyncio
import logging
import sys
from subprocess import PIPE

import pytest
from playwright.async_api import expect

from bridge.common.invocation import own_command
from bridge.settings.home import load_settings
from bridge.web.console.setup_steps import SetupSteps
from tests.support.bridge import eventually
from tests.support.claude_login import CODE, TOKEN, LoginServer
from tests.support.mock_api import Status
from tests.support.open_meteo import OpenMeteo
from tests.support.sshd import SSHD, Sshd

pytestmark = pytest.mark.anyio

linux = pytest.mark.skipif(
    sys.platform != "linux", reason="Elsewhere a login may be in a keychain."
)

KEY = "a-key-that-stays-secret"


@pytest.fixture
def sshd(tmp_path):
    if not SSHD:
        pytest.skip("sshd is not installed.")
    with Sshd(tmp_path / "server") as server:
        yield server


@pytest.fixture
def login_server(tmp_path, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with LoginServer(tmp_path / "login") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


async def take(bridge, step, **fields):
    return (await bridge.http.post(f"/api/setup/{step}", json=fields)).json()["done"]


async def test_a_new_owner_gets_from_no_model_to_a_reply(
    open_console, page, say, model, home, sshd, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    await open_console(lanes=["claude"], gemini={"api_key": "stale"}, hosts={"local": sshd.host})
    await expect(page.locator("#presence")).to_have_text("モデルが未設定")
    await page.locator("#missing a").click()

    model.otherwise = Status(401, f"{KEY} is not valid")
    await page.locator("#gemini-api_key").fill(KEY)
    await page.keyboard.press("Enter")
    await expect(page.locator("#gemini-results .bad")).to_be_visible()
    assert KEY not in (home / "config.toml").read_text(encoding="utf-8")
    assert KEY not in await page.content()

    model.otherwise = "[happy]聞こえるよ。"
    await page.locator("#gemini-save").click()
    await expect(page.locator("#presence")).not_to_have_text("モデルが未設定")
    await expect(page.locator("#gemini-api_key")).to_have_value("")
    await page.locator("#to-talk").click()
    await expect(await say("もしもし")).to_contain_text("聞こえるよ。")
    assert load_settings(home).gemini.api_key.get_secret_value() == KEY
    assert KEY not in caplog.text


async def test_a_local_model_location_and_documents_need_no_restart(
    start_bridge, model, home, tmp_path
):
    bridge = await start_bridge(local={"base_url": "http://127.0.0.1:9/v1", "api_key": KEY})
    (notes := tmp_path / "my notes").mkdir()

    assert not await take(bridge, "local", base_url="ollama", model="other")
    assert await take(bridge, "local", base_url=f"{model.url}/v1", model="other")
    assert await take(bridge, "location", location=" 札幌市 ")
    assert not await take(bridge, "documents", path=str(tmp_path / "absent"))
    assert await take(bridge, "documents", path=f"＂{notes}＂".replace("/", "／"))
    await bridge.say("やあ")

    assert (model.last.model, "札幌市" in model.last.system) == ("other", True)
    saved = load_settings(home)
    assert (saved.kb.paths, saved.local.api_key) == ([notes], None)
    assert (await bridge.http.get("/api/setup")).json() == {"has_model": True, "restart_for": []}


@linux
async def test_the_page_runs_claude_codes_login_and_shows_why_it_failed(
    login_server, start_bridge, model
):
    async def page_with(words):
        await asyncio.sleep(0.2)
        return words in (page := (await bridge.http.get("/setup")).text) and page

    bridge = await start_bridge(lanes=["claude"], claude={"models": ["sonnet"]})
    login_server.accepts = False
    await take(bridge, "login")
    await eventually(lambda: page_with("Couldn&#39;t log in"))

    login_server.accepts = True
    await take(bridge, "login")

    assert TOKEN not in await eventually(lambda: page_with("もう使えるよ"))
    assert "うん。" in await bridge.say("やあ")


@linux
async def test_a_code_pasted_in_a_terminal_reaches_the_next_reply(
    login_server, start_bridge, model, monkeypatch
):
    monkeypatch.delenv("BROWSER")
    bridge = await start_bridge(lanes=["claude", "gemini"], claude={"models": ["sonnet"]})
    await eventually(lambda: not bridge.services.coordinator.is_set_up(["claude"]))

    login = await asyncio.create_subprocess_exec(*own_command("login"), stdin=PIPE, stdout=PIPE)
    await login.stdout.readuntil(b"Paste code")
    await login.communicate(f"{CODE}#state\n".encode())

    assert login.returncode == 0
    assert "うん。" in await bridge.say("やあ") and model.last.model.startswith("claude")


async def test_a_lane_investigates_only_while_it_is_ticked(open_console, page, home):
    bridge = await open_console(lanes=["gemini", "local"], investigate_lanes=["agent"])
    await page.goto(f"{bridge.url}/setup")
    box, warning = page.locator("#investigators-local"), page.get_by_text("調査できるモデルが")

    for ticked in True, False:
        await box.set_checked(ticked)
        await page.locator("#investigators-save").click()
        await expect(warning).to_be_visible(visible=not ticked)
        await expect(box).to_be_checked(checked=ticked)
        lanes = ["local"] * ticked
        assert load_settings(home).investigate_lanes == ["agent", *lanes]
        assert [
            it.lane for it in bridge.services.coordinator.registry.slots("investigate")
        ] == lanes


async def test_a_place_is_looked_up_as_it_is_saved(start_bridge, monkeypatch):
    monkeypatch.delenv("BRIDGE_WEATHER__FORECAST_URL")
    with OpenMeteo() as weather:
        steps = SetupSteps((await start_bridge(weather=weather.settings)).services)
        (_, found), (_, typo) = [await steps.set_location(it) for it in ("札幌", "札晃")]
    assert (found.level, "北海道" in found.detail, typo.level) == ("ok", True, "warn")


async def test_a_server_is_added_only_with_its_own_fingerprint(bridge, home, sshd):
    server = {
        "name": "ｍａｒｓ",
        "ssh": sshd.host["ssh"],
        "identity_file": sshd.host["identity_file"],
    }

    assert not await take(bridge, "server", **server)
    assert not await take(bridge, "server", **server, fingerprint="SHA256:another")
    assert "mars" not in load_settings(home).hosts

    server |= {"fingerprint": sshd.host_key.get_fingerprint()}
    assert await take(bridge, "server", **server)
    assert not await take(bridge, "server", **server, access="repair")
    assert load_settings(home).hosts["mars"].access == "maintain"
