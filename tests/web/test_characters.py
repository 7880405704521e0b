import json
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from bridge.desktop.overlay import TICKET_SECONDS, window_url
from tests.support.bridge import eventually
from tests.support.voice_engine import LUX, LUX_LINK, LUX_UUID, MAO, VoiceEngine, aivmx


@pytest.fixture
def engine():
    with VoiceEngine() as engine:
        yield engine


@pytest.fixture
def start(start_bridge, engine, home):
    """A bridge on the stand-in engine, whose Haruto has the given keys."""

    async def start(**haruto):
        cast = [
            {"id": "haruno", "name": "Haruno", "voice": {"speaker": 888753760}},
            {"id": "haruto", "name": "Haruto", "voice": {"speaker": "Lux"}} | haruto,
        ]
        home.mkdir(exist_ok=True)
        (home / "characters.json").write_text(json.dumps(cast), encoding="utf-8")
        return await start_bridge(avatar={"aivis_speech_url": engine.url, "voicevox_url": ""})

    return start


async def haruto(bridge):
    return (await bridge.http.get("/api/characters")).json()[1]


async def haruto_once(bridge, condition):
    async def described():
        return condition(it := await haruto(bridge)) and it

    return await eventually(described)


async def test_a_character_is_activated_listed_and_heard_in_its_own_voice(start, engine):
    engine.speakers |= LUX
    bridge = await start()
    async with bridge.window() as window:
        await bridge.http.post("/api/characters/haruto/activate")
        assert (await window.next("character"))["id"] == "haruto"
    described = await haruto_once(bridge, lambda it: it["voice"]["status"] == "ready")
    assert (described["active"], described["voice"]["speaker"]) == (True, "1234567008")

    sound = await bridge.http.post("/api/speech", json={"text": "[happy]やあ。\n```\nカード\n```"})
    await bridge.http.post("/api/speech", json={"text": "a&speaker=1 #", "character": "haruno"})

    assert (sound.headers["content-type"], sound.content[:4]) == ("audio/wav", b"RIFF")
    assert engine.spoken == [(1234567008, "やあ。"), (888753760, "a&speaker=1 #")]


@pytest.mark.parametrize(
    ("more", "substitute"), [({}, 888753762), ({"コハク": {"ノーマル": 5}}, 5)]
)
async def test_a_missing_voice_is_explained_and_has_a_substitute_unlike_the_others(
    start, engine, more, substitute
):
    engine.speakers |= more
    bridge = await start()
    await bridge.http.post("/api/speech", json={"text": "やあ", "character": "haruto"})

    assert engine.spoken == [(substitute, "やあ")]
    described = await haruto(bridge)
    [problem], voice = described["problems"], described["voice"]
    assert (voice["status"], voice["substitute"]) == ("missing", str(substitute))
    assert "Lux" in problem["error"] and "代わりに" in problem["error"]
    assert "avatar voice install" in problem["advice"]


async def test_a_goodbye_is_logged_under_the_one_who_said_it(start, model):
    bridge = await start()
    model.script("またね。<character>haruto</character>", "やあ。")
    for text in ("代わって", "誰？"):
        await bridge.say(text)
    entries = (await bridge.http.get("/api/conversation")).json()["entries"]
    assert [it["name"] for it in entries] == ["Haruno", "Haruto"]


async def test_an_engine_with_no_voices_makes_no_sound(start, engine):
    engine.speakers = {}
    refused = await (await start()).http.post("/api/speech", json={"text": "やあ"})
    assert (refused.status_code, engine.spoken) == (404, [])


async def test_a_voice_that_turns_up_later_is_used_at_once(start, engine):
    bridge = await start()
    await haruto_once(bridge, lambda it: it["voice"]["status"] == "missing")
    engine.speakers |= LUX
    await bridge.http.post("/api/speech", json={"text": "やあ", "character": "haruto"})
    assert engine.spoken == [(1234567008, "やあ")]


