"""A stand-in for the AivisSpeech or VOICEVOX engine, with their routes, shapes and errors."""

import io
import json
import threading
import wave
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

MAO = {"まお": {"ノーマル": 888753760, "あまあま": 888753762}}
LUX = {"Lux": {"ノーマル": 1234567008, "おちつき": 1234567009}}
LUX_UUID = "0f5c2a1e-7b3d-4c68-9a10-2d4e6f8a0b1c"
LUX_LINK = f"https://hub.aivis-project.com/aivm-models/{LUX_UUID}"


def aivmx(speakers):
    """What this engine takes for a model file."""
    return json.dumps(speakers).encode()


def silence(seconds):
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
        file.writeframes(bytes(2 * int(24_000 * seconds)))
    return sound.getvalue()


class VoiceEngine(ThreadingHTTPServer):
    """`with VoiceEngine() as engine`. `spoken` holds (style id, text) for each sound it made."""

    def __init__(self, speakers=MAO, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.speakers = dict(speakers)
        self.hub = {LUX_LINK: LUX}
        self.install_requests = 0
        self.spoken = []
        self.sound_seconds = 0.05
        self.answering = threading.Event()  # Clear it for an engine that hangs.
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answering.wait()
        speakers = [
            {
                "name": name,
                "speaker_uuid": LUX_UUID,
                "version": "1.0.0",
                "styles": [{"name": it, "id": styles[it], "type": "talk"} for it in styles],
            }
            for name, styles in sorted(self.server.speakers.items())
        ]
        known = {"/speakers": speakers, "/version": "1.2.0"}
        self._send(*(200, known[self.path]) if self.path in known else (404, _NOT_FOUND))

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.answering.wait()
        url = urlsplit(self.path)
        if url.path == "/aivm_models/install":
            self._send(*self._install(body))
        elif url.path in ("/audio_query", "/synthesis"):
            self._send(*self._speak(url.path, dict(parse_qsl(url.query)), body))
        else:
            self._send(404, _NOT_FOUND)

    def _speak(self, path, query, body):
        if not query.get("speaker", "").isdecimal():
            return 422, {"detail": [{"type": "int_parsing", "loc": ["query", "speaker"]}]}
        style = int(query["speaker"])
        if path == "/audio_query":
            return 200, {"accent_phrases": [], "speedScale": 1.0, "kana": query["text"]}
        if self.headers.get_content_type() != "application/json":
            return 422, {"detail": [{"type": "model_attributes_type", "loc": ["body"]}]}
        if not any(style in styles.values() for styles in self.server.speakers.values()):
            return 404, {"detail": f"スタイル {style} は存在しません。"}
        self.server.spoken.append((style, json.loads(body)["kana"]))
        return 200, silence(self.server.sound_seconds)

    def _install(self, body):
        self.server.install_requests += 1
        if self.headers.get_content_type() == "multipart/form-data":
            head = f"content-type: {self.headers['content-type']}\r\n\r\n".encode()
            [part] = message_from_bytes(head + body).get_payload()
            assert part.get_param("name", header="content-disposition") == "file"
            if not (model := part.get_payload(decode=True)).startswith(b"{"):
                return 422, {"detail": "指定された AIVMX ファイルの形式が正しくありません。"}
            self.server.speakers |= json.loads(model)
        elif (link := dict(parse_qsl(body.decode()))["url"]) in self.server.hub:
            self.server.speakers |= self.server.hub[link]
        else:
            return 500, {"detail": "AIVMX ファイルのダウンロードに失敗しました。"}
        return 204, b""

    def _send(self, status, content):
        is_sound = isinstance(content, bytes)
        body = content if is_sound else json.dumps(content, ensure_ascii=False).encode()
        self.send_response(status)
        self.send_header("content-type", "audio/wav" if is_sound else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *ignored):
        pass


_NOT_FOUND = {"detail": "Not Found"}
