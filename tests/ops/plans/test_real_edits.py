"""Edits, rollback and undo on a real Debian server. `bench.plans` covers lock-outs and crashes."""

import re

import pytest

from bridge.common.errors import InputError
from tests.ops.conftest import Lab
from tests.support.lab_host import IMAGE, LabHost, why_unavailable

SITE = "/etc/nginx/sites-enabled/default"
RELOAD = {"action": "service.reload", "args": {"unit": "nginx"}}
SERVED = "curl -fs -o /dev/null localhost"


@pytest.fixture(scope="module")
def mars(tmp_path_factory):
    if reason := why_unavailable() or (not IMAGE.exists() and "The lab host has no image"):
        pytest.skip(reason)
    with LabHost(tmp_path_factory.mktemp("edits") / "host") as host:
        yield host


@pytest.fixture
async def lab(mars, start_bridge, model):
    lab = await Lab(start_bridge, model, mars).start({"access": "repair"})
    yield lab
    await lab.bridge.stop()


def edit(path, old, new):
    return {"action": "file.edit", "args": {"path": path, "old": old, "new": new}}


def shell(script):
    return {"action": "shell", "args": {"script": script}}


async def propose(lab, *steps, **more):
    return await lab.investigate({"host": "mars", "reason": "必要", "steps": list(steps), **more})


async def approve(lab, card):
    line = re.search(r"^承認 plan_\w+$", card, re.MULTILINE)[0]
    await lab.say(line)
    report = await lab.report()
    return await lab.plan(line) | {"report": report}


async def test_an_edit_keeps_all_else_about_the_file_and_can_be_undone(lab, mars):
    mars.sh(r"""
        printf '# \220\335\r\nPORT=1\r\nDB_PASSWORD=hunter2hunter2\r\n' >/srv/real.env
        chown www-data:adm /srv/real.env; chmod 640 /srv/real.env; cp /srv/real.env /root/before
        ln -s real.env /srv/link.env; ln /srv/real.env /srv/hard.env
    """)
    old, new = "PORT=1\nDB_PASSWORD=[masked]", "PORT=2\nDB_PASSWORD=[masked]\nTLS=on"
    steps = edit("/srv/link.env", old, new), edit("/srv/app/new.conf", "", "a\n"), shell("id -u")
    card = await propose(lab, *steps, edit("/srv/real.env", "TLS=on", "TLS=1"))
    assert "│ -PORT=1\n│ +PORT=2\n│  DB_PASSWORD=[masked]" in card
    plan = await approve(lab, card)
    assert (plan["state"], plan["steps"][2]["output"]) == ("done", "0")
    assert "hunter2" not in card + str(plan) + mars.sh("journalctl -t sudo")
    mars.sh(r"""
        printf '# \220\335\r\nPORT=2\r\nDB_PASSWORD=hunter2hunter2\r\nTLS=1\r\n' | cmp /srv/hard.env
        test -L /srv/link.env; test "$(stat -c %U:%G:%a /srv/real.env)" = www-data:adm:640
    """)

    reverse = await lab.say(f"元に戻す {plan['id']}")
    assert "【元に戻せないもの】\nshell" in reverse and mars.holds("test -e /srv/app/new.conf")
    assert (await approve(lab, reverse))["state"] == "done"
    mars.sh("cmp /root/before /srv/hard.env; test ! -e /srv/app/new.conf")
    assert "変わっている" in await lab.say(f"undo {plan['id']}")


async def test_a_failed_test_or_later_step_restores_files_and_services(lab, mars):
    before = mars.sh(f"stat -Lc %U:%a {SITE}; cat {SITE}")
    plan = await approve(lab, await propose(lab, edit(SITE, "server_name _;", "bad;"), RELOAD))
    assert [step["state"] for step in plan["steps"]] == ["failed", "skipped"]
    assert plan["state"] == "rolled_back" and 'unknown directive "bad"' in plan["report"]

    breaks = edit(SITE, "server_name _;", "return 500;")
    plan = await approve(lab, await propose(lab, breaks, shell("systemctl restart nginx; false")))
    assert plan["state"] == "rolled_back" and mars.holds(SERVED)
    assert mars.sh(f"stat -Lc %U:%a {SITE}; cat {SITE}") == before


async def test_undoing_a_repair_does_not_restart_the_service_on_the_broken_file(lab, mars):
    mars.sh(f"sed -i --follow-symlinks 's/server_name _;/sever_name _;/' {SITE}")
    restart = {"action": "service.restart", "args": {"unit": "nginx"}}
    mended = edit(SITE, "sever_name _;", "server_name _;")
    plan = await approve(lab, await propose(lab, mended, restart))
    process = mars.sh("cat /run/nginx.pid")

    card = await lab.say(f"元に戻す {plan['id']}")
    assert "テスト: nginx -t" in card
    undo = await approve(lab, card)

    assert undo["state"] == "rolled_back" and mars.sh("cat /run/nginx.pid") == process
    assert "元には戻せていない" in undo["report"] and "元に戻したよ" not in undo["report"]
    assert mars.holds("nginx -t")


async def test_a_failed_check_restores_a_unit_and_restarts_it(lab, mars, monkeypatch):
    monkeypatch.setattr("bridge.ops.plans.execution.CHECK_PAUSES", (0,))
    unit = "/etc/systemd/system/nap.service"
    mars.sh(f"printf '[Service]\\nExecStart=/bin/sleep 1001\\n' >{unit}; systemctl start nap")
    restart = {"action": "service.restart", "args": {"unit": "nap"}}
    check = {"name": "service.status", "args": {"unit": "nap"}, "contains": "sleep 1003"}
    plan = await approve(lab, await propose(lab, edit(unit, "1001", "1002"), restart, check=check))
    assert plan["state"] == "rolled_back" and "sleep 1002" in plan["check"]["output"]
    assert mars.holds("pgrep -fx '/bin/sleep 1001'")


