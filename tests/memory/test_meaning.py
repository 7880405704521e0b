"""The real embedding model, with embedded Qdrant."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qdrant_client import QdrantClient
from tokenizers import Tokenizer

from bridge.common.errors import UnavailableError
from bridge.install.doctor.home import check_bridge
from bridge.memory.index.embedding import SOURCES, open_default_model, prepare_model
from bridge.memory.offline import search_anywhere
from tests.support.bridge import eventually
from tests.support.embedding_model import real_model
from tests.support.ports import free_port

FILMS = "ユーザーはホラー映画が苦手"
HOME_WORK = "ユーザーは火曜と金曜は在宅勤務"
PARAPHRASE = "家で仕事する日っていつだっけ"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture
def shared_models(home, models):
    """So that the slim copy is made once."""
    home.mkdir(exist_ok=True)
    if os.name == "posix":  # Windows reserves links for administrators.
        (home / "models").symlink_to(models)


async def reaches(bridge, state):
    async def reached():
        return (await bridge.http.get("/api/status")).json()["memory"] == state

    await eventually(reached, 60)


@pytest.mark.usefixtures("shared_models")
async def test_meaning_is_recalled_and_a_damaged_index_is_rebuilt(
    start_bridge, model, home, tmp_path
):
    (tmp_path / "notes.md").write_text(
        "# 停電\n電源が落ちたら、UPSがサーバを止める。", encoding="utf-8"
    )
    config = {
        "memory": real_model() | {"profile_chars": 0},
        "kb": {"paths": [f"{tmp_path}/notes.md"]},
    }
    bridge = await start_bridge(**config)
    await bridge.say(f"覚えて：{FILMS}")
    await reaches(bridge, "ready")
    await bridge.http.post("/api/memories", json={"text": HOME_WORK})
    gone = (await bridge.http.post("/api/memories", json={"text": "消える記憶"})).json()
    await bridge.http.delete(f"/api/memories/{gone['id']}")
    await bridge.say(PARAPHRASE)
    assert HOME_WORK in model.last.last_user
    await bridge.stop()
    with closing(QdrantClient(path=str(home / "index" / "memories"))) as client:
        (collection,) = client.get_collections().collections
        points, _ = client.scroll(collection.name)
    assert {point.payload["text"] for point in points} == {FILMS, HOME_WORK}

    (home / "index" / "memories" / "meta.json").write_bytes(b"\xff rubbish")
    shutil.rmtree(home / "index" / "passages")
    bridge = await start_bridge(**config)
    await reaches(bridge, "ready")
    await bridge.say(PARAPHRASE)
    assert HOME_WORK in model.last.last_user
    assert "UPS" in (await bridge.services.memory.passages_about("停電のとき"))[0]
    await bridge.stop()

    # Another language gives other vectors, just as another model does.
    bridge = await start_bridge(**config, language="en")
    await reaches(bridge, "ready")
    assert (await bridge.services.memory.search("scary movies"))[0].text == FILMS


@pytest.mark.usefixtures("shared_models")
async def test_a_qdrant_server_that_is_down_costs_no_turn(start_bridge, model):
    down = {"qdrant_url": f"http://127.0.0.1:{free_port()}", "profile_chars": 0}
    bridge = await start_bridge(memory=real_model() | down)
    await reaches(bridge, "words-only")
    await bridge.say(f"覚えて：{FILMS}")
    await bridge.say("ホラーはどう？")
    assert FILMS in model.last.last_user
    status = await bridge.say("状態")
    assert "（Qdrant）が使えない" in status and "Exception" not in status
    found, reason = await search_anywhere(bridge.services.settings, "ホラー")
    assert [fact.text for fact in found] == [FILMS] and reason == "words-only"


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        ({}, "ダウンロードできなかった"),
        ({"model": "no/such-model"}, "no/such-model というモデルはない"),
        ({"model_path": "."}, "読み込めない"),
    ],
)
async def test_a_model_that_cannot_be_had_leaves_words_and_names_the_cause(
    start_bridge, monkeypatch, memory, cause
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    bridge = await start_bridge(memory={"model": real_model()["model"]} | memory)
    await reaches(bridge, "words-only")
    status = await bridge.say("状態")
    assert "単語だけ" in status and cause in status
    assert cause in "".join([it.fix async for it in check_bridge(bridge.services.settings)])
    if not memory:
        with pytest.raises(UnavailableError, match="has not been downloaded"):
            prepare_model(bridge.services.settings, download=False)


def test_the_tokenizer_on_disk_splits_text_as_the_full_one_does(models):
    full = Path(real_model()["model_path"])
    texts = [
        FILMS,
        "ｍａｒｓの SSD は 80℃…（3×4 TB）→ OK？ ﾃｽﾄ 😀",
        "It’s the user's NAS: “venus”.",
        "Привет, мир. 안녕하세요 𠮷野家 \ue000\n\tinternationalization",
        FILMS * 40,
        "",
    ]
    model = open_default_model(full / "model_optimized.onnx", full / "tokenizer.json", models)
    tokenizer = Tokenizer.from_file(f"{full}/tokenizer.json")
    tokenizer.enable_truncation(128)
    assert list(map(model.token_ids, texts)) == [tokenizer.encode(text).ids for text in texts]


class _Hub(SimpleHTTPRequestHandler):
    """Serves a folder as the hub serves the last source of the model, and has no other."""

    def translate_path(self, path):
        return super().translate_path(path.removeprefix(f"/{[*SOURCES][-1]}/resolve/main/"))

    def end_headers(self):
        self.send_header("x-repo-commit", "0" * 40)
        self.send_header("etag", hashlib.sha256(self.path.encode()).hexdigest())
        super().end_headers()

    def log_message(self, *details):
        pass


def test_fastembeds_copy_is_downloaded_once_if_the_makers_file_cannot_be_had(home, monkeypatch):
    """In another process, since the hub's client reads its address when it is imported."""
    script = (
        "from bridge.memory.index.embedding import prepare_model\n"
        "from bridge.settings.home import load_settings\n"
        "prepare_model(load_settings())"
    )
    handler = partial(_Hub, directory=real_model()["model_path"])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        subprocess.run([sys.executable, "-c", script], check=True)
        hub.shutdown()
    offline = script.replace("settings())", "settings(), download=False)")
    subprocess.run([sys.executable, "-c", offline], check=True)