async def test_a_voicevox_voice_is_asked_of_its_own_engine(start, engine, monkeypatch):
    with VoiceEngine({"玄野武宏": {"ノーマル": 11}}) as voicevox:
        monkeypatch.setenv("BRIDGE_AVATAR__VOICEVOX_URL", voicevox.url)
        bridge = await start(voice={"engine": "voicevox", "speaker": "玄野 武宏"})
        await bridge.http.post("/api/speech", json={"text": "やあ", "character": "haruto"})
    assert (voicevox.spoken, engine.spoken) == ([(11, "やあ")], [])


async def test_an_engine_that_hangs_does_not_hold_up_the_list(start, engine):
    engine.answering.clear()
    bridge = await start()
    assert (await haruto(bridge))["voice"]["status"] == "unreachable"


@pytest.mark.parametrize("source", [LUX_LINK, LUX_UUID, "ルクス.aivmx"])
async def test_voice_model_is_installed_once(start, engine, home, source):
    home.mkdir()
    (home / "ルクス.aivmx").write_bytes(aivmx(LUX))
    bridge = await start(voice={"speaker": "Lux", "model": source})
    await haruto_once(bridge, lambda it: it["voice"]["status"] == "ready")
    assert (engine.speakers, engine.install_requests) == (MAO | LUX, 1)


async def test_a_failed_install_gives_its_cause_and_is_tried_again_later(start, engine, clock):
    hub, engine.hub = engine.hub, {}
    bridge = await start(voice={"speaker": "Lux", "model": LUX_LINK})
    await haruto_once(bridge, lambda it: "ダウンロードに失敗" in it["problems"][0]["advice"])
    engine.hub = hub
    await haruto_once(bridge, lambda it: clock.advance(300) or not it["problems"])
    assert engine.install_requests == 2


async def test_a_vrm_given_by_path_is_served_and_a_lost_one_is_explained(start, engine, tmp_path):
    engine.speakers |= LUX
    (file := tmp_path / "春人 1.VRM").write_bytes(b"glTF")
    bridge = await start(vrm=f'"{file}"')
    url = (await haruto(bridge))["vrm_url"]
    assert (await bridge.http.get(url)).content == b"glTF"

    def delete():
        with suppress(PermissionError):  # Windows refuses until the response has closed the file.
            file.unlink()
        return not file.exists()

    await eventually(delete)
    assert str(file) in (await haruto(bridge))["problems"][-1]["advice"]
    assert (await bridge.http.get(url)).status_code == 404


async def test_odd_file_names_are_problems_and_not_crashes(start):
    voice = {"speaker": "Lux", "model": "~nobody\0.aivmx"}
    bridge = await start(vrm=f"~{'あ' * 300}.vrm", voice=voice)
    described = await haruto_once(bridge, lambda it: ".aivmx" in it["problems"][0]["advice"])
    assert (len(described["problems"]), described["vrm_url"]) == (2, None)


async def test_bad_requests_are_refused_with_their_cause(start):
    bridge = await start(vrm="token", voice=None)
    for body, status, cause in [
        ({"text": "[happy]"}, 400, "nothing to say"),
        ({"text": "あ" * 1001}, 400, "text"),
        ({"text": "やあ", "character": "nobody"}, 404, "haruno, haruto"),
        ({"text": "やあ", "character": "haruto"}, 404, "Haruto"),
    ]:
        refused = await bridge.http.post("/api/speech", json=body)
        assert (refused.status_code, cause in refused.json()["error"]) == (status, True)
    assert (await bridge.http.get("/api/characters/haruto/vrm")).status_code == 404


async def test_a_window_ticket_buys_the_token_once_and_only_while_fresh(start, clock):
    def ticket():
        url = window_url(bridge.services.settings, clock.time())
        assert bridge.token not in url
        return parse_qs(urlsplit(url).fragment)["ticket"][0]

    async def swap(ticket):
        async with httpx.AsyncClient(verify=False) as stranger:
            response = await stranger.post(f"{bridge.url}/login/window", json={"ticket": ticket})
        return response.json().get("token")

    bridge = await start()
    stale = ticket()
    clock.advance(TICKET_SECONDS)
    fresh = ticket()
    assert await swap(fresh) == bridge.token

    bridge = await start()
    for wrong in (fresh, stale, bridge.services.keys.issue("link", clock.time() + 60), "", "x.y"):
        assert await swap(wrong) is None
