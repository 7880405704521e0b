from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.common.errors import InputError
from bridge.common.phrases import Phrases
from bridge.reports.outbox import Report
from bridge.reports.repeats import next_time, read_repeat
from bridge.reports.schedule import ATTRIBUTES, ScheduleReader
from bridge.speech import spoken
from tests.support.bridge import eventually

NOW = datetime(2027, 1, 4, 12, tzinfo=ZoneInfo("Asia/Tokyo"))
READER = ScheduleReader(NOW, Phrases("ja"))
HOUR, DAY = 3600, 86_400


async def ask(bridge, model, attributes):
    model.script(f"いいよ。<remind {attributes}>薬</remind>")
    return await bridge.say("お願い")


async def test_each_attribute_is_honoured(bridge, model):
    for attributes, when in {
        'at="2027-01-05T09:00" tz="America/New_York"': "23:00（America/New_York の 09:00）",
        'at="09:00" tz="utc"': "1月4日(月) 18:00",
        'at="09:00" tz="UTC+5:30"': "1月4日(月) 12:30",
        'at="14:00" tz="JST"': "1月4日(月) 14:00 薬",
        'date="２０２７/2/3" at="7:00"': "2月3日(水) 07:00",
        'date="2027-02-03" at="25:00"': "2月4日(木) 01:00",
        'in="3d" at="09:00"': "1月7日(木) 09:00",
        'in="30m" at="12:30"': "1月4日(月) 12:30",
        'in="2か月"': "3月4日(木) 12:00",
        'at="08:00" every="day"': "1月5日(火) 08:00（毎日）",
        'at="08:00" repeat="3M"': "（3か月ごと）",
        'at="08:00" repeat="3m"': "（3分ごと）",
        'at="13:00" repeat="2h" until="18:00"': "2027年1月4日(月) 18:00 まで",
        'at="08:00" repeat="daily" until="2027-01-31"': "1月31日(日) 23:59 まで",
    }.items():
        assert when in await ask(bridge, model, attributes), attributes


@pytest.mark.parametrize("held", [False, True])
async def test_what_cannot_be_honoured_is_refused_with_its_cause(bridge, model, held):
    for attributes, why in {
        'at="13:00" repeat="daily" count="3"': "「count」",
        'at="13:00" daily': "「daily」",
        'at="13:00" tz="EST"': "どこの時刻か",
        'at="13:00" tz="../../etc/passwd"': "どこの時刻か",
        'at="13:00" in="5m"': "食い違って",
        'at="2027-01-06T13:00" date="2027-01-05"': "食い違って",
        'at="2027-01-06T13:00" in="1d"': "食い違って",
        'date="2027-01-05"': "時刻が読み取れなくて",
        'date="来週" at="13:00"': "時刻が読み取れなくて",
        'in="3M"': "何か月なのか",
        'at="13:00" repeat="30M"': "繰り返し方",
        'at="13:00" repeat="weekly" every="2"': "繰り返し方",
        'at="13:00" until="2027-02-01"': "繰り返し方がなくて",
        'at="13:00" repeat="daily" until="春"': "いつまで",
        'at="08:00" repeat="daily" until="2027-01-04"': "先に終わりが",
    }.items():
        if held:
            await bridge.services.outbox.post(Report("alert", "サーバの出力"))
        assert why in spoken(await ask(bridge, model, attributes)), attributes
    await bridge.say("確定")
    assert bridge.services.reminders.count() == 0


async def test_a_held_reminder_keeps_its_zone_and_its_end(bridge, model, clock):
    clock.move_to("2027-03-13T12:00")
    await bridge.services.outbox.post(Report("alert", "サーバの出力"))
    attributes = 'at="09:00" tz="America/New_York" every="day" until="2027-03-14"'
    assert "America/New_York" in await ask(bridge, model, attributes)
    reminders = bridge.services.reminders
    assert reminders.count() == 0
    await bridge.say("確定")
    for moment in ("2027-03-13T23:00", "2027-03-14T22:00"):  # New York's summer time begins.
        clock.move_to(moment)
        await eventually(lambda: not reminders.pending(before=clock.time() + 1))
        assert spoken(bridge.services.outbox.waiting()[-1].text).startswith(f"{moment[11:13]}時")
    assert reminders.count() == 0


def test_months_keep_their_day():
    start, due, days = NOW.replace(month=8, day=31), 0, []
    for _ in range(4):
        due = next_time(read_repeat("3 months"), start, due)
        days.append(f"{datetime.fromtimestamp(due, NOW.tzinfo):%m-%d}")
    assert days == ["08-31", "11-30", "02-29", "05-31"]


VALUES = "07:00 2027-03-01 2027-03-01T07:00 9999-12-31T23:00 0001-01-01 3d 5m 3M 9999y daily UTC -8"


@given(st.dictionaries(st.sampled_from(ATTRIBUTES), st.sampled_from(VALUES.split()), max_size=4))
def test_any_attributes_are_refused_or_mean_the_same_once_held(attributes):
    try:
        schedule = READER.read(attributes)
    except InputError:
        return
    assert READER.read(READER.write(schedule)) == schedule


@pytest.mark.parametrize("repeat", ["", "daily"])
async def test_a_clock_that_was_ahead_does_not_cost_the_real_firing(
    start_bridge, model, clock, repeat
):
    bridge = await start_bridge()
    await ask(bridge, model, f'at="18:00" repeat="{repeat}"')
    clock.advance(9 * HOUR)
    await eventually(bridge.services.outbox.waiting)
    clock.advance(-9 * HOUR)
    if repeat:  # With a restart, and without one.
        bridge = await start_bridge()
    await eventually(lambda: not bridge.services.outbox.waiting())
    async with bridge.window() as window:
        clock.move_to("2027-01-04T18:00")
        assert spoken(await window.report()) == "18時のリマインダーだよ。薬"


async def test_a_clock_that_was_behind_does_not_repeat_a_firing(start_bridge, model, clock):
    bridge = await start_bridge()
    await ask(bridge, model, 'at="13:00" repeat="daily"')
    clock.advance(HOUR)
    await eventually(bridge.services.outbox.waiting)
    clock.advance(-9 * HOUR)
    bridge = await start_bridge()
    reminders = bridge.services.reminders
    await eventually(lambda: reminders.pending(before=clock.time() + DAY))
    clock.advance(10 * HOUR)
    await eventually(lambda: not reminders.pending(before=clock.time()))
    assert len(bridge.services.outbox.waiting()) == 1


@pytest.mark.parametrize("fired_on_time", [False, True])
async def test_a_week_old_reminder_says_its_date(bridge, model, clock, fired_on_time):
    await ask(bridge, model, 'at="13:00"')
    if fired_on_time:
        clock.advance(HOUR)
        await eventually(bridge.services.outbox.waiting)
    clock.advance(7 * DAY)
    async with bridge.window() as window:
        assert "1月4日13時" in spoken(await window.report())
