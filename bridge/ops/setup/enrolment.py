"""Adding a host, once its key is confirmed and its login works, and removing one."""

from collections.abc import Callable
from typing import Any

import tomlkit
from pydantic import ValidationError

from bridge.common.bad_input import describe_invalid
from bridge.common.errors import InputError
from bridge.common.phrases import phrased
from bridge.common.text import fold, half_width
from bridge.ops.hosts.registry import Host
from bridge.ops.hosts.ssh import UnknownKeyError
from bridge.ops.setup.checkup import find_host, open_checker
from bridge.settings import Settings
from bridge.settings.home import editing_config
from bridge.settings.servers import Access, ServerKeys


async def add_host(
    settings: Settings,
    name: str,
    keys: dict[str, Any],
    confirm_key: Callable[[str, str], bool],
) -> str:
    """Returns the stored name. `confirm_key` gets each unknown machine and its fingerprint."""
    name = next((known for known in settings.hosts if fold(known) == fold(name)), half_width(name))
    hosts = {known: host.model_dump() for known, host in settings.hosts.items()}
    hosts[name] = hosts.get(name, {}) | keys
    try:
        host = Host(name, ServerKeys.model_validate({"hosts": hosts}).hosts[name], {}, {})
    except ValidationError as error:
        key = {"[key]": "host_name", "ssh": "host_address"}.get(str(error.errors()[0]["loc"][-1]))
        raise phrased(InputError, key or "host_invalid", cause=describe_invalid(error)) from error
    async with open_checker(settings, host) as checker:
        trusted: set[tuple[str, str]] = set()
        while True:  # A jump host's key may be unknown as well.
            try:
                _, root = await checker.login()
                break
            except UnknownKeyError as unknown:
                if (unknown.machine, unknown.fingerprint) in trusted:
                    raise  # It is listed as revoked, so adding it again would not help.
                if not confirm_key(unknown.machine, unknown.fingerprint):
                    raise phrased(InputError, "key_unconfirmed") from None
                unknown.trust()
                trusted.add((unknown.machine, unknown.fingerprint))
    with editing_config(settings.home) as config:
        tables = config.setdefault("hosts", tomlkit.table(is_super_table=True))
        tables[name] = tables.get(name, {})
        tables[name].update(keys | {"ssh": host.settings.ssh})
        if host.settings.sudo == root:
            tables[name]["sudo"] = not root
    return name


def set_access(settings: Settings, name: str, access: Access) -> str:
    """Returns the stored name."""
    host = find_host(settings, name)
    with editing_config(settings.home) as config:
        tables = config.setdefault("hosts", tomlkit.table(is_super_table=True))
        tables[host.name] = tables.get(host.name, {})
        tables[host.name]["access"] = access
    return host.name


def remove_host(settings: Settings, name: str) -> str:
    """Returns the stored name. Refuses while another setting needs the host."""
    host = find_host(settings, name)
    names = {fold(each) for each in [host.name, *host.settings.aliases]}
    users = {
        **{f"probes.{key}.hosts": it.hosts for key, it in settings.probes.items()},
        **{f"actions.{key}.hosts": it.hosts for key, it in settings.actions.items()},
        **{f"checks.{key}.hosts": it.hosts for key, it in settings.checks.items()},
        "proactive.unwatched": [it.partition(":")[0] for it in settings.proactive.unwatched],
    }
    if keys := [key for key, hosts in users.items() if names.intersection(map(fold, hosts or ()))]:
        raise phrased(InputError, "host.in_use", name=host.name, keys=", ".join(keys))
    with editing_config(settings.home) as config:
        if host.name not in config.get("hosts", {}):
            raise phrased(InputError, "host.not_in_config", name=host.name)
        del config["hosts"][host.name]
    return host.name
