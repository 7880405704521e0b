"""How often the needed fact or passage reaches the prompt, beside the usual rule.

    python -m bench.recall [--sets FILE…] [--crowd FILE] [--locomo FILE] [--jsquad FILE]
                           [--variants]

Facts are counted in the prompts of real turns, under default settings. `--crowd` is a JSON object
whose `texts` are mixed into each set, since a small set fits in the profile whole.
The usual rule is the top 3 at cosine 0.45 or more, with the same model.
"""

import argparse
import asyncio
import json
import random
import tempfile
import time
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import numpy as np
from fastembed import TextEmbedding

from bench.harness import bridge_process, figure
from bridge.common.background import BackgroundTasks
from bridge.common.clock import Clock
from bridge.common.phrases import Phrases
from bridge.common.scheduler import Scheduler
from bridge.coordinator.failover import Coordinator
from bridge.memory.service import Memory
from bridge.settings import Settings
from bridge.settings.characters import Characters
from bridge.storage.database import FILE_NAME, Database
from tests.support.bridge import eventually
from tests.support.embedding_model import real_model
from tests.support.model import ScriptedModel

GREETINGS = [
    "おはよう",
    "こんばんは！",
    "ただいまー",
    "お疲れさま",
    "おやすみ",
    "Good morning",
    "Hi!",
]


