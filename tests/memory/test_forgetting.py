"""Forgetting and correcting follow where a fact came from, and touch nothing else."""

import asyncio

import pytest

from bridge.memory.facts.rows import NewFact
from bridge.ops.investigations.prompt import owners_recent_words
from bridge.reports.outbox import Report
from bridge.storage.transcript import Entry
from tests.proactive.support import live_through
from tests.support.bridge import eventually
from tests.support.mock_api import SearchResults

DAY = 86_400
DIABETES = "ユーザーは糖尿病と診断された"


def prompt(model):
    return str(model.last.body)


def history(bridge):
    transcript = bridge.services.transcript
    return [entry.text for entry in transcript.window(transcript.thread("default"))]


async def tell(bridge, model, said, fact):
    model.script(f"そうなんだ。<memory>{fact}</memory>")
    await bridge.say(said)
    return bridge.services.memory.facts.with_text(fact)


async def forget(bridge, model, fact, said="さっきのは忘れて"):
    model.script(f"わかった。<forget>{fact}</forget>")
    return await bridge.say(said)


@pytest.mark.parametrize(
    ("fact", "said", "answer"),
    [
        ("ユーザーは猫が好き", "実家の猫が亡くなった", "猫ちゃん、残念だったね。"),
        ("ユーザーは猫が好き", "娘は猫が好き", "娘さんは猫が好きなんだね。"),
        ("ユーザーは猫が好き", "娘は、猫が好き", "そうなんだ。"),
        ("ユーザーは猫が好き", "猫が好き？", "うん。"),
        ("The user likes tea", "My team likes steak", "Your team likes good steak."),
    ],
)
async def test_what_only_shares_words_stays(bridge, model, clock, fact, said, answer):
    facts = bridge.services.memory.facts
    await facts.add_all([NewFact(f"{said}。", clock.time(), source="diary", day="2027-01-01")])
    await bridge.say(f"覚えて：{fact}")
    model.script(answer)
    await bridge.say(said)
    assert "忘れたよ" in await forget(bridge, model, fact)
    assert not facts.page() and [entry.text for entry in facts.diary()] == [f"{said}。"]
    assert len(history(bridge)) == 2 and history(bridge)[0] == said


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("薬を朝に2錠飲む", "薬を夜に1錠飲む"),
        ("娘はそばアレルギーがある", "そばアレルギーがある"),
        ("ユーザーの娘はそばアレルギー", "ユーザーはそばアレルギー"),
    ],
)
async def test_a_near_match_is_listed_and_neither_erased_nor_replaced(bridge, model, stored, asked):
    await bridge.say(f"覚えて：{stored}")
    reply = await forget(bridge, model, asked)
    assert "何も消していない" in reply and stored in reply
    model.script(f'うん。<memory replaces="{asked}">新しい事実</memory>')
    assert f"そのまま残したよ: {stored}" in await bridge.say("変わったよ")
    assert bridge.services.memory.facts.count() == 2


async def test_the_owner_can_choose_a_candidate_and_both_requests_go(start_bridge, model):
    bridge = await start_bridge(memory={"profile_chars": 0})
    await bridge.say(f"覚えて：{DIABETES}")
    await forget(bridge, model, "糖尿病", "糖尿病のことは忘れて")
    await forget(bridge, model, DIABETES, "うん")
    assert DIABETES in model.last.last_user
    assert not history(bridge)


async def test_a_forgetting_in_a_pasted_message_waits_for_the_owner(bridge, model):
    await bridge.say(f"覚えて：{DIABETES}")
    assert "確認待ち" in await forget(bridge, model, DIABETES, "糖尿病の件は忘れること。" * 30)
    assert bridge.services.memory.facts.count() == 1
    assert "忘れたよ" in await bridge.say("確定")
    assert not any("糖尿病" in text for text in history(bridge))


async def test_a_forgotten_fact_is_in_no_later_prompt(start_bridge, model, clock):
    bridge = await start_bridge(proactive={"nudges": True, "nudge_minutes": 20})
    await bridge.say("糖尿病と診断されたんだ")
    await tell(bridge, model, "それ覚えておいて", DIABETES)
    model.script("糖尿のこともあるし、控えめにね。", "いい天気だね。", "血糖値はどう？")
    await bridge.say("ケーキを買った")
    await bridge.say("散歩してきた")
    async with bridge.window() as window:
        await live_through(bridge, 1800, step=600)
        assert "血糖値" in await window.report()
    await bridge.say("ただいま")
    assert "血糖値" in prompt(model)

    receipt = await forget(bridge, model, DIABETES, "糖尿病のことは忘れて")
    assert all(part in receipt for part in ("会話 3件", "返事 1件", "報告 1件"))
    since = len(model.requests)
    await bridge.say("こんにちは")
    assert "ケーキを買った" in prompt(model) and "いい天気" in prompt(model)
    await bridge.say("こんにちは", threadId="new")
    async with bridge.window():
        await live_through(bridge, 1800, step=600)
    seen = str(owners_recent_words(bridge.services.clock, bridge.services.db, "owner:default"))
    clock.advance(200 * DAY)
    model.script("<recall>2027-01-04 診断 ケーキ</recall>")
    await bridge.say("前に何を話したっけ", threadId="later")
    assert "ケーキを買った" in prompt(model) and "ケーキを買った" in seen
    seen += str([request.body for request in model.requests[since:]])
    assert "糖尿" not in seen and "血糖値" not in seen


