"""The owner's MCP servers."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bridge.common.errors import InputError, NotFoundError
from bridge.common.phrases import command_text, phrased, tell
from bridge.common.text import fold

if TYPE_CHECKING:
    from bridge.chat.tools.schema import Tool

app = typer.Typer()
tools = typer.Typer(help="Add, list and remove your MCP servers.", no_args_is_help=True)
app.add_typer(tools, name="tools")


@tools.command()
def add(
    name: Annotated[str, typer.Argument(help="What you will call it.")],
    server: Annotated[
        list[str] | None,
        typer.Argument(help="Its URL, or its command after `--`. Leave out to choose again."),
    ] = None,
    token: Annotated[bool, typer.Option("--token", help="Ask for a bearer token.")] = False,
    env: Annotated[
        list[str] | None, typer.Option(help="Ask for this variable's value. Repeatable.")
    ] = None,
    look: Annotated[list[str] | None, typer.Option(help="Allow a tool that only reads.")] = None,
    act: Annotated[list[str] | None, typer.Option(help="Allow a tool that acts.")] = None,
) -> None:
    """Connect to an MCP server, list its tools, and ask which to allow."""
    import asyncio
    import logging

    import tomlkit
    from pydantic import ValidationError

    from bridge.chat.tools.server import find_tool
    from bridge.common.bad_input import describe_invalid
    from bridge.install.doctor.tools import list_tools
    from bridge.settings.home import editing_config, load_settings
    from bridge.settings.tools import ToolKeys

    logging.disable(logging.WARNING)  # A failure is printed, with its fix.
    settings = load_settings()
    name = next((known for known in settings.tools if fold(known) == fold(name)), name)
    before = settings.tools.get(name)
    keys: dict[str, Any] = {}
    if server:
        is_url = len(server) == 1 and "://" in server[0]
        keys = {"url": server[0]} if is_url else {"command": server}
    if token:
        keys["token"] = _ask_secret(command_text("tools.token"))
    if any("=" in variable for variable in env or ()):
        raise phrased(InputError, "tools.env_value")
    # Another address or program is not given the secrets of the one that it replaces.
    kept = before.model_dump() if before and not server else {}
    if env:
        keys["env"] = {key: it.get_secret_value() for key, it in kept.get("env", {}).items()}
        keys["env"] |= {variable: _ask_secret(variable) for variable in env}
    try:
        candidate = ToolKeys.model_validate({"tools": {name: kept | keys}}).tools[name]
    except ValidationError as error:
        raise describe_invalid(error) from error
    offered = asyncio.run(list_tools(name, candidate, settings.language))
    if look or act:
        keys |= {"look": look or [], "act": act or []}
        if missing := [each for each in keys["look"] + keys["act"] if not find_tool(offered, each)]:
            names = ", ".join(tool.name for tool in offered)
            raise phrased(NotFoundError, "tools.no_tool", name=name, tool=missing[0], tools=names)
    else:
        earlier = {
            tool.name: kind
            for kind in ("look", "act")
            for each in getattr(candidate, kind)
            if (tool := find_tool(offered, each))
        }
        keys |= _choose(offered, earlier)
    with editing_config(settings.home) as config:
        tables = config.setdefault("tools", tomlkit.table(is_super_table=True))
        tables[name] = tables.get(name, {})
        for key in ("url", "token", "command", "env") if server else ():
            tables[name].pop(key, None)
        tables[name].update(keys)
    tell("tools.saved", name=name, look=len(keys["look"]), act=len(keys["act"]))


@tools.command("list")
def list_servers() -> None:
    """List the servers, and the tools that are allowed."""
    from bridge.settings.home import load_settings

    if not (servers := load_settings().tools):
        typer.echo(command_text("tools.none"), err=True)
    for name, each in servers.items():
        print(f"{name}\n  look: {', '.join(each.look)}\n  act:  {', '.join(each.act)}")


@tools.command()
def remove(name: str) -> None:
    """Take a server out of the config."""
    from bridge.settings.home import editing_config, home_folder

    with editing_config(home_folder()) as config:
        found = [known for known in config.get("tools", {}) if fold(known) == fold(name)]
        if not found:
            raise phrased(NotFoundError, "tools.no_server", name=name)
        del config["tools"][found[0]]
    tell("tools.removed", name=found[0])


def _ask_secret(label: str) -> str:
    return str(typer.prompt(label, hide_input=sys.stdin.isatty())).strip()


def _choose(offered: "list[Tool]", earlier: dict[str, str]) -> dict[str, list[str]]:
    """A server's claim that a tool only reads is shown, but allows nothing by itself."""
    from bridge.chat.tools.schema import MAX_DESCRIPTION_CHARS, inert_line

    tell("tools.terms", count=len(offered))
    chosen: dict[str, list[str]] = {"look": [], "act": [], "no": []}
    for tool in offered:
        claim = " " + command_text("tools.read_only") if tool.read_only else ""
        print(f"\n{tool.name}{claim}\n  {inert_line(tool.description, MAX_DESCRIPTION_CHARS)}")
        kinds: list[str] = []
        while len(kinds) != 1:
            answer = fold(typer.prompt("  look / act / no", default=earlier.get(tool.name, "no")))
            kinds = [kind for kind in chosen if kind.startswith(answer)]
        chosen[kinds[0]].append(tool.name)
    return {"look": chosen["look"], "act": chosen["act"]}
