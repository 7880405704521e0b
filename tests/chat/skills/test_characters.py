import json

from bridge.speech import spoken


async def test_a_switch_is_announced_and_keeps_the_conversation(start_bridge, model):
    bridge = await start_bridge()
    model.script("代わるね。<character>ハルト</character>")
    async with bridge.window() as window:
        assert (
            spoken(await bridge.say("ハルトに代わって", character="haruno")).strip() == "代わるね。"
        )
        assert (await window.next("character"))["id"] == "haruto"
    bridge = await start_bridge()
    await bridge.say("やあ", character="haruno")  # A client that has not followed the switch.
    assert "「Haruto」" in model.last.system
    assert "ハルトに代わって" in model.last.raw


async def test_a_pick_in_the_client_switches_too(bridge, model):
    await bridge.say("やあ", character="haruno")
    await bridge.say("やあ", character="haruto")
    assert "「Haruto」" in model.last.system
    assert bridge.services.characters.active.id == "haruto"


async def test_an_unknown_character_is_refused_aloud(bridge, model):
    model.script("代わるね。<character>ハルミ</character>")
    assert "いないみたい" in spoken(await bridge.say("ハルミに代わって"))
    assert "いないみたい" in spoken(await bridge.say("やあ", character="harumi"))
    assert bridge.services.characters.active.id == "haruno"


async def test_an_edit_of_the_file_is_taken_up_and_a_broken_one_is_reported(bridge, model, home):
    path = home / "characters.json"
    async with bridge.window() as window:
        path.write_text(json.dumps([{"id": "mio", "name": "Mio"}]), encoding="utf-8-sig")
        assert (await window.next("character"))["name"] == "Mio"
        path.write_text("[{", encoding="utf-8")
        assert "かっこが閉じないまま" in await window.report()
    await bridge.say("やあ")
    assert "「Mio」" in model.last.system


async def test_a_client_whose_model_names_the_character_does_not_switch_the_desktop(bridge, model):
    model.script("代わるね。<character>haruto</character>")
    body = {"model": "haruno", "messages": [{"role": "user", "content": "ハルトに代わって"}]}
    assert "モデルを選び直す" in (await bridge.http.post("/v1/chat/completions", json=body)).text
    assert bridge.services.characters.active.id == "haruno"
