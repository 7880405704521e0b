"""The avatar window, and the characters' voices and models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bridge.common.files import expand_home
from bridge.common.phrases import phrased, tell

app = typer.Typer()
avatar = typer.Typer(help="The avatar window, its voices and its models.", no_args_is_help=True)
voice = typer.Typer(help="List, install and choose voices.", no_args_is_help=True)
app.add_typer(avatar, name="avatar")
avatar.add_typer(voice, name="voice")

EngineOption = Annotated[Literal["aivis_speech", "voicevox"], typer.Option(help="Which engine.")]


@avatar.command()
def link(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    command: Annotated[
        str, typer.Option(help='What starts AITuberKit there. At first "npm run dev".')
    ] = "",
) -> None:
    """Add the overlay to your AITuberKit folder. No file of AITuberKit's is changed."""
    from bridge.desktop import overlay
    from bridge.settings.home import load_settings

    folder = overlay.link(load_settings(), folder, overlay.split_command(command))
    tell("avatar.linked", folder=folder)
    for variable in overlay.conflicting_variables(folder):
        tell("avatar.variable", variable=variable)
    if (folder / ".next" / "BUILD_ID").exists():
        tell("avatar.rebuild")
    tell("avatar.next")


@avatar.command()
def unlink() -> None:
    """Remove the overlay from the linked folder."""
    from bridge.desktop import overlay
    from bridge.settings.home import load_settings

    folder = overlay.unlink(load_settings())
    tell("avatar.unlinked" if folder else "avatar.not_linked", folder=folder)


@avatar.command("open")
def open_window() -> None:
    """Start whatever is not running, and open the avatar window."""
    from bridge.desktop.lifecycle import open_avatar
    from bridge.settings.home import load_settings

    open_avatar(load_settings())


@avatar.command()
def vrm(character: str, file: Path) -> None:
    """Give a character a VRM file. The file stays where it is."""
    from bridge.common.errors import InputError
    from bridge.desktop.character_files import change_character, is_vrm, read_character
    from bridge.settings.home import load_settings

    home, file = load_settings().home, expand_home(file).resolve()
    who = read_character(home, character)
    if not is_vrm(file):
        raise phrased(InputError, "file.not_vrm", path=file)
    change_character(home, who, vrm=str(file))
    tell("avatar.vrm", name=who.name, path=file)


@voice.command("list")
def list_voices(engine: EngineOption = "aivis_speech") -> None:
    """Show the id and name of each voice in the running engine."""
    from bridge.desktop.engine import ask_engine
    from bridge.settings.home import load_settings

    for style in ask_engine(load_settings(), engine, lambda it: it.styles()):
        print(f"{style.id:>10}  {style}")


@voice.command()
def install(source: Annotated[str, typer.Argument(metavar="FILE_OR_LINK")]) -> None:
    """Install an .aivmx file or an AivisHub link into the running AivisSpeech engine."""
    from bridge.desktop.engine import ask_engine
    from bridge.settings.home import load_settings

    tell("avatar.installing")
    added = ask_engine(load_settings(), "aivis_speech", lambda it: it.install(source))
    for style in added:
        print(f"{style.id:>10}  {style}")
    tell("avatar.installed" if added else "avatar.updated")


@voice.command()
def use(
    character: str,
    name: Annotated[str, typer.Argument(metavar="VOICE", help="An id, a name, or name/style.")],
    engine: EngineOption = "aivis_speech",
) -> None:
    """Give a character one of the running engine's voices."""
    from bridge.desktop.character_files import change_character, read_character
    from bridge.desktop.engine import ask_engine
    from bridge.settings.home import load_settings

    settings = load_settings()
    who = read_character(settings.home, character)
    style = ask_engine(settings, engine, lambda it: it.resolve(name))
    change_character(settings.home, who, voice={"engine": engine, "speaker": str(style.id)})
    tell("avatar.voice", name=who.name, style=style)
