"""The overlay in a real AITuberKit. TEST_AITUBERKIT is its folder, or its URL if it is running."""

import json
import os
import re
import threading
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from bridge.common.invocation import localize
from bridge.desktop.overlay import window_url
from bridge.reports.delivery import RESEND_SECONDS
from bridge.reports.outbox import Report
from tests.support.aituberkit import aituberkit, lock_screen, window_on
from tests.support.bridge import eventually
from tests.support.mock_api import SearchResults, Text, ToolUse
from tests.support.voice_engine import LUX, VoiceEngine
from tests.support.vrm import block_figure

KIT = os.environ.get("TEST_AITUBERKIT", "")
HARUNO, HARUTO, SUBSTITUTE = 888753760, 1234567008, 888753762
NARROW = {"width": 420, "height": 760}
FINISHED_REPLY = "SELECT 1 FROM chat_log WHERE state = 'done'"
# Kiosk mode hides the settings, so the saved ones are changed.
END_AUDIENCE = """() => addEventListener('pagehide', () => {
    const saved = JSON.parse(localStorage['avatar-bridge-settings'])
    for (const mode of ['kioskModeEnabled', 'slideMode', 'gameCommentaryEnabled', 'youtubeMode'])
        saved.state[mode] = false
    localStorage['avatar-bridge-settings'] = JSON.stringify(saved)
})"""

pytestmark = [
    pytest.mark.skipif(not KIT, reason="TEST_AITUBERKIT is not set"),
    pytest.mark.timeout(600),
]


@pytest.fixture
def engine():
    with VoiceEngine() as engine:
        engine.sound_seconds = 0.3
        yield engine


@pytest.fixture(scope="module")
def kit():
    with aituberkit(KIT) as url:
        yield url


@pytest.fixture
async def page(kit, tmp_path):
    async with window_on(kit) as page:
        expect.set_options(timeout=60_000)
        crashes = []
        page.on("pageerror", crashes.append)
        yield page
        await page.screenshot(path=tmp_path / "last.png")
    # AITuberKit's viewer throws this for a model that was replaced while its animation loaded.
    assert [it for it in crashes if it.message != "You have to load VRM first"] == []


@pytest.fixture
def start(start_bridge, kit, engine, home, page, clock):
    async def start(vrm="春人.vrm", **config):
        characters = [
            {"id": "haruno", "name": "Haruno", "voice": {"speaker": HARUNO}},
            {"id": "haruto", "name": "Haruto", "voice": {"speaker": "Lux"}, "vrm": vrm},
        ]
        home.mkdir()
        (home / "characters.json").write_text(json.dumps(characters), encoding="utf-8")
        (home / "春人.vrm").write_bytes(block_figure((0.2, 0.4, 1)))
        config["avatar"] = {"aivis_speech_url": engine.url, "port": urlsplit(kit).port}
        bridge = await start_bridge(**config)
        bridge.config = config | {"port": bridge.services.settings.port}
        await page.goto(window_url(bridge.services.settings, clock.time()))
        await expect(page.get_by_role("button", name="Haruno", pressed=True)).to_be_visible()
        return bridge

    return start


async def send(page, text):
    await page.get_by_test_id("chat-message-input").fill(text)
    await page.get_by_test_id("chat-send-button").click()


def problems(page):
    """The overlay's notices. AITuberKit's sign for a loading model has the same role."""
    return page.get_by_role("status").filter(has=page.locator("strong"))


async def heard(engine, words):
    """The voice in which the words were spoken."""
    return await eventually(lambda: next((v for v, text in engine.spoken if words in text), 0), 60)


async def setting(page, key):
    saved = await page.evaluate("localStorage.getItem('avatar-bridge-settings')")
    return json.loads(saved)["state"][key]


def models(page):
    return page.locator("select:has(option[value='/vrm/a.vrm'])")


async def in_settings(page, tab):
    await page.get_by_test_id("open-settings-button").click()
    await page.get_by_test_id(f"settings-tab-{tab}").locator("visible=true").click()


