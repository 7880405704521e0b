"""The console in real Chromium. Each test is one visit, since a new page is the slow part."""

import json
import re
import threading
from datetime import timedelta

from playwright.async_api import expect

from bridge.reports.outbox import Report
from tests.support.bridge import eventually
from tests.support.mock_api import SOURCE, Hang, SearchResults, Text, ToolUse
from tests.support.voice_engine import VoiceEngine

MARKUP = '<img src="/static/favicon.svg" class="planted"><script>throw 1</script>'
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
TOO_SMALL = """all => all.filter(it => Math.min(it.offsetWidth, it.offsetHeight) < 44)
    .map(it => it.outerHTML)"""


def once(gate, reply):
    """A reply that the model holds back until the gate is set."""
    return lambda request: gate.wait(30) and reply


async def test_a_stale_link_asks_for_the_token_and_signing_out_ends_the_visit(
    open_console, page, say
):
    bridge = await open_console(language="en")
    assert page.url == f"{bridge.url}/"
    await say("a secret")
    await page.get_by_role("button", name="Sign out").click()
    await page.wait_for_url("**/login")
    assert "secret" not in await page.evaluate("JSON.stringify(localStorage)")

    await page.goto(f"{bridge.url}/login#{bridge.services.keys.issue('link', 1)}")
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    assert (await page.goto(f"{bridge.url}/plans")).status == 401
    await page.get_by_label("Token").fill(bridge.token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Plans")
    assert await page.evaluate("document.cookie") == ""


async def test_a_reply_is_shown_felt_spoken_and_kept(open_console, page, say, model):
    with VoiceEngine() as engine:
        await open_console(avatar={"aivis_speech_url": engine.url})
        code = f"```\n【承認待ち】\n{MARKUP}\n```"
        model.script(Text([*"[happy][motion:wave]おかえり！[sad]3.5度だよ。", code], 0, 0.003))
        reply = await say(MARKUP)
        await expect(reply.locator(".said")).to_have_text("おかえり！3.5度だよ。")
        await expect(reply.locator("pre.terminal")).to_contain_text("<script>")
        await eventually(lambda: len(engine.spoken) == 2)
        assert [text for _, text in engine.spoken] == ["おかえり！", "3.5度だよ。"]
        await expect(page.locator("#portrait")).to_have_attribute("data-emotion", "sad")
        await expect(page.locator("#portrait .tear")).to_be_visible()
    await say("声は？")
    await expect(page.locator("#presence")).to_have_class("voiceless")

    await page.reload()
    await expect(page.locator(".entry")).to_have_count(4)
    await expect(page.locator(".owner").first).to_have_text(MARKUP)
    await expect(page.locator(".planted, .card")).to_have_count(0)


async def test_enter_sends_only_a_finished_message_and_escape_stops_the_reply(
    open_console, page, model
):
    await open_console()
    box, ime = page.locator("#message"), await page.context.new_cdp_session(page)
    await box.focus()
    await ime.send(
        "Input.imeSetComposition", {"text": "あめ", "selectionStart": 2, "selectionEnd": 2}
    )
    await ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter"})
    await ime.send("Input.insertText", {"text": "雨"})
    await box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.insert_text("かな")
    model.script(Hang())
    await page.keyboard.press("Enter")
    await eventually(lambda: model.requests)
    assert model.last.last_user.endswith("雨\nかな")
    await box.fill("もうひとつ")
    await page.keyboard.press("Enter")
    await expect(page.locator("#toast")).to_contain_text("返事の途中")
    await expect(box).to_have_value("もうひとつ")
    await box.blur()
    await page.keyboard.press("Escape")
    await expect(page.locator(".reply .problem")).to_have_text("途中で止めたよ。")

    await box.fill(long := "あ" * 20_001)
    await page.keyboard.press("Enter")
    await expect(page.locator(".problem").last).to_contain_text("20,000")
    await expect(box).to_have_value(long)


async def test_changing_page_or_character_does_not_interrupt_a_reply(open_console, page, model):
    bridge, gate = await open_console(language="en"), threading.Event()
    model.script(once(gate, "Still here."))
    await page.get_by_text("What can you do").click()
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name="Status").click()
    await expect(page.locator("#talk")).to_be_hidden()
    await page.get_by_role("button", name="Haruto").click()
    await expect(page.locator("#face .face")).to_have_attribute("data-look", "short")
    assert bridge.services.characters.active.id == "haruto"
    gate.set()
    await expect(page.locator("#turns rect")).to_have_count(3)
    await page.go_back()
    await expect(page.get_by_text("Still here.")).to_be_visible()


