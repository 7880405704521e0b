import asyncio
import io
import sys

import av
import numpy as np
import openai
import psutil
import pytest

from bridge.common.errors import InputError, TooLargeError
from bridge.desktop.transcription.extra import RATE
from bridge.desktop.transcription.whisper import MAX_SECONDS, decode
from bridge.web.audio import MAX_BODY_BYTES
from tests.support.bridge import eventually
from tests.support.voice_engine import silence
from tests.support.whisper_model import espeak, real_whisper

ROUTE = "/v1/audio/transcriptions"


def encoded(samples, container, codec):
    sound = io.BytesIO()
    with av.open(sound, "w", container) as file:
        stream = file.add_stream(codec, rate=48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return sound.getvalue()


def whisper_processes():
    children = [it for it in psutil.Process().children() if it.status() != psutil.STATUS_ZOMBIE]
    return [
        child for child in children if "bridge.desktop.transcription.whisper" in child.cmdline()
    ]


async def test_an_openai_client_is_served_by_one_process_after_the_gpu_fails(
    start_bridge, tmp_path, caplog
):
    # An empty folder is no model, so the GPU fails on a machine that has one too.
    bridge = await start_bridge(listening={"gpu_model": str(tmp_path), "cpu_model": real_whisper()})
    assert not whisper_processes()
    webm = encoded(decode(espeak("Good morning. How is the weather today?")), "webm", "libopus")
    async with openai.AsyncOpenAI(base_url=f"{bridge.url}/v1", api_key=bridge.token) as client:

        def send(sound, **options):
            return client.audio.transcriptions.create(model="whisper-1", file=sound, **options)

        words, quiet = await asyncio.gather(
            send(webm, response_format="verbose_json"), send(silence(3), language="ja-JP")
        )
        assert "morning" in words.text.lower() and words.language == "en" and words.segments
        assert quiet.text == ""
        assert "will use the CPU" in caplog.text
        [process] = whisper_processes()
        subtitles = await send(webm, language="EN", response_format="srt")
        assert subtitles.startswith("1\n00:00:00,") and "morning" in subtitles.lower()
        with pytest.raises(openai.BadRequestError, match="damaged"):
            await send(b"not a sound")
        with pytest.raises(openai.BadRequestError, match="no language"):
            await send(webm, language="klingon")
    assert whisper_processes() == [process]
    await bridge.stop()
    await eventually(lambda: not process.is_running())


async def test_a_model_that_cannot_be_loaded_is_named_as_the_cause(start_bridge):
    bridge = await start_bridge(listening={"gpu_model": "none", "cpu_model": "smal"})
    response = await bridge.http.post(ROUTE, files={"file": silence(1)})
    assert response.status_code == 503
    assert "'smal'" in response.text and "listening.cpu_model" in response.text


async def test_without_the_extra_it_says_what_to_install(bridge, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    response = await bridge.http.post(ROUTE, files={"file": silence(1)})
    assert response.status_code == 503
    assert "faster-whisper" in response.json()["error"]["message"]


async def test_a_bad_form_is_refused_before_any_model_is_loaded(bridge):
    for status, cause, request in [
        (400, "`file`", {"json": {}}),
        (400, "form", {"content": b"x", "headers": {"content-type": "multipart/form-data"}}),
        (400, "response_format", {"files": {"file": b"x"}, "data": {"response_format": "xml"}}),
        (413, "大きすぎて", {"files": {"file": bytes(MAX_BODY_BYTES)}}),
    ]:
        response = await bridge.http.post(ROUTE, **request)
        assert response.status_code == status
        assert cause in response.json()["error"]["message"]
    assert not whisper_processes()


@pytest.mark.parametrize("form", ["ogg libopus", "mp4 aac", "mp3 mp3", "flac flac", "adts aac"])
def test_what_recorders_write_is_read(form):
    second = np.sin(np.arange(RATE, dtype=np.float32) / 5) / 2
    samples = decode(encoded(second, *form.split()))
    assert len(samples) == pytest.approx(RATE, rel=0.1) and samples.max() > 0.2


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(silence(1))
    with pytest.raises(InputError):
        decode(b"ffconcat version 1.0\nfile private.wav\n")


def test_too_long_a_sound_is_refused():
    with pytest.raises(TooLargeError):
        decode(silence(MAX_SECONDS + 1))