async def test_chat_search_report_card_approval_and_result(
    start, kit, page, model, engine, tmp_path
):
    done = tmp_path / "backed-up"
    action = {"description": "バックアップ", "argv": ["touch", str(done)], "hosts": ["local"]}
    bridge = await start(lanes=["claude"], actions={"backup.run": action})
    assert page.url == f"{kit}/bridge/"
    assert bridge.token not in await page.evaluate("localStorage['aitube-kit-settings'] ?? ''")

    model.script("[happy]こんにちは！")
    await send(page, "やあ")
    assert await heard(engine, "こんにちは") == HARUNO

    found = [ToolUse("WebSearch", {"query": "天気"}), SearchResults("晴れ")]
    model.script("<search>明日 天気</search>", *found, "[happy]明日は晴れだって。")
    await send(page, "明日の天気は？")
    await heard(engine, "明日は晴れだって")
    await expect(page.get_by_test_id("chat-message-code")).to_contain_text("example.com")

    proposal = {
        "host": "local",
        "steps": [{"action": "backup.run"}],
        "reason": "しばらく取っていない",
    }
    propose = ToolUse("mcp__ops__propose", proposal)
    asked = "見てみるね。<investigate>調べて</investigate>"
    # Twice, since the search result is in view and so a clean run decides.
    model.script(asked, asked, propose, "そろそろ取ろう。")
    await send(page, "バックアップを見て")
    await heard(engine, "そろそろ取ろう")
    card = page.get_by_test_id("chat-message-code").filter(has_text="承認 plan_").last
    line = re.search(r"承認 plan_\w+", await card.inner_text())[0]
    await page.screenshot(path=tmp_path / "card.png")
    assert not done.exists()

    await send(page, line)
    await expect(page.get_by_text("approved_by_user")).to_be_visible()
    assert done.exists()
    assert not any("plan_" in text for _, text in engine.spoken)
    await eventually(lambda: not bridge.services.outbox.waiting())


async def test_switching_by_talking_and_on_screen(start, page, model, engine, tmp_path):
    bridge = await start()
    model.script("ハルトに代わるね。またあとでね。<character>haruto</character>", "声はまだ。")
    await send(page, "ハルトに代わって")
    await expect(problems(page)).to_contain_text("avatar voice install")
    assert await heard(engine, "またあとでね") == HARUNO
    assert (await setting(page, "selectedVrmPath")).startswith("blob:")
    await send(page, "聞こえる？")
    assert await heard(engine, "声はまだ") == SUBSTITUTE
    names = page.get_by_test_id("chat-message-assistant").locator("span.truncate")
    await expect(names.first).to_have_text("Haruno")
    await expect(names.last).to_have_text("Haruto")
    await page.screenshot(path=tmp_path / "missing-voice.png")

    engine.speakers |= LUX
    await expect(problems(page)).to_have_count(0)
    await page.reload()
    model.script("ぼくだよ。")
    await send(page, "誰？")
    assert await heard(engine, "ぼくだよ") == HARUTO
    await expect(names.first).to_have_text("Haruno")

    await in_settings(page, "character")
    await expect(models(page)).to_have_value(re.compile("^blob:"))  # So the first can be picked.
    await models(page).select_option("/vrm/a.vrm")
    assert await setting(page, "selectedVrmPath") == "/vrm/a.vrm"
    await models(page).select_option("/vrm/haruno.vrm")
    await page.get_by_test_id("close-settings-button").click()
    await eventually(lambda: bridge.services.characters.active.id == "haruno")
    model.script("わたしだよ。")
    await send(page, "誰？")
    assert await heard(engine, "わたしだよ") == HARUNO

    await page.get_by_role("button", name="Haruto").click()
    await expect(page.get_by_role("button", name="Haruto", pressed=True)).to_be_visible()
    assert bridge.services.characters.active.id == "haruto"