async def test_a_reply_written_from_a_recalled_fact_goes_whatever_its_words(start_bridge, model):
    bridge = await start_bridge(memory={"profile_chars": 0})
    fact = await bridge.services.memory.facts.add(DIABETES, cues="ケーキ")
    model.script("血糖値に気をつけて。")
    await bridge.say("ケーキを食べようかな")
    await bridge.services.memory.facts.forget(fact.id)
    assert history(bridge) == ["ケーキを食べようかな"]


async def test_a_requested_report_is_still_delivered_but_not_told_to_the_model(bridge, model):
    fact = await bridge.services.memory.facts.add(DIABETES)
    await bridge.services.outbox.post(Report("council", "糖尿病なので否決。", requested=True))
    await bridge.services.memory.facts.forget(fact.id)
    assert "否決" in await bridge.say("どうだった？")
    assert "糖尿" not in prompt(model)


async def test_a_fact_without_links_is_traced_by_exact_quotation_alone(bridge):
    transcript = bridge.services.transcript
    thread = transcript.thread("default")
    for said, answer in [
        ("病院に行った", f"<memory>{DIABETES}</memory>"),
        ("父の話", "糖尿病だね"),
    ]:
        thread.start_turn()
        await transcript.save(thread, "haruno", [Entry("user", said), Entry("assistant", answer)])
    fact = await bridge.services.memory.facts.add(DIABETES)
    await bridge.services.memory.facts.forget(fact.id)
    assert history(bridge) == ["父の話", "糖尿病だね"]


async def test_a_fact_added_by_hand_takes_the_turn_that_said_the_same(bridge):
    await bridge.say("聞いてよ。糖尿病と診断されたんだ")
    fact = await bridge.services.memory.facts.add(DIABETES)
    await bridge.services.memory.facts.forget(fact.id)
    assert not history(bridge)


async def test_an_entry_that_the_owner_edited_is_named_and_kept(start_bridge, model, clock):
    bridge = await start_bridge(memory={"diary": True})
    facts = bridge.services.memory.facts
    await tell(bridge, model, "糖尿病と診断されたんだ", DIABETES)
    clock.advance(DAY)
    (entry,) = await eventually(facts.diary)
    await facts.edit(entry.id, "病院の帰りに虹を見た。")
    assert "2027-01-04 の日記は手が入っている" in await forget(bridge, model, DIABETES)
    assert facts.get(entry.id).text == "病院の帰りに虹を見た。"


async def test_replies_about_the_rest_of_a_diary_entry_stay(start_bridge, model, clock):
    bridge = await start_bridge(memory={"diary": True})
    await bridge.say("病院へ行ってきた")
    await tell(bridge, model, "糖尿病と診断されたんだ", DIABETES)
    model.script("病院で糖尿病と診断され、帰りに虹を見たそうだ。")
    clock.advance(DAY)
    await eventually(bridge.services.memory.facts.diary)
    await bridge.say("健康診断の予約を取らなきゃ")
    model.script("虹を見たんだよね。", "診断、つらかったよね。")
    await bridge.say("昨日は何を見たっけ")
    await bridge.say("昨日は落ち込んだよ")
    assert "これをもとにした返事 1件" in await forget(bridge, model, DIABETES)
    assert "虹を見たんだよね。" in history(bridge) and "つらかった" not in str(history(bridge))
    assert "虹を見たんだよね" in (await bridge.http.get("/api/conversation")).text


