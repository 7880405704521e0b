"""Typed commands, and turns in which the model writes a tag that reads or changes stored data."""

import json
import time

from bench.everything.sheet import REQUEST_MS, SEARCH_MS

PLAIN = ["状態", "承認待ち", "承認", "リマインダー", "しばらく静かにして", "もう話していいよ"]


def say(sheet, text, thread="default"):
    """A request that fails or is held ends sooner, so it must not pass for a quick one."""
    *_, stream = sheet.bridge.turn(text, threadId=thread)
    events = [line for line in stream.splitlines() if line.startswith("data:")]
    reply = "".join(json.loads(line.removeprefix("data:"))["delta"] for line in events)
    if "[sad]" in reply or "「確定」" in reply:
        raise RuntimeError(f"{text}: {reply}")


def measure(sheet):
    def typed(form, new_id=time.time_ns):
        def prepare():
            sheet.typed.add(text := form.format(id=new_id()))
            return text

        sheet.time(f"typed `{form}`", lambda text: say(sheet, text), prepare=prepare, times=5)

    def tagged(tag, new_text=time.time_ns, *, times=5, target=REQUEST_MS):
        def prepare():
            sheet.model.script("[neutral]うん。" + tag.format(text=new_text()))
            return str(time.time_ns())  # A thread with no outside text, so that nothing is held.

        def turn(thread):
            say(sheet, "お願いね", thread)

        name, watch = f"a turn with `{tag}`", target > REQUEST_MS
        sheet.time(name, turn, prepare=prepare, times=times, target=target, watch=watch)

    for form in PLAIN:
        typed(form)
    sheet.time("typed `確定`, with nothing held", lambda: sheet.bridge.turn("確定"))
    typed("覚えて：ユーザーは測定用の水車を見学した {id}")
    typed("取り消し #{id}", sheet.new_reminder)
    typed("却下 {id}", sheet.new_plan)

    tagged("<memory>ユーザーは測定用の鉄塔を見学した {text}</memory>")
    tagged('<remind in="24h">測定 {text}</remind>')
    tagged("<kb>札幌の家</kb>")
    tagged("<recall>札幌の雪の話</recall>", target=SEARCH_MS)
    tagged("<recall>先週の話</recall>", target=SEARCH_MS)
    tagged("<forget>{text}</forget>", lambda: sheet.new_fact()["text"], target=SEARCH_MS)

    # Last, since their work goes on after the reply.
    tagged("<investigate>host0 のディスク</investigate>", times=1)
    typed("承認 {id}", sheet.new_plan)