async def test_characters_with_no_vrm_get_the_files_named_after_them(start, page):
    await start(vrm=None)
    await in_settings(page, "character")
    await models(page).select_option("/vrm/haruto.vrm")
    await page.get_by_test_id("close-settings-button").click()
    await expect(page.get_by_role("button", name="Haruto", pressed=True)).to_be_visible()
    async with page.expect_request("**/vrm/haruno.vrm"):
        await page.get_by_role("button", name="Haruno").click()
    assert await setting(page, "selectedVrmPath") == "/vrm/haruno.vrm"


async def test_whatever_is_away_is_named_and_an_unanswered_message_comes_back(
    start, start_bridge, page, model, engine, home, tmp_path
):
    await page.set_viewport_size(NARROW)
    bridge = await start()
    await bridge.stop()
    await send(page, "聞こえる？")
    await expect(problems(page)).to_contain_text(["ブリッジにつながらない", "入力欄に戻した"])
    await expect(page.get_by_test_id("chat-message-input")).to_have_value("聞こえる？")
    await expect(page.get_by_test_id("chat-message-user")).to_have_count(0)
    await expect(problems(page).last).to_be_in_viewport(ratio=0.5)
    await page.screenshot(path=tmp_path / "bridge-away.png")

    await start_bridge(**bridge.config)
    await expect(problems(page)).to_have_count(1)
    engine.__exit__()
    model.script("聞こえるよ。")
    await page.get_by_test_id("chat-send-button").click()
    await expect(page.get_by_text("聞こえるよ。")).to_be_visible()
    await expect(problems(page)).to_contain_text("AivisSpeech につながらない")

    (home / "春人.vrm").unlink()
    await page.get_by_role("button", name="Haruto").click()
    await expect(problems(page).filter(has_text="VRM ファイルが見つからない")).to_be_visible()


async def test_a_reply_outlives_a_reload_and_a_report_follows_a_stop_at_once(
    start, page, model, engine
):
    outbox = (await start()).services.outbox
    finish = threading.Event()
    model.script(lambda request: finish.wait(120) and "お待たせ。")
    await send(page, "考えて")
    await eventually(lambda: model.requests, 60)
    async with page.expect_response(re.compile("/api/conversation")):
        await page.reload()
    await expect(page.get_by_test_id("chat-message-user")).to_contain_text("考えて")
    finish.set()
    await expect(page.get_by_text("お待たせ。")).to_be_visible()
    await page.wait_for_function("sounds.started == 1")

    engine.sound_seconds = 120
    model.script("ひとつめ。ふたつめ。みっつめ。")
    await send(page, "数えて")
    await heard(engine, "みっつめ")
    await page.wait_for_function("sounds.started == 2")
    await page.get_by_test_id("chat-stop-button").click()
    await outbox.post(Report("test", "薬の時間。"))
    await page.wait_for_function("sounds.started == 3", timeout=12_000)  # The fallback takes 20 s.


async def test_a_reply_that_ends_during_a_reload_is_spoken_and_a_draft_survives_one(
    start, kit, page, model, engine
):
    bridge = await start()
    finish = threading.Event()
    model.script(lambda request: finish.wait(120) and "お待たせ。")
    await send(page, "考えて")
    await eventually(lambda: model.requests, 60)

    async def load_after_the_reply(route):
        finish.set()
        await eventually(lambda: bridge.services.db.one(FINISHED_REPLY), 60)
        await route.continue_()

    await page.route("**/api/conversation*", load_after_the_reply)
    await page.reload()
    await heard(engine, "お待たせ")

    box = page.get_by_test_id("chat-message-input")
    await box.fill("書きかけ")
    await page.reload()
    await expect(box).to_have_value("書きかけ")
    model.script("なあに。")
    await box.press("Enter")
    await heard(engine, "なあに")
    assert [text for _, text in engine.spoken] == ["お待たせ。", "なあに。"]


