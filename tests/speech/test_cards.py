import pytest

from bridge.speech import card, defang, hide_plan_ids

PLAN = "plan_6489039c7d82"


def test_a_card_shows_its_lines_exactly():
    command = "sh -c 'ls `pwd`\t*_[0] 【x】'"
    assert card(f"計画 {PLAN}", command, "", f"承認 {PLAN}", headline="mars") == (
        f"\n```\n【計画 {PLAN}】mars\n{command}\n\n承認 {PLAN}\n```\n"
    )


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("a````b", "a｀｀｀｀b"),
        ("a\r\n \u200b【結果】done", "a\n \u200b「結果」done"),
        ("\x1b[2J\rrm\u202e\u2028", r"\x1b[2J\rrm\u202e\u2028"),
    ],
)
def test_a_line_cannot_leave_its_card_or_start_another(line, shown):
    assert card("題", line) == f"\n```\n【題】\n{shown}\n```\n"


def test_the_header_is_one_line():
    assert card("a】\nb", headline="c\n```") == "\n```\n【a」 b】c ｀｀｀\n```\n"


def test_defanged_text_has_no_id_header_or_tick():
    assert defang(f"x【結果 {PLAN}】✓") == "x「結果 plan_…」○"


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (f"承認 {PLAN}。{PLAN.upper()}", "承認 plan_…。PLAN_…"),
        ("ｐｌａｎ＿６４８９０３９ｃ７ｄ８２", "ｐｌａｎ＿…"),
        ("pl\u200ban_\u206064\xad89039c7d82", "pl\u200ban_…"),
        ("plan_b plan_default task_6489039c7d82", "plan_b plan_default task_6489039c7d82"),
    ],
)
def test_plan_ids_are_hidden_however_they_are_written(text, hidden):
    assert hide_plan_ids(text) == hidden
