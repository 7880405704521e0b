"""Setting up, checking and upgrading."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bridge.common.phrases import Phrases, command_text, tell

app = typer.Typer()
service = typer.Typer(help="Run the bridge or a worker under systemd.", no_args_is_help=True)
app.add_typer(service, name="service")

Kind = Annotated[Literal["bridge", "worker"], typer.Argument()]


@app.command()
def setup(
    aituberkit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your AITuberKit folder, to link.")
    ] = None,
    server: Annotated[
        bool, typer.Option("--server", help="Leave out the voice engine, overlay and shortcuts.")
    ] = False,
    ask: Annotated[
        bool | None, typer.Option(help="Ask the questions. By default once, in a terminal.")
    ] = None,
    engine_release: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="URL SHA256", help="Another archive of the voice engine."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    uninstall: Annotated[
        bool, typer.Option("--uninstall", help="Remove what was set up. Your data stays.")
    ] = False,
) -> None:
    """Set up whatever is not set up yet."""
    from bridge.install import steps
    from bridge.settings.home import home_folder

    logging.disable(logging.WARNING)  # Each failure is printed, with its fix.
    home = home_folder()
    choices = steps.Choices(aituberkit, server, ask, engine_release)
    plan = steps.uninstall_steps(home) if uninstall else steps.setup_steps(home, choices)
    if not steps.run_steps(plan, dry_run=dry_run):
        sys.exit(command_text("setup.unfinished"))
    if not dry_run:
        tell("setup.uninstalled" if uninstall else "setup.finished", home=home)


@app.command()
def doctor(
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a finding.")] = False,
) -> None:
    """Check every part, and say how to mend what is wrong."""
    import asyncio
    import json
    from dataclasses import asdict

    from bridge.install.doctor.run import run_checks
    from bridge.settings.home import load_settings

    settings = load_settings()

    async def report() -> list[str]:
        levels: list[str] = []
        async for finding in run_checks(settings):
            print(json.dumps(asdict(finding)) if as_json else finding, flush=True)
            levels.append(finding.level)
        return levels

    logging.disable(logging.WARNING)  # Each failure is printed, with its fix.
    levels = asyncio.run(report())
    if not as_json:
        counts = {"failures": levels.count("FAIL"), "warnings": levels.count("warn")}
        print("\n" + Phrases(settings.language)("doctor.summary", **counts))
    raise typer.Exit(int("FAIL" in levels))


@app.command(context_settings={"ignore_unknown_options": True})
def login(
    options: Annotated[list[str] | None, typer.Argument(help="For `claude auth login`.")] = None,
) -> None:
    """Log in to Claude, with the bundled Claude Code's own login."""
    from bridge.install.doctor.lanes import log_in

    raise typer.Exit(log_in(*options or []))


@app.command()
def upgrade(
    source: Annotated[
        str | None, typer.Argument(help="A checkout or git URL. By default the one it came from.")
    ] = None,
) -> None:
    """Back up, install the newest code, refresh the overlay and restart."""
    from bridge.install.upgrade import upgrade

    upgrade(source)


@service.command()
def install(
    kind: Kind = "bridge",
    allow_sudo: Annotated[
        bool, typer.Option("--allow-sudo", help="No sandbox, so that sudo works on this machine.")
    ] = False,
) -> None:
    """Install, enable and start the unit for this user."""
    from bridge.install.autostart import install_unit
    from bridge.settings.home import load_settings

    tell("service.installed", path=install_unit(kind, load_settings().home, sandbox=not allow_sudo))
    if kind == "bridge" and not allow_sudo:
        tell("service.sandbox")
    tell("service.linger")


@service.command()
def remove(kind: Kind = "bridge") -> None:
    """Stop the unit and remove it."""
    from bridge.install.autostart import remove_unit
    from bridge.settings.home import home_folder

    tell("service.removed" if remove_unit(kind, home_folder()) else "service.absent")


@app.command(hidden=True)
def launch(home: Path) -> None:
    from bridge.install import autostart

    autostart.launch(home)


@app.command(hidden=True)
def upgrade_step(name: Literal["back-up", "pause", "resume"]) -> None:
    from bridge.install.upgrade_steps import back_up, pause, resume
    from bridge.settings.home import load_settings

    # Released versions call this command by these names, so they must not change.
    {"back-up": back_up, "pause": pause, "resume": resume}[name](load_settings())
