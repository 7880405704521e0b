from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.common.phrases import Phrases
from bridge.reports.repeats import describe_repeat, next_time, read_repeat
from bridge.reports.times import read_moment, read_seconds, write_moment

ZONE = ZoneInfo("America/New_York")
NOW = datetime(2027, 1, 4, 12, tzinfo=ZONE)
WORDS = "1 25 2027 - : , . T Z + m h d w 時間 半 mon sun last 2nd every ５"
scraps = st.lists(st.sampled_from([*WORDS.split(), " "]), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[(text, 300) for text in ("5m", "５Ｍ", " 5 minutes ", "5分後", "PT5M")],
        *[(text, 5400) for text in ("1h30m", "1h 30m", "1.5h", "1時間半")],
        *[(text, None) for text in ("5", "", "1 month", "5ms", "-5m", "soon")],
    ],
)
def test_lengths_of_time(text, seconds):
    assert read_seconds(text) == seconds


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("２０２７/1/5　７：００", "2027-01-05 07:00"),
        ("2027-01-05T12:00:00.000Z", "2027-01-05 07:00"),
        ("2027-01-04T25:30", "2027-01-05 01:30"),
        ("07:00", "2027-01-05 07:00"),
        ("13:00", "2027-01-04 13:00"),
        ("2027-11-07T06:30Z", "2027-11-07 01:30-05:00"),
    ],
)
def test_moments(text, moment):
    assert write_moment(read_moment(text, NOW)) == moment


@pytest.mark.parametrize(
    ("rule", "start", "expected"),
    [
        ("平日", "2027-01-09 07:00", ["01-11 07:00", "01-12 07:00"]),
        ("Thursday, MON", "2027-01-04 07:00", ["01-07 07:00", "01-11 07:00"]),
        ("sat-mon", "2027-01-05 07:00", ["01-09 07:00", "01-10 07:00", "01-11 07:00"]),
        ("2nd wed,4th wed", "2027-01-05 07:00", ["01-13 07:00", "01-27 07:00", "02-10 07:00"]),
        ("monthly", "2027-01-31 07:00", ["01-31 07:00", "02-28 07:00", "03-31 07:00"]),
        ("monthly", "2027-01-30 07:00", ["01-30 07:00", "02-28 07:00", "03-30 07:00"]),
        ("yearly", "2028-02-29 07:00", ["02-29 07:00", "02-28 07:00"]),
        # The clocks go forward on 14 March, and back on 7 November.
        ("daily", "2027-03-13 07:00", ["03-13 07:00", "03-14 07:00", "03-15 07:00"]),
        ("daily", "2027-03-13 02:30", ["03-13 02:30", "03-14 03:30", "03-15 02:30"]),
        ("daily", "2027-11-06 01:30", ["11-06 01:30", "11-07 01:30", "11-08 01:30"]),
        ("biweekly", "2027-03-08 07:00", ["03-08 07:00", "03-22 07:00"]),
        ("hourly", "2027-11-07 00:30", ["11-07 00:30", "11-07 01:30", "11-07 01:30"]),
    ],
)
def test_repeats_follow_the_calendar_and_the_owners_clock(rule, start, expected):
    due = NOW.timestamp()
    for moment in expected:
        due = next_time(read_repeat(rule), read_moment(start, NOW), due)
        assert f"{datetime.fromtimestamp(due, ZONE):%m-%d %H:%M}" == moment


@given(st.integers(0, 2**32))
def test_a_written_moment_reads_back(seconds):
    moment = datetime.fromtimestamp(seconds, ZONE)
    assert read_moment(write_moment(moment), NOW).timestamp() == seconds


@given(scraps)
def test_any_rule_that_is_read_can_be_stored_said_and_followed(text):
    read_moment(text, NOW)
    if rule := read_repeat(text):
        assert read_repeat(rule) == rule
        assert describe_repeat(rule, Phrases("ja"))
        assert next_time(rule, NOW, NOW.timestamp()) > NOW.timestamp()
