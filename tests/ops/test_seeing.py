"""Probes and access levels on a real Debian server."""

import asyncio
import re

from tests.ops.conftest import Lab
from tests.ops.test_commands import cli

FAULTS = r"""
unit() { systemd-run --quiet --unit "$@"; }
mkdir /srv/cache /srv/mail
mount -t tmpfs -o size=8m tmpfs /srv/cache && head -c 7800000 /dev/zero >/srv/cache/thumbs.db
mount -t tmpfs -o size=8m,nr_inodes=20 tmpfs /srv/mail && touch /srv/mail/{1..19}
unit thumbnailer sh -c 'exec 3>>/srv/cache/thumbs.db; rm /srv/cache/thumbs.db; exec sleep 999'
unit wiki busybox httpd -f -p 8009
nft 'add table inet guard; add chain inet guard in { type filter hook input priority 0; }'
nft add rule inet guard in tcp dport 81 drop
echo '5 4 * * * /opt/nightly' | crontab -u www-data -
echo 'nas:/photos /mnt/photos nfs defaults 0 0' >>/etc/fstab

mkdir -p /tmp/image/bin /home/stack && cp /bin/busybox /tmp/image/bin/sh
tar -C /tmp/image -c . | docker import - tiny
touch /home/stack/compose.yml && echo 'TZ=Asia/Tokyo' >/home/stack/.env && chmod 700 /home/stack
docker run --name photos --network none -e LIBRARY=/pictures -l com.docker.compose.project=stack \
  -l com.docker.compose.project.working_dir=/home/stack tiny sh -c 'echo no library; exit 3' || :

mkdir -m 700 /srv/app && cd /srv/app
printf 'db:\n  password: >-\n    hunter2\n  host: hunter.lan\n' >app.yml
ln -s /etc/shadow users; cp /etc/shadow copy; cp /etc/ssh/ssh_host_ed25519_key notes
ln -s /root/.bashrc outside

# As 0.1.0 left it, and with Docker for root alone.
echo 'ops ALL=(root) NOPASSWD: /usr/bin/systemctl reboot' >/etc/sudoers.d/ops
gpasswd -d ops docker
"""
NEED_ROOT = [
    ("ports", {}, r":8009 busybox \(pid \d+, wiki.service\)"),
    ("disk.deleted", {}, r"7M /srv/cache/thumbs.db held by sleep .*thumbnailer.service"),
    ("firewall", {}, "in: tcp dport 81 drop"),
    ("cron", {}, r"www-data:\n  5 4 \* \* \* /opt/nightly"),
    ("overview", {}, r"photos\tExited \(3\)"),
    ("compose", {}, "stack: folder /home/stack"),
    ("container.logs", {"name": "photos"}, "no library"),
    ("container.inspect", {"name": "photos"}, r"(?s)ExitCode 3.*variables: LIBRARY(?!=)"),
]


async def test_each_level_of_rights_shows_more_and_never_a_key(lab_host, start_bridge, model):
    async def as_root(script):
        return await asyncio.to_thread(lab_host.sh, script)

    async def text(probe, /, **args):
        return (await lab.probe(probe, **args))["text"]

    await as_root(FAULTS)
    lab = await Lab(start_bridge, model, lab_host).start(ops={"probe_seconds": 60})

    disk = (await lab.probe("disk"))["parts"]
    assert disk["/srv/cache"] > 90 and disk["/srv/mail (inodes)"] == 100
    assert "missing: /mnt/photos" in await text("mounts")
    assert (await lab.probe("http", port=80))["value"] == 200
    assert (await lab.probe("http", port=82))["exit_status"] == 1
    assert "host access mars repair" in (await lab.probe("files.read", path="/etc/hosts"))["error"]

    # The lines that the refused probes print are all that they need.
    refused = await asyncio.gather(*(text(name, **args) for name, args, _ in NEED_ROOT))
    rules = {rule for it in refused for rule in re.findall(r"^ops ALL=.*", it, re.MULTILINE)}
    assert not any(re.search(it[2], seen) for it, seen in zip(NEED_ROOT, refused, strict=True))
    assert rules < set((await asyncio.to_thread(cli, "sudoers", "mars")).output.splitlines())
    await as_root(
        "cat >/etc/sudoers.d/ops <<'END'\n"
        + "\n".join(rules)
        + "\nEND\nvisudo -cf /etc/sudoers.d/ops"
    )
    granted = await asyncio.gather(*(text(name, **args) for name, args, _ in NEED_ROOT))
    for (name, _, evidence), seen in zip(NEED_ROOT, granted, strict=True):
        assert re.search(evidence, seen) and "NOPASSWD" not in seen, (name, seen)
    for wider in ("sh -c :", "grep -rsI . /etc/shadow", "docker run tiny", "nft flush ruleset"):
        assert not lab_host.holds(f"su ops -c 'sudo -n -l {wider}'"), wider

    raised = await asyncio.to_thread(cli, "host", "access", "mars", "ｒｅｐａｉｒ")
    assert "モデルの提供元" in raised.output and "FIX sudo" in raised.output
    rule = (await text("files.read", path="/srv/app/app.yml")).splitlines()[-1]
    await as_root(f"echo '{rule}' >/etc/sudoers.d/ops")
    assert "3:     [masked]" in await text("files.tail", path="/srv/app/app.yml", lines=2)
    assert await text("files.read", path="/home/stack/.env") == "1: TZ=Asia/Tokyo"
    for name in ("users", "copy", "notes"):
        assert "never read" in await text("files.read", path=f"/srv/app/{name}"), name
    assert "not a file or folder under" in await text("files.read", path="/srv/app/outside")
    found = await text("files.search", path="/srv", text="HUNTER")
    assert found == "/srv/app/app.yml\n4:   host: hunter.lan"
    for secret in ("hunter2", "root:", "OPENSSH"):
        assert await text("files.search", path="/srv", text=secret) == "No line matches."
    await lab.bridge.stop()