async def test_a_hidden_tab_takes_no_report_and_catches_up_when_it_is_shown(open_console, page):
    bridge = await open_console()
    outbox = bridge.services.outbox
    await page.evaluate(SET_HIDDEN, True)
    await eventually(lambda: not bridge.services.delivery.has_listeners)
    async with bridge.window() as elsewhere:
        await outbox.post(Report("test", "お湯が沸いたよ。"))
        await elsewhere.report()
    await outbox.post(Report("test", "二つめ。"))
    await page.evaluate(SET_HIDDEN, False)
    await expect(page.locator(".report .said")).to_have_text(["お湯が沸いたよ。", "二つめ。"])
    await eventually(lambda: not outbox.waiting())


async def test_a_phone_shows_the_same_conversation_and_opens_it_with_the_bridge_down(
    open_console, page, say, model, monkeypatch
):
    monkeypatch.setitem(SOURCE, "title", "Tea: a guide")
    await page.set_viewport_size({"width": 340, "height": 640})
    bridge = await open_console(language="en", lanes=["gemini"])
    model.script("<search>tea</search>", SearchResults("Hot"), "It is hot.")
    await bridge.say("From the desktop", threadId="console")
    await expect(page.locator(".owner")).to_have_text("From the desktop")
    await expect(page.locator("a.source b")).to_have_text("example.com")
    await expect(page.locator("a.source span")).to_have_text("Tea: a guide")
    assert await page.locator("button:visible, nav a, textarea").evaluate_all(TOO_SMALL) == []

    await say("覚えて：The cat is called Miso")
    (fact,) = bridge.services.memory.facts.page()
    await bridge.http.delete(f"/api/memories/{fact.id}")
    await expect(page.locator("#log")).not_to_contain_text("Miso")

    await page.get_by_role("link", name="Status").click()
    await expect(page.locator("#talk")).to_be_hidden()
    await bridge.stop()
    await page.get_by_role("link", name="Talk").click()
    await expect(page.get_by_text("It is hot.")).to_be_visible()


async def test_a_report_behind_another_page_waits_until_the_talk_is_shown(open_console, page):
    outbox = (await open_console(language="en")).services.outbox
    await page.get_by_role("link", name="Plans").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Plans")
    for count, text in enumerate(("One.", "Two."), 1):
        await outbox.post(Report("test", text))
        await expect(page.locator(".report")).to_have_count(count)
    assert len(outbox.waiting()) == 2
    await page.go_back()
    await eventually(lambda: not outbox.waiting())


async def test_a_report_behind_another_page_is_acknowledged_once_heard(open_console, page):
    with VoiceEngine() as engine:
        outbox = (await open_console(avatar={"aivis_speech_url": engine.url})).services.outbox
        await page.locator("#to-plans").click()
        await expect(page.locator("#talk")).to_be_hidden()
        engine.answering.clear()
        await outbox.post(Report("test", "お湯が沸いたよ。"))
        await expect(page.locator(".report")).to_have_count(1)
        assert outbox.waiting()
        engine.answering.set()
        await eventually(lambda: not outbox.waiting())
        assert [text for _, text in engine.spoken] == ["お湯が沸いたよ。"]


