"""How long recall takes, what indexing documents costs a turn, and the bridge's size.

    python -m bench.memory [recall] [indexing]

Embedding 10,000 memories takes about a minute of the run.
"""

import asyncio
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the bridge does before it loads numpy.

import numpy as np
import psutil

from bench.harness import bridge_process, figure, median_ms, timed
from bench.recall import UsualRule, open_memory, settled
from bridge.memory.rows import Draft
from tests.support.embedding_model import real_model
from tests.support.model import ScriptedModel

SET = json.loads(Path(__file__).with_name("recall_set.json").read_bytes())
FACTS = [memory["text"] for memory in SET["memories"]]
QUERIES = [query["text"] for query in SET["queries"]]
DOCUMENTS = 2_000


def facts(start, end):
    return [f"{FACTS[n % len(FACTS)]}（記録{n}）" for n in range(start, end)]


async def recall():
    usual = UsualRule()
    async with open_memory() as (memory, _):
        for start, size, target in [(0, 1_000, 6), (1_000, 10_000, 12)]:
            await memory.facts.add_all([Draft(text, time.time()) for text in facts(start, size)])
            await settled(memory)
            seconds = []
            for query in QUERIES:
                began = time.perf_counter()
                await memory.recall(query, [], "claude", count=False)
                seconds.append(time.perf_counter() - began)
            figure(f"recall at {size:,} memories, median", median_ms(seconds), "ms", at_most=target)
            usual_rule(usual, size)


def usual_rule(usual, size):
    from qdrant_client import QdrantClient, models

    client, queries = QdrantClient(":memory:"), iter(QUERIES)
    client.create_collection("c", models.VectorParams(size=384, distance=models.Distance.COSINE))
    client.upload_collection("c", np.random.default_rng(0).normal(size=(size, 384)))

    def search():
        client.query_points("c", usual.vectors([next(queries)])[0], limit=3, score_threshold=0.45)

    figure(f"usual rule at {size:,} memories, median", median_ms(timed(search, len(QUERIES))), "ms")


def indexing():
    draw = random.Random(0)
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        config = {"memory": real_model() | {"profile_chars": 500}, "kb": {"paths": [folder]}}
        with bridge_process(model.url, **config) as bridge:

            def state():
                return bridge.http.get("/api/status").json()["memory"]

            def turn():
                time.sleep(0.05)
                return bridge.turn(draw.choice(QUERIES), threadId=str(draw.random()))[1]

            for text in FACTS:
                bridge.http.post("/api/memories", json={"text": text})
            while state() == "loading":
                time.sleep(0.1)
            idle = median_ms([turn() for _ in range(40)])
            for number in range(DOCUMENTS):
                text = f"# 手順{number}\n{'。'.join(draw.sample(FACTS, 8))}\n"
                Path(folder, f"{number}.md").write_text(text, encoding="utf-8")
            began, busy = time.perf_counter(), []
            model.script("<kb>手順</kb>")  # A search makes it look at the folder.
            turn()
            while state() == "loading":
                busy.append(turn())
            figure(f"indexing {DOCUMENTS:,} documents", time.perf_counter() - began, "s")
            figure("a turn with nothing being indexed, median", idle, "ms")
            figure(
                "delay to a turn while indexing, median", median_ms(busy) - idle, "ms", at_most=50
            )
            slow = np.percentile(busy, 99) * 1000 - idle
            figure("delay to a turn while indexing, 99th percentile", slow, "ms", at_most=50)
            size = psutil.Process(bridge.process.pid).memory_info().rss / 1e6
            figure("the bridge, with the model and the documents", size, "MB", at_most=800)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["recall", "indexing"]
    if "recall" in parts:
        asyncio.run(recall())
    if "indexing" in parts:
        indexing()
