import re

import pytest

from tests.support.bridge import eventually
from tests.support.desktop import posix_only
from tests.support.mock_api import SearchResults, Status
from tests.support.proposal import approval_line, proposed, touching

JAPANESE = re.compile("[ぁ-んァ-ヶ一-龠、。]+")


@pytest.fixture
async def bridge(start_bridge, home, tmp_path):
    home.mkdir()
    (home / "characters.json").write_text('[{"id": "ada", "name": "Ada"}]', encoding="utf-8")
    config = {"language": "en", "lanes": ["local", "gemini"], "retro": {"password": "open sesame"}}
    return await start_bridge(**config, **touching(tmp_path / "made"))


async def test_no_japanese_is_said_or_prompted_in_a_whole_conversation(bridge, model, clock):
    model.otherwise = "[neutral]Fine."
    heard = [await bridge.say("Remember: I like tea")]
    assert "I like tea" in (await bridge.http.get("/api/memories")).text
    model.script("<search>weather</search>", SearchResults("Sunny."), "[happy]Sunny.")
    heard.append(await bridge.say("Weather?"))
    assert "Let me look that up." in heard[-1]
    model.script('[happy]Sure.<remind in="5m">Tea</remind>')
    heard.append(await bridge.say("Remind me"))
    assert 'type "confirm"' in heard[-1]
    heard += [await bridge.say(command) for command in ("Confirm", "reminders")]
    assert "Tea" in heard[-1]
    async with bridge.window() as window:
        clock.advance(300)
        heard.append(await window.report())
    heard.append(await proposed(bridge, model))
    heard += [await bridge.say(command) for command in ("pending", "approve", "status")]
    heard.append(await bridge.say(approval_line(heard[-3]).replace("approve", "reject")))
    assert "I won't run touch" in heard[-1]
    heard += [await bridge.say("Hi", live=True), (await bridge.http.get("/retro")).text]
    model.otherwise = Status(500)
    heard.append(await bridge.say("Hello?"))
    assert JAPANESE.findall("".join(heard)) == []
    assert JAPANESE.findall("".join(request.raw for request in model.requests)) == []


@pytest.mark.parametrize("word", ["approve", "承認"])
@posix_only
async def test_a_plan_is_approved_in_either_language(bridge, model, tmp_path, word):
    line = approval_line(await proposed(bridge, model))
    assert re.fullmatch(r"approve plan_\w+", line)
    assert "I'm starting on local" in await bridge.say(line.replace("approve", word))
    await eventually((tmp_path / "made").exists)