async def test_the_panel_shows_a_diff_and_a_script_below_the_figure_and_copies_the_line(
    start, page, model, engine, lab_host, tmp_path
):
    await page.set_viewport_size(NARROW)
    host = lab_host.host | {"access": "repair"}
    bridge = await start(investigate_lanes=["local"], hosts={"mars": host})
    headers = [f'\tadd_header X-Note-{n} "{"long" * 15} text";' for n in range(20)]
    new = "\n".join(["sendfile off;", *headers])
    edit = {"path": "/etc/nginx/nginx.conf", "old": "sendfile on;", "new": new}
    script = "echo '<b>text</b>'\nfor it in /var/log/nginx/*.log; do\n  wc -l $it\ndone\nsleep 15"
    steps = [
        {"action": "file.edit", "args": edit},
        {"action": "shell", "args": {"script": script}},
    ]
    propose = ToolUse("propose", {"host": "mars", "reason": "設定を直す", "steps": steps})
    model.script("見てみるね。<investigate>mars を調べて</investigate>", propose, "直せそうだよ。")
    await send(page, "mars を見て")
    await heard(engine, "直せそう")
    panel = page.get_by_role("region", name="承認待ち 1")
    await expect(panel.locator(".ab-added").first).to_contain_text("sendfile off;")
    await expect(panel).to_contain_text("echo '<b>text</b>'")
    assert (await panel.bounding_box())["y"] > NARROW["height"] / 2
    assert await panel.evaluate("it => it.scrollWidth <= it.clientWidth")
    await expect(page.locator("nextjs-portal")).to_be_hidden()
    await page.screenshot(path=tmp_path / "waiting.png")
    await panel.get_by_text("for it in").scroll_into_view_if_needed()
    await page.screenshot(path=tmp_path / "script.png")

    await panel.get_by_role("button", name="承認の行をコピー").click()
    await expect(panel).to_contain_text("コピーしたよ")
    await page.screenshot(path=tmp_path / "copied.png")
    [plan] = bridge.services.ops.plans.pending()
    await page.set_viewport_size(NARROW | {"width": 1000})  # For the tabs of the settings.
    await toggle(page, "gameCommentary")
    assert "sendfile" not in await page.content()
    await expect(page.get_by_text("承認待ち")).to_have_count(0)
    await toggle(page, "gameCommentary")

    await page.set_viewport_size(NARROW)
    box = page.get_by_test_id("chat-message-input")
    await box.press("ControlOrMeta+v")
    await expect(box).to_have_value(f"承認 {plan.id}")
    await box.press("Enter")
    await page.get_by_role("button", name="作業中 1").click()
    await expect(page.get_by_role("region", name="作業中 1")).to_contain_text("▶ shell")
    await page.screenshot(path=tmp_path / "running.png")
    await expect(page.locator(".ab-toggle")).to_have_count(0)


async def test_reports_wait_for_a_reply_a_lock_and_a_restart(
    start, start_bridge, page, model, engine
):
    bridge = await start()
    outbox = bridge.services.outbox
    model.script(Text(["ひとつめ。", "ふたつめ。", "みっつめ。"], chunk_delay=0.3))
    await send(page, "数えて")
    await heard(engine, "ひとつめ")
    await outbox.post(Report("test", "割り込み。"))
    await heard(engine, "割り込み")
    # A reply's sentences are synthesised in parallel, so they reach the engine in any order.
    assert [text for _, text in engine.spoken][3:] == ["割り込み。"]

    await lock_screen(page, True)
    await eventually(lambda: not bridge.services.delivery.has_listeners)
    await outbox.post(Report("test", "おかえり。"))
    await bridge.stop()
    await lock_screen(page, False)
    await expect(problems(page)).to_contain_text(localize("avatar-bridge restart"))
    await start_bridge(**bridge.config)
    await heard(engine, "おかえり")
    await expect(problems(page)).to_have_count(0)
    await expect(page.get_by_text("おかえり。")).to_have_count(1)