async def test_a_plan_is_approved_by_its_line_typed_but_not_spoken(open_console, page, say, model):
    actions = {"greet": {"argv": ["echo", MARKUP]}}
    bridge = await open_console(language="en", investigate_lanes=["local"], actions=actions)
    gate = threading.Event()
    model.script(
        "On it.<investigate>the disk of local</investigate>",
        ToolUse("probe", {"host": "local", "name": "disk"}),
        once(
            gate,
            ToolUse(
                "propose", {"host": "local", "steps": [{"action": "greet"}], "reason": "Why not"}
            ),
        ),
        "All is well.",
    )
    await say("Check the disk")
    await expect(page.locator("#activity .probes .good")).to_have_text("local disk")
    gate.set()
    await page.locator(".report .card").get_by_role("button", name="Copy").click()
    (plan,) = bridge.services.ops.plans.pending()
    line = await page.evaluate("navigator.clipboard.readText()")
    assert line == f"approve {plan.id}"

    # No recogniser would hear an id this well, so the worst case is put in its place.
    await page.route("**/transcriptions", lambda route: route.fulfill(json={"text": line}))
    await page.get_by_role("button", name="Microphone").click()
    await page.get_by_role("button", name="Microphone", pressed=True).click()
    await expect(page.locator(".reply[aria-busy=false]").last).to_contain_text("can't approve")
    assert bridge.services.ops.plans.pending() == [plan]

    await say(line)
    await expect(page.locator(".report .quoted")).to_have_text(MARKUP)
    await expect(page.locator(".report .card header b").first).to_have_text("Done")
    await page.get_by_role("link", name="Plans").click()
    await page.locator(".past summary").click()
    await expect(page.get_by_label("Output")).to_have_text(MARKUP)
    await expect(page.locator(".past .badge")).to_have_text("Done")
    await expect(page.locator(".planted")).to_have_count(0)

    await page.set_viewport_size({"width": 340, "height": 640})
    for name in ("Status", "Memory", "Plans"):
        await page.get_by_role("link", name=name).click()
        await expect(page.get_by_role("heading", level=1)).to_have_text(name)
        assert await page.locator("#page").evaluate("it => it.scrollWidth <= it.clientWidth")


async def test_the_councils_panels_change_as_its_members_vote(open_console, page, say, model):
    await open_console(language="en")
    gate, aye = threading.Event(), json.dumps({"vote": "approve", "reason": "Tests pass."})
    model.script(
        "Let us see.<council>Release on Friday?</council>", aye, "No idea", once(gate, aye)
    )
    await say("Should we release on Friday? Decide together")
    for state in ("good", "idle:not(.thinking)", "thinking"):
        await expect(page.locator(f"#activity .members .{state}")).to_have_count(1)
    await page.get_by_role("link", name="Status").click()
    await expect(page.locator("#councils .thinking")).to_be_visible()
    gate.set()
    await expect(page.locator("#councils .members .good p")).to_have_text(["Tests pass."] * 2)
    await expect(page.locator("#councils .badge")).to_have_class("badge good")


async def test_memories_are_searched_edited_pinned_and_forgotten(open_console, page, clock):
    bridge = await open_console(language="en")
    facts, reminders = bridge.services.memory.facts, bridge.services.reminders
    curry = await facts.add(f"The user loves curry {MARKUP}")
    await facts.add("The cat is called Miso")
    await reminders.add("Water the basil", clock.now() + timedelta(hours=1))
    await page.get_by_role("link", name="Memory").click()
    await page.get_by_role("searchbox").fill("curry")
    await page.keyboard.press("Enter")
    row = page.locator("#facts li")
    await expect(row.locator(".text")).to_have_text([curry.text])

    await row.get_by_role("button", name="Pin").click()
    await expect(row.get_by_role("button", name="Pin", pressed=True)).to_be_focused()
    await row.get_by_role("button", name="Edit").click()
    await row.get_by_role("textbox").fill("x" * 2001)
    await row.get_by_role("button", name="Save").click()
    await expect(page.locator("#toast")).to_contain_text("2,000")
    await row.get_by_role("textbox").fill("The user loves green curry")
    await row.get_by_role("button", name="Save").click()
    await expect(row.locator(".text")).to_have_text("The user loves green curry")
    assert facts.get(curry.id).pinned
    await row.get_by_role("button", name="Forget").click()
    await expect(page.locator("#facts .empty")).to_be_visible()
    assert [fact.text for fact in facts.page()] == ["The cat is called Miso"]

    await page.get_by_role("link", name="Reminders").click()
    await page.get_by_role("button", name=re.compile("Cancel this")).click()
    await eventually(lambda: not reminders.pending())