async def test_a_file_that_changed_or_may_not_be_read_is_left_alone(lab, mars):
    mars.sh("echo one >/srv/note; ln -s /etc/shadow /srv/innocent")
    card = await propose(lab, shell("touch /srv/ran"), edit("/srv/note", "one", "two"))
    mars.sh("echo more >>/srv/note")
    assert (await approve(lab, card))["state"] == "refused"
    mars.sh("grep one /srv/note; test ! -e /srv/ran")
    for path, why in {"/srv/innocent": "never read", "/root/.bashrc": "outside"}.items():
        with pytest.raises(InputError, match=why):
            await lab.ops.planning.draft(
                {"host": "mars", "reason": "x", "steps": [edit(path, "a", "b")]}
            )


async def test_compose_and_housekeeping_actions_run(lab, mars):
    mars.sh(r"""
        tar -C /usr -c bin/busybox | docker import - busy:1
        mkdir /srv/nap; cd /srv/nap
        printf 'services:\n  nap:\n    image: busy:1\n    network_mode: none\n' >docker-compose.yml
        printf '    stop_signal: SIGKILL\n    command: busybox sleep 2001\n' >>docker-compose.yml
    """)
    up = {"action": "compose.up", "args": {"project": "nap"}}
    chores = [{"action": name} for name in ("containers.prune", "apt.repair", "apt.clean")]
    assert (await approve(lab, await propose(lab, up, *chores)))["state"] == "done"
    change = edit("/srv/nap/docker-compose.yml", "2001", "2002")
    plan = await approve(
        lab, await propose(lab, change, up, shell("pgrep -f 'sleep 200[2]'; false"))
    )
    assert plan["state"] == "rolled_back" and plan["steps"][2]["output"]
    assert mars.holds("pgrep -f 'sleep 200[1]'")


async def test_a_rollback_restores_the_live_rules_that_a_script_loaded(lab, mars):
    rules = "table inet guard { chain c { type filter hook input priority 0; tcp dport 81 drop;};}"
    before = mars.sh(f"echo '{rules}' >/etc/guard.nft; nft -f /etc/guard.nft; nft -s list ruleset")
    steps = edit("/etc/guard.nft", "81", "82"), edit("/etc/more.nft", "", "table ip more {\n}\n")
    load = shell("nft -f /etc/guard.nft; nft -f /etc/more.nft; false")
    assert (await approve(lab, await propose(lab, *steps, load)))["state"] == "rolled_back"
    assert mars.sh("nft -s list ruleset") == before


async def test_a_broken_sudoers_file_is_never_put_in_place(lab, mars):
    plan = await approve(lab, await propose(lab, edit("/etc/sudoers.d/ops", "(ALL)", "((ALL")))
    assert plan["state"] == "rolled_back" and "visudo rejected" in plan["report"]
    assert mars.holds("su ops -c 'sudo -n true'")


async def test_starts_and_stops_run_and_undo_swaps_them(lab, mars):
    mars.sh(r"""
        tar -C /usr -c bin/busybox | docker import - busy:2
        for name in up down; do
            printf '[Service]\nExecStart=/bin/sleep 999\n[Install]\nWantedBy=multi-user.target\n' |
                tee /etc/systemd/system/$name.service >/etc/systemd/system/boot-$name.service
            docker create --name $name --network none --stop-signal KILL busy:2 busybox sleep 999
        done
        systemctl start down; systemctl enable --now boot-down; docker start down
    """)

    def states(name):
        return mars.sh(f"""
            systemctl is-active {name} boot-{name} || :; systemctl is-enabled boot-{name} || :
            docker inspect -f '{{{{.State.Running}}}}' {name}
        """).split()

    on, off = ["active", "active", "enabled", "true"], ["inactive", "inactive", "disabled", "false"]
    units = {"start": "up", "stop": "down", "enable": "boot-up", "disable": "boot-down"}
    steps = [{"action": f"service.{verb}", "args": {"unit": it}} for verb, it in units.items()]
    steps += [
        {"action": f"container.{it}", "args": {"name": units[it]}} for it in ("start", "stop")
    ]
    plan = await approve(lab, await propose(lab, *steps))
    assert (plan["state"], states("up"), states("down")) == ("done", on, off)
    undone = await approve(lab, await lab.say(f"undo {plan['id']}"))
    assert (undone["state"], states("up"), states("down")) == ("done", off, on)


async def test_file_probes_show_line_endings_dangling_links_and_crowds(lab, mars):
    mars.sh(r"""
        mkdir /srv/spool; cd /srv/spool; seq -f 'job-%g.tmp' 1000 1999 | xargs touch
        printf 'a\r\nb\r\n' >run.sh; ln -s gone stale; ln -s run.sh sound
    """)
    listed = (await lab.probe("files.list", path="/srv/spool"))["text"]
    assert "(996 more like these" in listed and "run.sh" in listed and listed.count("\n") < 20
    assert "closed to this user):\nstale\nfolders" in listed
    assert "(CRLF) end 2 " in (await lab.probe("files.read", path="/srv/spool/run.sh"))["text"]
    assert "CRLF" not in (await lab.probe("files.read", path="/etc/hostname"))["text"]
