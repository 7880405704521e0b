import os
import shlex
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bridge.cli.main import app
from bridge.common.errors import InputError
from bridge.desktop import overlay
from bridge.settings.clients import AvatarSettings
from bridge.settings.home import load_settings


def make_kit(folder):
    for name in ("src/pages/index.tsx", "src/features/stores/settings.ts", "package.json"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name, encoding="utf-8")
    return folder


@pytest.fixture
def kit(tmp_path):
    return make_kit(tmp_path / "私の aituber-kit")


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def avatar(*words):
    return CliRunner().invoke(app, ["avatar", *map(str, words)], catch_exceptions=False).output


def test_link_only_adds_and_unlink_leaves_the_folder_as_it_was(kit):
    before = tree(kit)
    avatar("link", kit, "--command", r'"C:\Program Files\nodejs\npm.cmd" start')

    settings = load_settings()
    assert before.items() < tree(kit).items()
    assert (kit / "src/pages/bridge.tsx").is_file()
    assert settings.token.get_secret_value() not in str(tree(kit))
    assert settings.avatar.folder == kit
    assert settings.avatar.command == [r"C:\Program Files\nodejs\npm.cmd", "start"]

    assert "外したよ" in avatar("unlink")
    assert (tree(kit), load_settings().avatar.folder) == (before, None)
    assert "フォルダはない" in avatar("unlink")


def test_linking_again_refreshes_an_older_overlay_and_keeps_the_command(kit):
    avatar("link", kit, "--command", "pnpm dev")
    fresh, page = tree(kit), kit / overlay.PAGE
    (kit / overlay.MODULES / "retired.ts").write_bytes(page.read_bytes())
    page.write_bytes(page.read_bytes() + b"// older")
    assert not overlay.overlay_is_current(kit)

    avatar("link", kit)
    assert (tree(kit), overlay.overlay_is_current(kit)) == (fresh, True)
    assert load_settings().avatar.command == ["pnpm", "dev"]


def test_linking_another_folder_clears_the_first(kit, tmp_path):
    before = tree(kit)
    avatar("link", kit)
    avatar("link", make_kit(tmp_path / "newer"))
    assert tree(kit) == before


def test_a_wrong_folder_or_a_page_of_the_owners_is_left_alone(kit, tmp_path):
    with pytest.raises(InputError, match="not an AITuberKit folder"):
        avatar("link", tmp_path)
    (kit / overlay.PAGE).write_text("mine", encoding="utf-8")
    before = tree(kit)
    with pytest.raises(InputError, match="not ours"):
        avatar("link", kit)
    assert (tree(kit), load_settings().avatar.folder) == (before, None)


def test_left_over_variables_are_named_without_their_values(kit):
    harmless = 'CUSTOM_API_URL=""\nCUSTOM_API_BODY= # none\n#CUSTOM_API_URL=x\n'
    (kit / ".env").write_text(harmless + "NEXT_PUBLIC_CUSTOM_API_URL=x\n", encoding="utf-8")
    (kit / ".env.local").write_bytes(b"\xef\xbb\xbfexport CUSTOM_API_HEADERS = 'secret'\r\n")
    assert overlay.conflicting_variables(kit) == [f"CUSTOM_API_HEADERS ({kit / '.env.local'})"]
    output = avatar("link", kit)
    assert ("CUSTOM_API_HEADERS" in output, "secret" in output) == (True, False)


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("npm run dev", "npm run dev --"),
        ("npm　run　dev", "npm run dev --"),
        ("NPM.cmd start -- --turbo", "NPM.cmd start -- --turbo"),
        ("pnpm dev", "pnpm dev"),
    ],
)
def test_the_start_command_is_bound_to_loopback(line, start):
    settings = AvatarSettings(command=overlay.split_command(line), port=3001)
    assert " ".join(overlay.start_command(settings)) == f"{start} -H 127.0.0.1 -p 3001"


@pytest.mark.parametrize("line", ['npm "run', "npm run build && npm start"])
def test_a_command_that_would_not_be_run_as_meant_is_refused(line):
    with pytest.raises(InputError, match="command"):
        overlay.split_command(line)


@given(st.lists(st.text("aあ \\\"'#-", min_size=1)))
def test_quoted_words_come_back_as_they_were(words):
    assert overlay.split_command(shlex.join(words)) == words


@pytest.mark.skipif(os.name != "posix", reason="the command is for PowerShell there")
def test_the_window_is_told_a_command_that_reaches_this_home_from_any_shell(home):
    settings = load_settings()
    [program] = parse_qs(urlsplit(overlay.window_url(settings, 0)).fragment)["program"]
    bare = {"PATH": os.defpath, "HOME": str(home.parent)}
    done = subprocess.run(f"{program} token", shell=True, env=bare, capture_output=True, text=True)
    assert done.stdout.strip() == settings.token.get_secret_value()