class UsualRule:
    def __init__(self):
        model = real_model()
        self._model = TextEmbedding(
            model["model"], specific_model_path=model["model_path"], threads=1
        )

    def vectors(self, texts):
        vectors = np.array([next(iter(self._model.embed([text]))) for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def answers(self, data):
        ids = [memory["id"] for memory in data["memories"]]
        stored = self.vectors([memory["text"] for memory in data["memories"]])
        cosines = self.vectors([query["text"] for query in data["queries"]]) @ stored.T
        return [{ids[i] for i in np.argsort(-row)[:3] if row[i] >= 0.45} for row in cosines]


@asynccontextmanager
async def open_memory(documents=(), **memory):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "characters.json").write_text('[{"id": "a", "name": "A"}]', encoding="utf-8")
        (home / "docs").mkdir()
        for name, text in documents:
            (home / "docs" / f"{name}.md").write_text(text, encoding="utf-8")
        config = {"memory": real_model() | memory, "kb": {"paths": [home / "docs"]}}
        settings = Settings(home=home, token="unused", **config)
        clock, phrases = Clock(settings.timezone), Phrases(settings.language)
        background = BackgroundTasks()
        scheduler = Scheduler(clock, background)
        with closing(Database(home / FILE_NAME)) as db:
            characters = Characters(home / "characters.json", db)
            coordinator = Coordinator(settings, clock, phrases, background, {})
            opened = Memory(settings, clock, phrases, db, characters, coordinator, scheduler)
            async with opened.running(), background, scheduler.running():
                await settled(opened)
                yield opened, settings


async def settled(memory):
    await eventually(lambda: memory.state != "loading" and memory.documents.all_read, 600)


def rates(data, answers):
    """The percentage of queries that got what they need, and of unrelated ones that got any."""
    pairs = [
        (set(query["relevant"]), got) for query, got in zip(data["queries"], answers, strict=True)
    ]
    unrelated = [bool(got) for needed, got in pairs if not needed]
    return found_rate(data, answers), 100 * np.mean(unrelated)


@contextmanager
def remembering(memories, *, days=1, **memory):
    """Gives a function from an utterance to its request. The facts are dated over `days` days."""
    with (
        ScriptedModel() as model,
        # The local lane has a smaller profile than the default.
        bridge_process(model.url, lanes=["gemini"], memory=real_model() | memory) as bridge,
    ):
        lines = []
        for number, fact in enumerate(random.Random(0).sample(memories, len(memories))):
            at = datetime.now(UTC) - timedelta(2 + days - days * number // len(memories))
            fields = {name: fact[name] for name in ("text", "kind", "cues") if name in fact}
            lines.append(json.dumps(fields | {"updated_at": at.timestamp()}))
        (file := bridge.home / "facts.jsonl").write_text("\n".join(lines), encoding="utf-8")
        bridge.command("memory", "import", str(file)).check_returncode()
        while bridge.http.get("/api/status").json()["memory"] == "loading":
            time.sleep(0.1)

        def request_for(text):
            bridge.turn(text, threadId=uuid4().hex)
            return model.last

        yield request_for


def lines_of(request):
    return {*request.system.splitlines(), *request.last_user.splitlines()}


def in_prompts(data, **options):
    """The ids in each query's prompt, and measures of the prompts themselves."""
    texts = {memory["id"]: " ".join(memory["text"].split()) for memory in data["memories"]}
    with remembering(data["memories"], **options) as request_for:
        requests = [request_for(query["text"]) for query in data["queries"]]
        greeted = [set(request_for(text).last_user.splitlines()) for text in GREETINGS]
    prompts = [lines_of(request) for request in requests]
    answers = [{key for key, text in texts.items() if text in lines} for lines in prompts]
    known = set(texts.values())
    return answers, {
        "most characters of memories": (max(len("".join(known & p)) for p in prompts), 6_000),
        "versions of the cached part": (len({request.system for request in requests}), 1),
        "memories recalled by greetings": (sum(len(known & lines) for lines in greeted), 0),
    }


def facts(name, people, usual, least):
    """`least` gives the target from the usual rule's figure."""
    whole = {"queries": [query for person in people for query in person["queries"]]}
    base = found_rate(whole, [got for person in people for got in usual.answers(person)])
    figure(f"{name}: usual rule", base, "%")
    runs = [in_prompts(person) for person in people]
    found = found_rate(whole, [got for answers, _ in runs for got in answers])
    figure(f"{name}: in the prompt", found, "%", at_least=round(least(base), 1))
    for measure, (_, most) in runs[0][1].items():
        figure(f"  {measure}", max(run[measure][0] for _, run in runs), at_most=most)


def variants(name, data):
    for label, options in [
        ("dated over 3 years", {"days": 1095}),
        ("words only", {"model": "none"}),
    ]:
        figure(f"{name}: {label}", found_rate(data, in_prompts(data, **options)[0]), "%")


def found_rate(data, answers):
    pairs = zip(data["queries"], answers, strict=True)
    return 100 * np.mean([bool(got & {*q["relevant"]}) for q, got in pairs if q["relevant"]])


def crowd_from(path):
    texts = json.loads(path.read_bytes())["texts"] if path else []
    return [{"id": f"crowd{number}", "text": text} for number, text in enumerate(texts)]


async def documents(path, usual):
    data = json.loads(path.read_bytes())
    base, base_false = rates(data, usual.answers(data))
    figure("jsquad: usual rule, recall@3", base, "%")
    figure("jsquad: usual rule, unrelated questions given a passage", base_false, "%")
    files = [(paragraph["id"], paragraph["text"]) for paragraph in data["memories"]]
    for label, config in [("documents", {}), ("words only", {"model": "none"})]:
        async with open_memory(files, **config) as (memory, _):
            answers = [await memory.documents.search(q["text"], 3) for q in data["queries"]]
        found, false = rates(data, [{p.source.split(".")[0] for p in got} for got in answers])
        figure(f"jsquad: {label}, recall@3", found, "%", at_least=None if config else 95)
        figure(f"jsquad: {label}, unrelated", false, "%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    ours = sorted(Path(__file__).parent.glob("recall_*.json"))
    parser.add_argument("--sets", nargs="*", type=Path, default=ours)
    parser.add_argument("--variants", action="store_true", help="also old dates, and no model")
    for name in ("--crowd", "--locomo", "--jsquad"):
        parser.add_argument(name, type=Path)
    options, usual = parser.parse_args(), UsualRule()
    for path in options.sets:
        data = json.loads(path.read_bytes())
        # Without kinds, which would rank the whole set above the crowd in the profile.
        own = [{"id": fact["id"], "text": fact["text"]} for fact in data["memories"]]
        data["memories"] = own + crowd_from(options.crowd)
        facts(path.stem, [data], usual, lambda base: max(2 * base, 76))
        if options.variants:
            variants(path.stem, data)
    if options.locomo:
        facts("LoCoMo", json.loads(options.locomo.read_bytes())["people"], usual, lambda _: 92)
    if options.jsquad:
        asyncio.run(documents(options.jsquad, usual))


if __name__ == "__main__":
    main()
