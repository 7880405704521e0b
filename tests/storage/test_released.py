"""A home and a backup that each release wrote open whole.

Each folder of `released` was made by talking to that release over two days, with a scripted model
and the tests' clock. Never write one again with newer code.
"""

import shutil
from pathlib import Path

import pytest

from bridge.settings.home import load_settings
from bridge.storage.backup import restore
from tests.support.desktop import posix_only

RELEASED = Path(__file__).parent / "released"
PENDING_PLANS = {"0.1.0": "plan_e14399dd2ead", "0.2.0": "plan_134209dd49f9"}
CONFIG = {"actions": {"greet": {"argv": ["echo", "hello from the plan"]}}}


def copy_home(release, home):
    shutil.copytree(RELEASED / release / "home", home)


def restore_backup(release, home):
    restore(home, RELEASED / release / "backup.zip")


@pytest.fixture(params=PENDING_PLANS)
def release(request):
    return request.param


@pytest.fixture
def plan_id(release):
    return PENDING_PLANS[release]


@pytest.fixture(params=[copy_home, restore_backup])
async def upgraded(request, release, start_bridge, home, clock):
    request.param(release, home)
    assert load_settings(home).actions["greet"].argv == CONFIG["actions"]["greet"]["argv"]
    clock.move_to("2027-01-05T12:10")
    return await start_bridge(**CONFIG)


async def test_facts_keep_their_kind_cues_pin_and_history(upgraded):
    facts = {it["text"]: it for it in (await upgraded.http.get("/api/memories")).json()}
    rabbit = "ユーザーはウサギのモカを飼っている"
    assert set(facts) == {rabbit, "住まいは柏市", "エビアレルギーがある", "バックアップは3時"}
    assert (facts[rabbit]["kind"], facts[rabbit]["cues"]) == ("person", "ペット")
    assert [text for text, fact in facts.items() if fact["pinned"]] == ["エビアレルギーがある"]
    edited = await upgraded.http.get(f"/api/memories/{facts['バックアップは3時']['id']}")
    assert [it["text"] for it in edited.json()["history"]] == ["バックアップは2時"]
    found = await upgraded.http.get("/api/memories", params={"q": "柏市"})
    assert found.json()[0]["text"] == "住まいは柏市"


async def test_the_diary_and_the_transcript_are_there(upgraded, model):
    assert "江戸川を走った話をしたよ。" in (await upgraded.http.get("/diary")).text
    await upgraded.say("こんにちは")
    assert "今日は江戸川を走ったよ" in str(model.last.body)


async def test_what_was_forgotten_stays_forgotten(upgraded, model):
    model.script("[neutral]ええと。<recall>暗証番号</recall>")
    await upgraded.say("前に何て言ったっけ")
    assert "手帳" not in str(model.last.body)


async def test_reminders_are_listed_and_fire(upgraded, clock):
    listed = await upgraded.say("リマインダー")
    assert "#1 2027年1月5日(火) 18:00" in listed and "#2 2027年3月1日(月) 09:00" in listed
    async with upgraded.window() as window:
        clock.move_to("2027-01-05T18:00")
        assert "薬を飲む" in await window.report()
    assert "#1 2027年1月6日(水) 18:00" in await upgraded.say("リマインダー")


async def test_waiting_reports_are_delivered(upgraded, plan_id):
    async with upgraded.window() as window:
        assert f"承認 {plan_id}" in await window.report()
        assert "お茶" in await window.report()
        await upgraded.say("もう話していいよ")
        assert "DiskFull" in await window.report()


async def test_the_character_the_council_and_open_problems_are_kept(upgraded):
    assert (await upgraded.http.get("/api/status")).json()["character"] == "haruto"
    page = (await upgraded.http.get("/status")).text
    assert "NASを買うか" in page and "DiskFull" in page and "local を調べて" in page


@pytest.mark.parametrize("upgraded", [copy_home], indirect=True)
@posix_only
async def test_a_pending_plan_can_still_be_approved(upgraded, plan_id):
    assert "hello from the plan" in await upgraded.say("承認待ち")
    async with upgraded.window() as window:
        await upgraded.say(f"承認 {plan_id}")
        assert "【作業の結果" in await window.report()
    plan = (await upgraded.http.get(f"/api/plans/{plan_id}")).json()
    assert (plan["state"], plan["output"].strip()) == ("done", "hello from the plan")
    assert plan["trail"][0]["event"] == "proposed"


@pytest.mark.parametrize("upgraded", [restore_backup], indirect=True)
async def test_a_restored_plan_is_listed_as_expired_since_it_may_have_run(upgraded, plan_id):
    plan = (await upgraded.http.get(f"/api/plans/{plan_id}")).json()
    assert (plan["state"], plan["command"]) == ("expired", "echo 'hello from the plan'")


@pytest.mark.parametrize("release", ["0.2.0"])
async def test_routines_the_chat_log_findings_and_steps_are_kept(upgraded):
    log = (await upgraded.http.get("/api/conversation")).json()["entries"]
    assert log[0]["message"] == "ウサギのモカを飼ってるんだ" and "【覚えたよ】" in log[0]["reply"]
    done = (await upgraded.http.get("/api/plans")).json()[-1]
    plan = (await upgraded.http.get(f"/api/plans/{done['id']}")).json()
    assert [step["output"] for step in plan["steps"]] == ["hello from the plan", "a second step"]
    assert plan["check"]["passed"]
    assert "問題があるときだけ報告） Proxmox の脆弱性" in await upgraded.say("ルーティン")
    assert "local:updates" in await upgraded.say("状態")
    (finding,) = await upgraded.services.ops.findings.search("ファン")
    assert "ファンは静かだったよ" in finding
