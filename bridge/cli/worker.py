"""Serving this machine's lanes to a bridge elsewhere."""

import typer

app = typer.Typer()


@app.command()
def worker() -> None:
    """Serve this machine's lanes to a bridge on another machine, over NATS."""
    import asyncio
    import logging
    import signal
    from contextlib import suppress

    from bridge.errors import ConfigError
    from bridge.settings.home import load_settings
    from bridge.workers.remote import require_nats

    settings = load_settings()
    if not settings.nats.url:
        config = settings.home / "config.toml"
        raise ConfigError("No NATS server is set.", f"Set url under [nats] in {config}.")
    require_nats()
    from bridge.workers.remote.host import Host

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("bridge").setLevel(logging.INFO)
    host = Host(settings)
    models = (f"{offer.lane}/{model}" for offer, _ in host.offers for model in offer.models)
    print(f"{host.machine} serves {', '.join(models)} through {host.link.server}.", flush=True)

    with asyncio.Runner() as runner, suppress(asyncio.CancelledError):
        loop = runner.get_loop()
        serving = loop.create_task(host.serve())
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(serving.cancel))
        loop.run_until_complete(serving)
