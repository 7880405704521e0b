"""aiavatar's HTTP server, tuned: no voice, no timing records, no recordings, SQLite in WAL mode."""

import sqlite3
import sys

import uvicorn
from aiavatar.adapter.http.server import AIAvatarHttpServer
from aiavatar.sts.performance_recorder import PerformanceRecorder
from aiavatar.sts.stt.base import SpeechRecognizerDummy
from aiavatar.sts.tts.base import SpeechSynthesizerDummy
from fastapi import FastAPI

port, model_url = sys.argv[1:]


class NoRecords(PerformanceRecorder):
    def record(self, record):
        pass

    def close(self):
        pass


# aiavatar connects anew for each query. While this stays open, closing those checkpoints nothing.
keep_open = sqlite3.connect("aiavatar.db")
keep_open.execute("PRAGMA journal_mode = WAL")
server = AIAvatarHttpServer(
    openai_api_key="stand-in-key",
    openai_base_url=f"{model_url}/v1",
    openai_model="instant",
    system_prompt="あなたは明るいアバターです。",
    stt=SpeechRecognizerDummy(),
    tts=SpeechSynthesizerDummy(),
    performance_recorder=NoRecords(),
    voice_recorder_enabled=False,
)
keep_open.execute("SELECT count(*) FROM sqlite_master").fetchall()
app = FastAPI()
app.include_router(server.get_api_router())
uvicorn.run(app, port=int(port), log_level="warning")