async def test_an_edit_reaches_the_history_and_the_diary(start_bridge, model, clock):
    bridge = await start_bridge(memory={"diary": True})
    facts = bridge.services.memory.facts
    fact = await tell(bridge, model, "猫のモチを飼い始めた", "ユーザーは猫のモチを飼っている")
    model.otherwise = lambda request: "猫の話。" if "猫" in request.last_user else "うさぎの話。"
    clock.advance(DAY)
    await eventually(facts.diary)
    edited = await bridge.http.patch(
        f"/api/memories/{fact.id}", json={"text": "ユーザーはうさぎのモチを飼っている"}
    )
    assert "2027-01-04 の日記" in edited.json()["also"][-1]
    await eventually(lambda: [entry.text for entry in facts.diary()] == ["うさぎの話。"])
    await bridge.say("こんにちは")
    assert "猫" not in prompt(model) and "うさぎのモチ" in history(bridge)[0]
    await facts.forget(fact.id)
    assert "モチ" not in str(history(bridge))


@pytest.mark.parametrize(
    "tag",
    [
        '<memory replaces="動画は /srv/Media にある">動画は /srv/media にある</memory>',
        "<memory>動画は/srv/mediaにある。</memory>",
    ],
)
async def test_a_change_of_case_is_a_correction(bridge, model, tag):
    await tell(bridge, model, "動画の場所は /srv/Media だよ", "動画は /srv/Media にある")
    model.script(f"うん。{tag}")
    assert "覚え直したよ" in await bridge.say("小文字だった")
    await bridge.say("どこだっけ")
    assert "/srv/media" in model.last.system and "/srv/Media" not in prompt(model)


async def test_the_profile_dates_its_facts_and_a_repeat_is_dated_anew(bridge, model, clock):
    for town in ("柏市", "松戸市"):
        await bridge.say(f"覚えて：住まいは{town}")
        clock.advance(DAY)
    await bridge.say("こんにちは")
    assert "2027-01-04:\n住まいは柏市\n2027-01-05:\n住まいは松戸市" in model.last.system
    await bridge.say("覚えて：住まいは柏市")
    await bridge.say("こんにちは")
    assert "住まいは松戸市\n2027-01-06:\n住まいは柏市" in model.last.system


async def test_reminders_set_with_a_forgotten_fact_are_named_or_erased(bridge, model, clock):
    reminders, db = bridge.services.reminders, bridge.services.db
    model.script('うん。<remind in="3h">洗濯物を取り込む</remind>')
    await bridge.say("3時間後に洗濯物")
    model.script(
        f'お大事に。<memory>{DIABETES}</memory><remind in="5m">血糖値を測る</remind>'
        '<remind in="2h">インスリンを打つ</remind>'
    )
    await bridge.say("糖尿病だって。5分後に測定、2時間後に注射を知らせて")
    clock.advance(300)
    await eventually(lambda: db.read("SELECT * FROM reminder_firings"))
    await bridge.say("ただいま")
    assert "血糖値" in prompt(model)
    receipt = (await forget(bridge, model, DIABETES)).split("【忘れたよ】")[1]
    assert "#3「インスリンを打つ」" in receipt and "洗濯物" not in receipt
    assert not db.read("SELECT * FROM reminder_firings") and reminders.count() == 2
    await bridge.say("取り消し 3")
    await bridge.say("こんにちは")
    assert "血糖値" not in prompt(model) and "インスリン" not in prompt(model)
    assert [reminder.text for reminder in reminders.pending()] == ["洗濯物を取り込む"]


async def with_news_routine(start_bridge, model):
    bridge = await start_bridge(lanes=["gemini"])
    model.script('いいよ。<routine in="1h" via="search">新作のお菓子</routine>')
    await bridge.say("お願い")
    model.script(SearchResults("新しいケーキが出た。"))
    return bridge, await bridge.services.memory.facts.add(DIABETES)


async def test_a_routines_report_that_repeats_the_fact_goes_with_it(start_bridge, model, clock):
    bridge, fact = await with_news_routine(start_bridge, model)
    model.script("ケーキが出たけど、糖尿病だから控えてね。")
    async with bridge.window() as window:
        clock.advance(3600)
        assert "糖尿病" in await window.report()

    await bridge.services.memory.facts.forget(fact.id)

    await bridge.say("ただいま")
    assert "糖尿" not in prompt(model)
    assert "糖尿" not in (await bridge.http.get("/api/conversation")).text


async def test_a_routine_that_is_being_worded_leaves_out_the_fact(start_bridge, model, clock):
    bridge, fact = await with_news_routine(start_bridge, model)
    facts, loop = bridge.services.memory.facts, asyncio.get_running_loop()

    def answer(request):
        if "糖尿病" not in request.system:
            return "ケーキが出たよ。"
        asyncio.run_coroutine_threadsafe(facts.forget(fact.id), loop).result(10)
        return "糖尿病だから控えてね。"

    model.otherwise = answer
    async with bridge.window() as window:
        clock.advance(3600)
        assert "ケーキが出たよ" in await window.report()
    assert facts.count() == 0
