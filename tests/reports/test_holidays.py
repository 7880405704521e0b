import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bridge.common.phrases import Phrases
from bridge.reports.repeats import describe_repeat, next_time, read_repeat

TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize(
    ("written", "start", "days"),
    [
        ("last weekday of the month", "2027-01-04", "01-29 02-26 03-31"),
        ("last weekday", "2029-04-01", "04-30 05-31 06-29"),
        ("最終営業日", "2029-04-01", "04-27 05-31 06-29"),
        ("first workday", "2026-12-15", "01-04 02-01 03-01"),
        ("first weekday except holidays", "2026-12-15", "02-01 03-01 04-01"),
        ("Workdays", "2027-04-28", "04-28 04-30 05-06"),
        ("平日（祝日を除く）", "2027-03-19", "03-19 03-23 03-24"),
        ("mon except holidays", "2027-01-04", "01-04 01-18 01-25"),
        ("days off", "2027-01-08", "01-09 01-10 01-11"),
        ("祝日", "2026-09-01", "09-21 09-22 09-23"),
        ("every 3 months", "2027-01-31", "01-31 04-30 07-31"),
    ],
)
def test_a_rule_falls_on_its_days(written, start, days):
    rule = read_repeat(written)
    assert read_repeat(rule) == rule and describe_repeat(rule, Phrases("en"))
    first = datetime.fromisoformat(f"{start}T07:00").replace(tzinfo=TOKYO)
    due = first.timestamp() - 1
    for day in days.split():
        due = next_time(rule, first, due)
        assert f"{datetime.fromtimestamp(due, TOKYO):%m-%d %H:%M}" == f"{day} 07:00"


def test_a_rule_that_holidays_always_cancel_has_no_next_time():
    new_year = datetime(2028, 1, 1, tzinfo=TOKYO)
    for rule in "yearly except holidays", "holidays except holidays":
        assert next_time(rule, new_year, new_year.timestamp() - 1) == math.inf
