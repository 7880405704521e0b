import asyncio
import gc
import sys

import httpx
import pytest

from bridge import server
from bridge.desktop import programs, supervisor
from bridge.desktop.processes import wait_until
from bridge.desktop.programs import Program, answers
from bridge.desktop.supervisor import Supervisor
from tests.support.bridge import eventually
from tests.support.ports import free_port

# It keeps its port, and answers nothing for as long as a file named after its pid exists.
ENGINE = """
import os, sys, time
from http.server import HTTPServer, SimpleHTTPRequestHandler
class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        while os.path.exists(f"freeze-{os.getpid()}"):
            time.sleep(0.05)
        super().do_GET()
time.sleep(float(sys.argv[2]))
open("pid", "w").write(str(os.getpid()))
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture
def engine(home, monkeypatch):
    monkeypatch.setattr(supervisor, "CHECK_SECONDS", 0)
    monkeypatch.setattr(supervisor, "HEALTH_SECONDS", 1)
    monkeypatch.setattr(programs, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(supervisor, "HEALTH_FAILURES", 2)
    home.mkdir()
    port = free_port()
    argv = [sys.executable, "-c", ENGINE, str(port), "2.5"]
    engine = Program("engine", home, argv, home, f"http://127.0.0.1:{port}")
    yield engine
    engine.pid_file.terminate()


def supervise_until(watcher, program, condition):
    assert wait_until(lambda: watcher.poll(program) or condition(), 30)


@pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning")
def test_a_part_may_start_slowly_but_is_restarted_when_it_freezes(engine, caplog):
    watcher = Supervisor()
    supervise_until(watcher, engine, lambda: "/version" in engine.log_tail())
    assert "stopped answering" not in caplog.text
    first = engine.pid_file.leader

    (engine.home / f"freeze-{(engine.home / 'pid').read_text('ascii')}").touch()

    supervise_until(watcher, engine, lambda: not first.is_running() and answers(engine.url))
    assert "Restarting engine, which has stopped answering" in caplog.text


@pytest.mark.filterwarnings("ignore:subprocess .* is still running:ResourceWarning")
def test_the_log_of_a_part_that_was_taken_over_is_kept_small(engine, monkeypatch):
    supervise_until(Supervisor(), engine, lambda: "/version" in engine.log_tail())
    monkeypatch.setattr(supervisor, "LOG_BYTES", 10)

    Supervisor().poll(engine)

    assert b"/version" in engine.log_path.with_suffix(".log.1").read_bytes()
    assert answers(f"{engine.url}/later")
    log = engine.log_path.read_bytes()
    assert b"/later" in log and b"/version" not in log and b"\0" not in log


# CPython also leaves the socket of the failed accept open.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
async def test_the_bridge_listens_again_when_its_socket_is_closed(start_bridge, monkeypatch):
    listeners, listen = [], server.listen
    monkeypatch.setattr(
        server, "listen", lambda *at: listeners.append(listen(*at)) or listeners[-1]
    )
    bridge = await start_bridge()
    assert (await bridge.http.get("/health")).is_success

    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        monkeypatch.setattr(loop, "call_exception_handler", lambda context: None)
        # What a client's reset does to the accept that is waiting.
        loop._accept_futures[listeners[0].fileno()].set_exception(ConnectionResetError())
    else:
        loop.remove_reader(listeners[0])
        listeners[0].close()

    await eventually(lambda: len(listeners) == 2)
    gc.collect()
    async with httpx.AsyncClient() as newcomer:
        assert (await newcomer.get(f"{bridge.url}/health")).is_success
