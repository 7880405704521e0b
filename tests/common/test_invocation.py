import ast
import os
import re
import shlex
import subprocess
import sys
import sysconfig

import pytest

from bridge.common.errors import BridgeError
from bridge.common.files import PACKAGE
from bridge.common.invocation import localize
from bridge.common.phrases import Phrases, templates

# `worker` runs on another machine, and the other words are not commands.
GENERIC = re.compile(
    r"(?<![\w/\\.-])avatar-bridge (?!worker|is |backup,|wrote|demo:)[a-z]"
    r"|~/\.avatar-bridge|pip install (-e|\W?avatar-bridge)",
    re.ASCII,
)
posix = pytest.mark.skipif(sys.platform == "win32", reason="The advice is for PowerShell there.")


@posix
def test_advice_runs_this_copy_on_this_home_though_it_is_not_on_path(monkeypatch, tmp_path):
    home = tmp_path / "私の {home}"
    monkeypatch.setenv("BRIDGE_HOME", str(home))
    monkeypatch.setenv("PATH", os.defpath)
    advice = BridgeError("", "avatar-bridge token").advice
    assert BridgeError("", advice).advice == advice
    assert str(home) in Phrases("ja")("console.login.where")

    monkeypatch.delenv("BRIDGE_HOME")
    printed = subprocess.run(["sh", "-c", advice], capture_output=True, text=True, check=True)

    assert printed.stdout.strip() == (home / "token").read_text(encoding="utf-8")


@pytest.mark.parametrize("manner", ["lively", "calm"])
@pytest.mark.parametrize("language", ["ja", "en"])
def test_no_phrase_names_a_command_or_home_that_is_not_this_copys(language, manner):
    say = Phrases(language, lambda: manner)
    for key, template in templates(language, manner).items():
        literal = " ".join(text for text, *_ in say.parse(template))
        assert not GENERIC.search(literal), key
        # The console's scripts are given their words without `Phrases`.
        assert not (key.startswith("console.script.") and GENERIC.search(template)), key


def test_code_names_a_command_only_where_it_is_localized():
    """That is, in a call of `localize`, as an error's advice, or in a name that says so."""

    def generic_texts(node):
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Constant(value=str(text)) if GENERIC.search(text):
                yield text
            case ast.Expr(value=ast.Constant()) | ast.Call(func=ast.Name(id="localize")):
                return
            case ast.Assign(targets=[ast.Name(id=name)]) if name.lower().endswith("advice"):
                return
            case ast.Call(func=ast.Name(id=name), args=[message, _]) if name.endswith("Error"):
                children = [message]
        for child in children:
            yield from generic_texts(child)

    sources = {path: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    del sources[PACKAGE / "common" / "invocation.py"]
    mentioning = (source for source in sources.values() if GENERIC.search(source))
    assert not [text for source in mentioning for text in generic_texts(ast.parse(source))]


@posix
def test_an_extra_is_installed_into_this_copys_environment():
    words = shlex.split(localize("pip install avatar-bridge[notify]"))
    assert sys.executable in words and words[-1].startswith("apprise")


@posix
def test_the_plain_name_stays_where_it_works(monkeypatch):
    monkeypatch.delenv("BRIDGE_HOME")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"))
    assert localize("Run avatar-bridge restart.") == "Run avatar-bridge restart."


def test_advice_names_the_real_config_file(home):
    assert BridgeError("", "config.tomlを直す").advice == f"{home / 'config.toml'}を直す"


def test_other_text_is_left_alone():
    text = (
        'visudo -f /etc/sudoers.d/avatar-bridge and "avatar-bridge[notify]", avatar-bridge worker'
    )
    assert localize(text) == text
    typed = "avatar-bridge restart"
    assert typed in Phrases("en")("setup.server.taken", name=typed)
    assert "BRIDGE_HOME" not in Phrases("en")("setup.server.taken", name=typed)
