import asyncio
import sys

import pytest
from typer.testing import CliRunner

from bridge.cli.main import app
from bridge.common.errors import ConfigError
from bridge.install.doctor.tools import check_tools
from bridge.settings.home import editing_config, load_settings
from tests.support.tool_server import TOKEN


async def run(*arguments, typed=""):
    return await asyncio.to_thread(CliRunner().invoke, app, ["tools", *arguments], input=typed)


async def test_add_asks_about_each_tool_and_keeps_earlier_answers(house, home):
    refused = await run("add", "home", house.url)
    assert "トークンを断られた" in str(refused.exception)
    assert load_settings(home).tools == {}
    await run("add", "home", house.url, "--token", typed=f"{TOKEN}\nlook\n?\nＬ\nact\n" + "\n" * 4)
    assert (await run("add", "HOME", typed="\nno\n" + "\n" * 5)).exit_code == 0
    saved = load_settings(home).tools["home"]
    assert (saved.look, saved.act) == (["state"], ["intent__turn_off"])
    assert saved.token.get_secret_value() == TOKEN
    assert "no tool named nope" in str((await run("add", "home", "--act", "nope")).exception)
    assert "look: state" in (await run("list")).output
    await run("remove", "home")
    assert load_settings(home).tools == {}
    assert house.calls == []


async def test_doctor_names_what_is_wrong_and_shows_no_secret(house, home):
    crash = "import os, sys; sys.exit('cannot log in with ' + os.environ['KEY'])"
    with editing_config(home) as config:
        config["language"] = "en"
        config["tools"] = house.settings() | {
            "typo": house.settings(look=["stat"])["home"],
            "crash": {"command": [sys.executable, "-c", crash], "env": {"KEY": "open-sesame"}},
        }
    good, typo, crashed = [str(each) async for each in check_tools(load_settings(home))]
    assert good == "ok    tools home: 3 to look and 2 to act, of 7 tools"
    assert typo.startswith("FAIL  tools typo: It has no tool named stat.")
    assert "cannot log in with" in crashed
    assert "open-sesame" not in crashed


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "either command or url"),
        ({"command": ["x"], "look": ["a"], "act": ["A"]}, "both look and act"),
        ({"command": ["x"], "act": ["*"]}, "exact name"),
        ({"url": "http://me:secret@127.0.0.1/"}, "use token"),
    ],
)
def test_bad_settings_name_their_cause(home, keys, cause):
    with pytest.raises(ConfigError, match=cause), editing_config(home) as config:
        config["tools"] = {"home": keys}
