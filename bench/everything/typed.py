"""Typed commands, and turns in which the model writes a tag that reads or changes stored data."""

import time

from bench.everything.sheet import SEARCH_MS

PLAIN = [
    "状態",
    "承認待ち",
    "承認",
    "リマインダー",
    "しばらく静かにして",
    "もう話していいよ",
    "確定",
]


def measure(sheet):
    def typed(form, new_id=time.time_ns):
        def prepare():
            sheet.typed.add(text := form.format(id=new_id()) if "{id}" in form else form)
            return text

        sheet.time(f"typed `{form}`", sheet.bridge.turn, prepare=prepare, times=5)

    def tagged(tag, new_text=time.time_ns, **timing):
        def prepare():
            sheet.model.script("[neutral]うん。" + tag.format(text=new_text()))
            return str(time.time_ns())  # A thread with no outside text, so that nothing is held.

        def turn(thread):
            sheet.bridge.turn("お願いね", threadId=thread)

        sheet.time(f"a turn with `{tag}`", turn, prepare=prepare, times=5, **timing)

    for form in PLAIN:
        typed(form)
    typed("覚えて：ユーザーは測定用の水車を見学した {id}")
    typed("取り消し #{id}", sheet.new_reminder)
    typed("却下 {id}", sheet.new_plan)

    tagged("<memory>ユーザーは測定用の鉄塔を見学した {text}</memory>")
    tagged('<remind in="24h">測定 {text}</remind>')
    tagged("<kb>札幌の家</kb>")
    searching = {"target": SEARCH_MS, "watch": True}
    tagged("<recall>札幌の雪の話</recall>", **searching)
    tagged("<recall>先週の話</recall>", **searching)
    tagged("<forget>{text}</forget>", lambda: sheet.new_fact()["text"], **searching)

    # Last, since their work goes on after the reply.
    tagged("<investigate>host0 のディスク {text}</investigate>")
    typed("承認 {id}", sheet.new_plan)
