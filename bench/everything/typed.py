"""Typed commands, and turns in which the model writes a tag that reads or changes stored data."""

import json
import time

from bench.everything.sheet import REQUEST_MS, SEARCH_MS

PLAIN = ["状態", "承認待ち", "承認", "リマインダー", "しばらく静かにして", "もう話していいよ"]
PLAIN += ["ルーティン", "中止"]


def say(sheet, text, thread="default"):
    """A request that fails or is held ends sooner, so it must not pass for a quick one."""
    *_, stream = sheet.bridge.turn(text, threadId=thread)
    events = [line for line in stream.splitlines() if line.startswith("data:")]
    reply = "".join(json.loads(line.removeprefix("data:"))["delta"] for line in events)
    if "[sad]" in reply or "「確定」" in reply:
        raise RuntimeError(f"{text}: {reply}")


def _new_alert(sheet):
    name = f"alert{time.time_ns()}"
    body = {"heartbeat": {"status": 0, "msg": "timeout"}, "monitor": {"id": 1, "name": name}}
    sheet.call("POST", "/api/alerts", json=body)
    return name


def _hear_a_reminder(sheet):
    sheet.model.script('[neutral]うん。<remind in="1s">測定のお茶</remind>')
    say(sheet, "お願いね", str(time.time_ns()))
    with sheet.bridge.http.stream("GET", "/events") as response:
        for line in response.iter_lines():
            if line.startswith("data:") and "text" in (report := json.loads(line[5:])):
                sheet.call("POST", f"/events/{report['id']}/ack")
                if "測定のお茶" in report["text"]:
                    return


def _investigate(sheet):
    sheet.model.script("[neutral]うん。<investigate>host0 のディスクの空き</investigate>")
    say(sheet, "お願いね", str(time.time_ns()))
    while sheet.call("GET", "/api/investigations").json()[0]["state"] == "running":
        time.sleep(0.1)


def measure(sheet):
    def typed(form, new_id=time.time_ns, times=5):
        def prepare():
            sheet.typed.add(text := form.format(id=new_id()))
            return text

        sheet.time(f"typed `{form}`", lambda text: say(sheet, text), prepare=prepare, times=times)

    def tagged(tag, new_text=time.time_ns, *, times=5, target=REQUEST_MS):
        def prepare():
            sheet.model.script("[neutral]うん。" + tag.format(text=new_text()))
            return str(time.time_ns())  # A thread with no outside text, so that nothing is held.

        def turn(thread):
            say(sheet, "お願いね", thread)

        sheet.time(f"a turn with `{tag}`", turn, prepare=prepare, times=times, target=target)

    for form in PLAIN:
        typed(form)
    sheet.time("typed `確定`, with nothing held", lambda: sheet.bridge.turn("確定"))
    typed("覚えて：ユーザーは測定用の水車を見学した {id}")
    typed("取り消し #{id}", sheet.new_reminder)
    typed("却下 {id}", sheet.new_plan)
    typed("{id} を承認していいかな", sheet.new_plan)
    typed("元に戻す {id}", lambda: sheet.new_plan("done"))
    _hear_a_reminder(sheet)
    typed("あと10分", times=1)

    tagged("<memory>ユーザーは測定用の鉄塔を見学した {text}</memory>")
    tagged('<remind in="24h">測定 {text}</remind>')
    tagged('<routine in="24h" repeat="weekly">host0 を調べる {text}</routine>')
    tagged("<unwatch>host1</unwatch>", times=1)
    tagged("<watch>host1</watch>", times=1)
    tagged("<recall>host3 のディスクの調査</recall>", target=SEARCH_MS)
    tagged("<kb>札幌の家</kb>")
    tagged("<recall>札幌の雪の話</recall>", target=SEARCH_MS)
    tagged("<recall>確定申告の準備</recall>", target=SEARCH_MS)
    tagged("<recall>先週の話</recall>", target=SEARCH_MS)
    tagged("<forget>{text}</forget>", lambda: sheet.new_fact()["text"], target=SEARCH_MS)

    # Last, since their work goes on after the reply.
    sheet.time("an investigation, to its end", lambda: _investigate(sheet), target=None)
    tagged("<investigate>host0 のディスク</investigate>", times=1)
    typed("承認 {id}", sheet.new_plan)
    typed("アラート削除 {id}", lambda: _new_alert(sheet))
