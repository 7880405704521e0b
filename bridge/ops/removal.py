"""Taking a host out of the config."""

from bridge.errors import InputError
from bridge.ops.checkup import find_host
from bridge.settings import Settings
from bridge.settings.home import editing_config
from bridge.settings.section import fold


def remove_host(settings: Settings, name: str) -> str:
    """Gives the name as it was stored. It refuses while another setting needs the host."""
    host = find_host(settings, name)
    names = {fold(each) for each in [host.name, *host.settings.aliases]}
    users = {
        **{f"probes.{key}.hosts": it.hosts for key, it in settings.probes.items()},
        **{f"actions.{key}.hosts": it.hosts for key, it in settings.actions.items()},
        **{f"checks.{key}.hosts": it.hosts for key, it in settings.checks.items()},
        "proactive.unwatched": [it.partition(":")[0] for it in settings.proactive.unwatched],
    }
    if keys := [key for key, hosts in users.items() if names.intersection(map(fold, hosts or ()))]:
        raise InputError(
            f"{host.name} is still named in {', '.join(keys)}, so it was not removed.",
            f"Take it out there first, in {settings.home / 'config.toml'}.",
        )
    with editing_config(settings.home) as config:
        if host.name not in config.get("hosts", {}):
            raise InputError(f"{host.name} is not in config.toml, so it cannot be removed.")
        del config["hosts"][host.name]
    return host.name