async def test_while_live_no_report_is_taken_and_the_owner_is_a_guest(start, page, model, engine):
    bridge = await start()
    await eventually(lambda: bridge.services.delivery.has_listeners)
    await in_settings(page, "youtube")
    await page.get_by_role("switch").first.click()
    await page.get_by_test_id("close-settings-button").click()
    await eventually(lambda: not bridge.services.delivery.has_listeners)
    await bridge.services.outbox.post(Report("test", "内緒の報告。"))

    model.script("みんな、ようこそ。")
    await send(page, "状態")
    await heard(engine, "ようこそ")
    assert len(bridge.services.outbox.waiting()) == 1


async def toggle(page, tab):
    await in_settings(page, tab)
    await page.get_by_test_id("settings-panel").get_by_role("switch").first.click()
    if tab != "kiosk":  # That mode closes the settings itself.
        await page.get_by_test_id("close-settings-button").click()


async def times_played(page):
    return await page.evaluate("sounds.started")


def unheard(page):
    return page.get_by_role("alert", name="声で伝えられなかったお知らせ")


@pytest.mark.parametrize("tab", ["kiosk", "slide", "gameCommentary", "youtube"])
async def test_an_audience_neither_sees_nor_hears_the_owners_things(
    start, page, model, engine, tmp_path, tab
):
    bridge = await start()
    outbox = bridge.services.outbox
    model.script("内緒の返事。")
    await send(page, "内緒の話")
    await heard(engine, "内緒の返事")
    engine.sound_seconds = 120
    await outbox.post(Report("test", "内緒の報告。内緒の続き。\n```\n承認 plan_内緒\n```"))
    await page.wait_for_function("sounds.started == 2 && sounds.playing == 1")

    await toggle(page, tab)
    await page.wait_for_function("sounds.playing == 0")
    await expect(page.get_by_text("内緒")).to_have_count(0)
    assert await times_played(page) == 2
    await page.reload()
    await expect(page.get_by_test_id("chat-message-input")).to_be_visible()
    await page.screenshot(path=tmp_path / "audience.png")
    assert "内緒" not in await page.content()
    assert not bridge.services.delivery.has_listeners and len(outbox.waiting()) == 1

    engine.sound_seconds = 0.3
    await page.evaluate(END_AUDIENCE)
    await page.reload()
    await eventually(lambda: not outbox.waiting(), 60)
    for text in ("内緒の話", "内緒の返事。", "内緒の報告。", "承認 plan_内緒"):
        await expect(page.get_by_text(text)).to_have_count(1)


async def test_a_reply_that_outlasts_the_owners_privacy_is_kept_for_later(
    start, page, model, engine
):
    await start()
    finish = threading.Event()
    model.script(lambda request: finish.wait(60) and "内緒の返事。", "ようこそ。")
    await send(page, "内緒の話")
    await eventually(lambda: model.requests, 60)
    await toggle(page, "gameCommentary")
    finish.set()
    await send(page, "こんにちは")
    await heard(engine, "ようこそ")
    assert [text for _, text in engine.spoken] == ["ようこそ。"]
    await expect(page.get_by_text("ようこそ。")).to_be_visible()
    assert "内緒" not in await page.content()

    await toggle(page, "gameCommentary")
    await expect(page.get_by_text("内緒の返事。")).to_be_visible()


async def test_a_report_cut_off_by_a_message_or_a_reload_is_finished_later(
    start, page, model, engine
):
    outbox = (await start()).services.outbox
    engine.sound_seconds = 4
    await outbox.post(Report("test", "ひとつめ。ふたつめ。みっつめ。よっつめ。いつつめ。"))
    await heard(engine, "いつつめ")
    engine.sound_seconds = 0.3
    model.script("なあに。")
    await send(page, "ねえ")
    await eventually(lambda: not outbox.waiting(), 60)
    said = [text for _, text in engine.spoken]
    assert "いつつめ。" in said[said.index("なあに。") :]
    played = await times_played(page)

    engine.sound_seconds = 120
    await outbox.post(Report("test", "薬の時間。"))
    await page.wait_for_function(f"sounds.started == {played + 1}")
    assert outbox.waiting()
    engine.sound_seconds = 0.3
    await page.reload()
    await eventually(lambda: not outbox.waiting(), 60)
    assert await times_played(page) == 1
    await expect(page.get_by_text("薬の時間。")).to_have_count(1)


