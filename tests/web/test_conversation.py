"""The chat log that the bridge keeps, and which device a report is spoken on."""

import asyncio
import threading

import pytest

from bridge.reports.outbox import Report
from tests.storage.test_released import CONFIG, copy_home
from tests.support.bridge import eventually
from tests.support.mock_api import Hang, ToolUse


async def read(bridge, **query):
    return (await bridge.http.get("/api/conversation", params=query)).raise_for_status().json()


async def shown(bridge, **query):
    return [(it["message"], it["reply"]) for it in (await read(bridge, **query))["entries"]]


async def test_each_thread_has_its_own_talk_and_every_report_after_a_restart(start_bridge):
    bridge = await start_bridge()
    await bridge.services.outbox.post(Report("test", "お茶の時間。"))
    await bridge.say("ただいま", threadId="desk")
    await bridge.say("視聴者です", threadId="desk", live=True)
    status = await bridge.say("状態", threadId="phone")
    bridge = await start_bridge()
    report = ("", "お茶の時間。")
    assert await shown(bridge, thread="desk") == [("ただいま", "[neutral]うん。"), report]
    assert await shown(bridge, thread="phone") == [report, ("状態", status)]

    await bridge.http.delete("/api/conversation?thread=desk")
    assert await shown(bridge, thread="desk") == []
    assert report in await shown(bridge, thread="phone")


async def test_pages_lead_back_to_the_start_and_keep_who_spoke(bridge):
    for number, character in enumerate(["haruno", "haruno", "haruto"]):
        await bridge.say(f"話{number}", character=character)
    newest = await read(bridge, limit=2)
    oldest = await read(bridge, limit=2, before=newest["before"])
    entries = [(it["message"], it["name"]) for it in oldest["entries"] + newest["entries"]]
    assert entries == [("話0", "Haruno"), ("話1", "Haruno"), ("話2", "Haruto")]
    assert oldest["before"] is None
    for bad in ("limit=0", "limit=201", "before=x", f"before={'9' * 30}"):
        response = await bridge.http.get(f"/api/conversation?{bad}")
        assert (response.status_code, bad.split("=")[0] in response.text) == (400, True)


async def test_other_devices_see_a_reply_being_written_and_then_cut_off(bridge, model):
    async def states():
        return [entry["state"] for entry in (await read(bridge))["entries"]]

    async def is_cut_off():
        return await states() == ["cut_off"]

    model.script(Hang())
    turn = asyncio.create_task(bridge.say("ねえ"))
    await eventually(lambda: model.requests)
    assert await states() == ["writing"]
    turn.cancel()
    await eventually(is_cut_off)


@pytest.mark.parametrize("told", ["猫の名前はミソだよ", "覚えて：ユーザーの猫の名前はミソ"])
async def test_forgetting_erases_the_telling_the_repetitions_and_the_receipt(bridge, model, told):
    fact = "ユーザーの猫の名前はミソ"
    await bridge.say("こんにちは")
    if fact not in told:
        model.script(f"覚えたよ。<memory>{fact}</memory>")
    await bridge.say(told)
    model.script("ミソは元気？", f"わかった。<forget>{fact}</forget>")
    await bridge.say("ただいま")
    assert fact in await bridge.say("ミソのことは忘れて")
    log = await shown(bridge)
    assert log == [("こんにちは", "[neutral]うん。"), ("", ""), ("ただいま", ""), ("", "")]


async def test_a_card_shows_its_plans_present_state_and_no_prompt_gets_the_id(start_bridge, model):
    actions = {"greet": {"argv": ["true"]}}
    bridge = await start_bridge(investigate_lanes=["local"], actions=actions)
    model.script(
        "見るね。<investigate>local を調べる</investigate>",
        ToolUse("propose", {"host": "local", "steps": [{"action": "greet"}], "reason": "挨拶"}),
        "提案したよ。",
    )
    async with bridge.window() as window:
        await bridge.say("local を調べて")
        card = await window.report()
    (plan,) = bridge.services.ops.plans.pending()
    assert (await shown(bridge))[-1] == ("", card)
    await bridge.say(f"却下 {plan.id}")
    now = (await shown(bridge))[1][1]
    assert "【却下】" in now
    assert not any(word in now for word in ("承認", "却下 plan_", "次の1行"))
    await bridge.say("どうなった？")
    assert all(plan.id not in request.raw for request in model.requests)


async def test_a_report_goes_where_it_was_asked_for_or_else_where_the_owner_last_was(
    start_bridge, model
):
    bridge, finish = await start_bridge(investigate_lanes=["local"]), threading.Event()
    model.script(
        "見るね。<investigate>local を調べる</investigate>",
        lambda request: finish.wait(20) and "異常なし。",
    )
    async with (
        bridge.window("/events?standby&device=phone") as phone,
        bridge.window("/events?standby&thread=desk") as desk,
        bridge.window(),
    ):
        await bridge.say("local を調べて", device="phone")
        await bridge.say("状態", threadId="desk")
        finish.set()
        assert (await phone.report()) == (await shown(bridge))[-1][1]
        await bridge.services.outbox.post(Report("test", "お茶の時間。"))
        assert await desk.report() == "お茶の時間。"


async def test_an_upgraded_home_shows_its_earlier_conversation(start_bridge, home):
    copy_home("0.1.0", home)
    entries = (await read(await start_bridge(**CONFIG)))["entries"]
    replies = "".join(entry["reply"] for entry in entries)
    assert any("モカ" in entry["message"] for entry in entries)
    assert "【評議会】" in replies
    assert "<memory" not in replies
    assert [it["at"] for it in entries] == sorted(it["at"] for it in entries)
