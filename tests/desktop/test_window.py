"""The window in a real Chromium, with a page that keeps a count as the overlay keeps its log."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

import pytest

from bridge.desktop import lifecycle
from bridge.desktop.window import open_window
from bridge.settings.home import load_settings
from tests.support.bridge import write_config

PAGE = b"""<script>
const before = `${localStorage.opened ?? 0},${localStorage.closed ?? 0}`
localStorage.opened = +(localStorage.opened ?? 0) + 1
onpagehide = () => localStorage.closed = +(localStorage.closed ?? 0) + 1
fetch('/', {method: 'POST', headers: {before}})
</script>"""


# The browser is meant to outlive the `Popen` that started it.
@pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning")
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_keeps_what_it_stored_just_before_open_or_stop(home, tmp_path):
    visits = Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n" + PAGE)

        def do_POST(self):
            self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")
            visits.put(self.headers["before"])

    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nexec chromium --ozone-platform=headless "$@"\n', "utf-8")
    browser.chmod(0o755)
    write_config(home, "http://127.0.0.1:9", {"avatar": {"browser": str(browser)}})
    settings = load_settings(home)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def visit():
            open_window(settings, f"http://127.0.0.1:{server.server_port}/")
            return visits.get(timeout=40)

        try:
            assert [visit(), visit()] == ["0,0", "1,1"]
            assert lifecycle.stop(home) == ["ウィンドウ"]
            assert visit() == "2,2"
        finally:
            lifecycle.stop(home)
            server.shutdown()