async def test_a_report_with_no_sound_stays_on_screen_until_it_is_read_or_heard(
    start, page, engine, clock, tmp_path
):
    outbox = (await start()).services.outbox
    speakers, engine.speakers = engine.speakers, {}
    for text in ("[happy]お茶の時間。\n```\nrm /var/log/*.gz\n```", "薬の時間。"):
        await outbox.post(Report("test", text))
    await expect(unheard(page)).to_have_count(2)
    await page.screenshot(path=tmp_path / "unheard.png")
    assert len(outbox.waiting()) == 2
    await unheard(page).first.get_by_role("button").click()
    await eventually(lambda: [it.text for it in outbox.waiting()] == ["薬の時間。"])

    engine.speakers = speakers
    await expect(problems(page)).to_have_count(0)
    clock.advance(RESEND_SECONDS)
    await eventually(lambda: not outbox.waiting(), 60)
    await expect(unheard(page)).to_have_count(0)
    assert await times_played(page) == 1

    engine.sound_seconds = 120
    await outbox.post(Report("test", "長い報告。"))
    await page.wait_for_function("sounds.playing == 1")
    await page.get_by_test_id("chat-stop-button").click()
    await expect(unheard(page)).to_contain_text("長い報告。")
    assert outbox.waiting()


async def test_a_report_due_while_the_engine_is_down_is_spoken_when_it_is_back(
    start, page, engine, clock
):
    outbox = (await start()).services.outbox
    engine.__exit__()
    await outbox.post(Report("test", "薬の時間。"))
    await expect(unheard(page)).to_contain_text("薬の時間。")
    with VoiceEngine(port=engine.server_port):
        clock.advance(RESEND_SECONDS)
        await eventually(lambda: not outbox.waiting(), 60)
    assert await times_played(page) == 1


async def test_the_log_shows_exactly_what_was_written(start, page, model, engine):
    outbox = (await start()).services.outbox
    written = "restic.conf と nginx.service を見て、合計は 1,000 だよ。\nls -l  a.b?c=d!e"
    model.script(f"[happy]{written}")
    await send(page, "設定は？")
    await heard(engine, "restic")
    await outbox.post(Report("test", f"[happy]{written}"))
    await eventually(lambda: not outbox.waiting(), 60)
    shown = page.get_by_test_id("chat-message-assistant").locator(".font-medium")
    reply, report = await shown.all_inner_texts()
    assert report == written
    assert reply.replace(" \n", "\n") == written  # See `NewlineFixer`.


async def test_the_log_gains_reports_spoken_elsewhere_and_loses_what_is_forgotten(
    start, page, engine
):
    bridge = await start()
    await send(page, "覚えて：猫の名前はミソ")
    await expect(page.get_by_test_id("chat-message-code")).to_contain_text("ミソ")
    async with bridge.window("/events?thread=phone") as phone:
        await bridge.say("状態", threadId="phone")
        await bridge.services.outbox.post(Report("test", "[happy]お茶の時間。"))
        await phone.report()
    await expect(page.get_by_text("お茶の時間。", exact=True)).to_be_visible()
    await expect(page.get_by_test_id("chat-message-code")).to_contain_text("ミソ")
    await bridge.http.delete(f"/api/memories/{bridge.services.memory.facts.page()[0].id}")
    await expect(page.get_by_text("ミソ")).to_have_count(0)
    assert not any("お茶" in text for _, text in engine.spoken)
