"""Running the bridge or a worker, stopping it, and getting into it."""

from typing import Annotated, Literal

import typer

from bridge.common.phrases import phrased, tell

app = typer.Typer()


@app.command()
def serve() -> None:
    """Run the bridge, and print the link that opens it."""
    from bridge import server
    from bridge.settings.home import load_settings

    server.serve(load_settings())


@app.command()
def stop() -> None:
    """Stop the bridge, the window and whatever was started for them."""
    from bridge.desktop import lifecycle
    from bridge.settings.home import home_folder

    stopped = lifecycle.stop(home_folder())
    tell("stop.done" if stopped else "stop.nothing", parts=", ".join(stopped))


@app.command()
def restart(
    every_part: Annotated[
        bool, typer.Option("--all", help="Also AITuberKit and the voice engine, in any case.")
    ] = False,
) -> None:
    """Start the bridge afresh in the background, and any part that changed or does not answer."""
    from bridge.desktop import lifecycle
    from bridge.settings.home import load_settings

    settings = load_settings()  # First, so that a bad setting leaves the old bridge running.
    running = lifecycle.restart(settings, every_part=every_part)
    tell("restart.started" if running == "nothing" else "restart.done")


@app.command()
def console(
    browser: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Print a fresh link that signs a browser in to the console."""
    import html

    from bridge.client import console_link
    from bridge.common.errors import UnavailableError
    from bridge.desktop.window import show_page
    from bridge.settings.address import find_bridge, is_listening
    from bridge.settings.home import load_settings

    settings = load_settings()
    url = settings.avatar.bridge_url or find_bridge(settings)
    if not is_listening(url):
        raise phrased(UnavailableError, "bridge.stopped", url=url)
    link = console_link(settings, url)
    # Through a private file, since other users can read a browser's command line.
    redirect = f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">'
    if not (browser and show_page(settings.home / "console.html", redirect)):
        print(link)


@app.command()
def token(
    scope: Annotated[Literal["owner", "mcp", "alerts"], typer.Argument()] = "owner",
) -> None:
    """Print the owner's token, or the one for /mcp or /api/alerts."""
    from bridge.common.keys import Keys
    from bridge.settings.home import load_settings

    keys = Keys(load_settings().token.get_secret_value())
    print(keys.owner if scope == "owner" else keys.scoped(scope))


@app.command(hidden=True)
def supervise() -> None:
    from bridge.desktop import supervisor
    from bridge.settings.home import home_folder

    supervisor.supervise(home_folder())


@app.command()
def worker() -> None:
    """Serve this machine's lanes to a bridge on another machine, over NATS."""
    import asyncio
    import logging
    import signal
    from contextlib import suppress

    from bridge.common.errors import ConfigError
    from bridge.coordinator.workers.remote.extra import require_nats
    from bridge.settings.home import load_settings

    settings = load_settings()
    if not settings.nats.url:
        raise phrased(ConfigError, "worker.no_server")
    require_nats()
    from bridge.coordinator.workers.remote.server import WorkerServer

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("bridge").setLevel(logging.INFO)
    host = WorkerServer(settings)
    models = (f"{offer.lane}/{model}" for offer, _ in host.offers for model in offer.models)
    tell("worker", machine=host.machine, models=", ".join(models), server=host.connection.server)

    with asyncio.Runner() as runner, suppress(asyncio.CancelledError):
        loop = runner.get_loop()
        serving = loop.create_task(host.serve())
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(serving.cancel))
        loop.run_until_complete(serving)
