"""What the model is told of the past is complete, and does not mislead it."""

from bridge.chat.skills.base import WithOutsideText
from bridge.common.phrases import templates
from bridge.reports.outbox import Report
from bridge.storage.transcript import Entry, without_marked
from tests.chat.test_follow_through import TEA, history


async def test_recall_of_a_week_reaches_its_first_day(bridge, model, clock):
    for day in ("03", "04", "05", "06", "07"):
        clock.move_to(f"2027-01-{day}T12:00")
        for number in range(3):
            await bridge.say(f"用事{day}の{number}")
    model.script("<recall>今週 頼んだこと</recall>", "これだけだよ。")
    await bridge.say("何を頼んだっけ？", threadId="another")
    found = model.last.last_user
    assert "用事04の0" in found and "用事07の2" in found and "全12件" in found
    assert "用事03" not in found


async def test_outcomes_of_like_tags_are_numbered(bridge, model):
    model.script(f'いいよ。{TEA}<remind at="そのうち">薬</remind>', "なし")
    await bridge.say("5分後にお茶、そのうち薬")
    await bridge.say("入ってる？")
    assert "1つ目の remind: 実行済み\n2つ目の remind: 拒否" in history(model)


async def test_a_held_outcome_has_the_question_that_was_asked(bridge, model):
    await bridge.services.outbox.post(Report("alert", "ログを見たよ。"))
    model.script(f"お茶だね。{TEA}", "なし")
    question = (await bridge.say("それ、5分後に教えて")).strip().rpartition("]")[2]
    await bridge.say("え？")
    assert question.endswith("？") and question in history(model)


async def test_a_correction_does_not_read_as_the_owners_words(bridge, model):
    model.script("うん。<memory>ユーザーの歯医者は15日</memory>")
    await bridge.say("歯医者は15日")
    model.script('うん。<memory replaces="ユーザーの歯医者は15日">ユーザーの歯医者は22日</memory>')
    await bridge.say("22日だった")
    model.script("<recall>歯医者</recall>", "22日だよ。")
    await bridge.say("いつだっけ？")
    assert "[updated" not in history(model)
    assert "<context>ここにあった発言" in history(model)
    assert "訂正されました" in model.last.last_user


def test_nothing_is_called_left_out_before_a_lookup_that_is_still_shown():
    entries = [
        Entry("user", "探して", turn=4),
        Entry("assistant", "<search>店</search>", outside_since=2, turn=4),
        Entry("lookup", "店の一覧", outside_since=4, turn=4),
    ]
    assert [each.role for each in without_marked(entries, 2)] == ["user", "lookup"]
    assert [each.role for each in without_marked(entries, 4)] == ["user", "omitted"]


async def test_every_effect_that_can_be_held_has_words_for_being_done(bridge):
    effects = bridge.services.chat._effects.by_tag.values()
    names = {it.tag for it in effects if it.with_outside_text is not WithOutsideText.ALLOW}
    assert names and {f"chat.done.{name}" for name in names} <= templates("ja").keys()
