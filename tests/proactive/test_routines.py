import pytest

from bridge.speech import spoken
from tests.support.bridge import eventually, this_machine
from tests.support.mock_api import SearchResults, Status, ToolUse

DAY = 86_400
CONFIG = {
    "lanes": ["gemini"],
    "investigate_lanes": ["gemini"],
    "probes": {"backup": {"argv": ["echo", "ok"]}, "broken": {"argv": ["false"]}},
    "actions": {"retry": {"argv": ["true"]}},
}
CHECK = '<routine at="13:00" repeat="daily" report="problems">バックアップを確認</routine>'
NEWS = '<routine at="13:00" repeat="daily" via="search">Proxmox のニュース</routine>'
FINE = "問題なかったよ。<fine></fine>"


def probe(name):
    return ToolUse("probe", {"host": "local", "name": name})


async def with_routine(start_bridge, model, tag, **config):
    bridge = await start_bridge(**CONFIG | config)
    model.script(f"いいよ。{tag}")
    assert "【ルーティン登録】" in await bridge.say("お願い")
    return bridge


async def reports_after(bridge, seconds):
    services = bridge.services
    services.clock.advance(seconds)
    await eventually(lambda: services.scheduler.idle and not services.ops.investigations())
    return services.outbox.waiting()


@pytest.mark.skipif(bool(this_machine()), reason="a lone SSH host is checked without being asked")
async def test_only_problems_is_silent_only_when_all_was_checked_and_well(start_bridge, model):
    bridge = await with_routine(start_bridge, model, CHECK)
    model.script(probe("backup"), FINE)
    assert await reports_after(bridge, DAY) == []
    assert [it.state for it in bridge.services.ops.recent_investigations()] == ["done"]

    plan = ToolUse(
        "propose", {"host": "local", "steps": [{"action": "retry"}], "reason": "やり直す"}
    )
    for script, heard in [
        ([probe("backup"), "昨夜は失敗してるよ。"], "失敗してる"),
        ([FINE, FINE], "問題なかった"),
        ([probe("backup"), probe("broken"), FINE], "問題なかった"),
        ([probe("backup"), f"{FINE}<open>local: 古い</open>"], "問題なかった"),
        ([probe("backup"), plan, FINE], "承認 plan_"),
        ([Status(401)], "バックアップを確認"),
    ]:
        model.script(*script)
        (report,) = await reports_after(bridge, DAY)
        assert heard in report.text
        await bridge.services.outbox.close(report.id)


async def test_it_is_listed_and_cancelled_with_reminders(start_bridge, model):
    bridge = await with_routine(start_bridge, model, CHECK)
    assert "13:00（毎日, ルーティン: サーバの調査, 問題があるときだけ報告）" in await bridge.say(
        "リマインダー"
    )
    await bridge.say("取消 1")
    assert await reports_after(bridge, DAY) == [] and len(model.requests) == 1


async def test_a_single_run_that_waits_out_quiet_hours_can_be_cancelled(start_bridge, model, clock):
    once = '<routine at="23:30" via="search">Proxmox のニュース</routine>'
    bridge = await with_routine(start_bridge, model, once, proactive={"quiet_hours": "23:00-07:00"})
    clock.move_to(f"{clock.now().date()}T23:40")
    assert await reports_after(bridge, 60) == []
    assert "Proxmox のニュース" in await bridge.say("ルーティン")
    assert "Proxmox のニュース" in await bridge.say("取消 1")
    assert await reports_after(bridge, DAY) == [] and len(model.requests) == 1


async def test_it_runs_once_after_days_away_and_waits_out_quiet_hours(start_bridge, model, clock):
    await (await with_routine(start_bridge, model, NEWS)).stop()
    clock.move_to("2027-01-09T03:00")
    bridge = await start_bridge(**CONFIG, proactive={"quiet_hours": "23:00-07:00"})
    assert await reports_after(bridge, 60) == [] and len(model.requests) == 1
    model.script(SearchResults("9.2 が出た"), "Proxmox 9.2 が出たよ。")
    (report,) = await reports_after(bridge, 4 * 3600)
    assert spoken(report.text) == "Proxmox 9.2 が出たよ。" and not report.requested
    assert "9.2 が出た" in model.last.last_user and len(model.requests) == 3


async def test_a_search_for_problems_is_silent_unless_it_fails(start_bridge, model):
    bridge = await with_routine(start_bridge, model, NEWS.replace("via", 'report="problems" via'))
    model.script(SearchResults("障害なし"), "[neutral]ALLCLEAR")
    assert await reports_after(bridge, DAY) == []
    model.otherwise = Status(401)
    (report,) = await reports_after(bridge, DAY)
    assert "「Proxmox のニュース」ができなかった" in spoken(report.text)


async def test_the_daily_cap_outlasts_a_restart_and_is_said_once(start_bridge, model, clock):
    cap = {"proactive": {"routine_runs_per_day": 2}}
    clock.move_to("2027-01-04T00:00")
    tags = "".join(
        f'<routine at="{hour}:00" repeat="12h">確認{hour}</routine>' for hour in (1, 2, 3)
    )
    bridge = await with_routine(start_bridge, model, tags, **cap)
    for _ in range(2):
        await reports_after(bridge, 3600)
    bridge = await start_bridge(**CONFIG | cap)
    assert "上限の2回" in (await reports_after(bridge, 3600))[-1].text
    reports = await reports_after(bridge, 12 * 3600)
    assert sum("「確認3」" in it.text for it in reports) == 1
    assert len(bridge.services.ops.recent_investigations()) == 2
    await reports_after(bridge, 10 * 3600)
    assert len(bridge.services.ops.recent_investigations()) == 3


@pytest.mark.parametrize(
    ("attribute", "why"),
    [('via="shell"', "どうやって"), ('report="never"', "毎回"), ('repeat="5m"', "1日24回")],
)
async def test_what_cannot_run_is_refused_aloud(bridge, model, attribute, why):
    model.script(f'いいよ。<routine in="1h" {attribute}>確認</routine>')
    assert why in spoken(await bridge.say("お願い"))
    assert bridge.services.reminders.pending() == []


async def test_a_routine_starts_as_soon_as_the_one_before_it_ends(start_bridge, model):
    tags = "".join(f'<routine at="13:00">確認{number}</routine>' for number in range(3))
    bridge = await with_routine(start_bridge, model, tags)
    assert len(await reports_after(bridge, 3600)) == 3
