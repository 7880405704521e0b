"""A real AITuberKit with this checkout's overlay, and a window on it."""

import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx
from playwright.async_api import async_playwright

from bridge.common.files import shipped
from bridge.desktop.processes import wait_until
from bridge.desktop.programs import Program
from bridge.settings.address import is_listening
from tests.support.ports import free_port
from tests.support.vrm import block_figure

START_SECONDS = 400
MODELS = ["a.vrm", "haruno.vrm", "haruto.vrm"]
COUNT_SOUNDS = """
    window.sounds = { started: 0, playing: 0 }
    addEventListener('keydown', (event) => (sounds.keyAt = event.timeStamp), true)
    const start = AudioBufferSourceNode.prototype.start
    AudioBufferSourceNode.prototype.start = function (...rest) {
        sounds.started++, sounds.playing++, (sounds.startedAt = performance.now())
        this.addEventListener('ended', () => sounds.playing--)
        start.apply(this, rest)
    }"""
# With no graphics card, drawing at full rate, with blur and animation, takes every core.
FEW_FRAMES = """
    window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 500)
    window.cancelAnimationFrame = (timer) => clearTimeout(timer)
    const plain = new CSSStyleSheet()
    plain.replaceSync('* { backdrop-filter: none !important; animation: none !important }')
    document.adoptedStyleSheets = [plain]"""


@contextmanager
def aituberkit(where):
    """Gives its address. A folder gets the overlay and a development server. A URL is kept."""
    if where.startswith("http"):
        yield where.rstrip("/")
        return
    folder, port = Path(where).expanduser().resolve(), str(free_port())
    program, url = folder / "node_modules/next/dist/bin/next", f"http://127.0.0.1:{port}"
    if not program.is_file():
        raise FileNotFoundError(f"{folder} is not an AITuberKit folder after `npm install`.")
    shutil.copytree(shipped("patches") / "src", folder / "src", dirs_exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        argv = ["node", str(program), "dev", "-H", "127.0.0.1", "-p", port]
        server = Program("aituberkit", Path(home), argv, folder)
        with server.open_log() as log:
            process = server.start(log)
        try:
            wait_until(lambda: is_listening(url) or process.poll() is not None, START_SECONDS)
            if not is_listening(url):
                raise subprocess.SubprocessError(f"AITuberKit did not start: {server.log_tail()}")
            httpx.get(f"{url}/bridge/", timeout=START_SECONDS).raise_for_status()
            yield url
        finally:
            server.pid_file.terminate()
            process.wait()


@asynccontextmanager
async def window_on(url):
    """A page with the flag and the permission that `avatar open` gives it."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--autoplay-policy=no-user-gesture-required", "--enable-unsafe-swiftshader"],
        )
        page = await browser.new_page(viewport={"width": 1000, "height": 700})
        page.set_default_timeout(60_000)
        page.devtools = await page.context.new_cdp_session(page)
        target = (await page.devtools.send("Target.getTargetInfo"))["targetInfo"]
        grant = {
            "permissions": ["idleDetection", "clipboardSanitizedWrite"],
            "browserContextId": target["browserContextId"],
            "origin": url,
        }
        await page.devtools.send("Browser.grantPermissions", grant)
        await lock_screen(page, False)
        # AITuberKit's own list of models, whatever its folder holds.
        await page.route("**/api/get-vrm-list**", lambda it: it.fulfill(json=MODELS))
        await page.route(f"{url}/vrm/*", lambda it: it.fulfill(body=block_figure((1, 0.3, 0.5))))
        await page.add_init_script(f"{COUNT_SOUNDS};{FEW_FRAMES}")
        yield page
        await browser.close()


async def lock_screen(page, locked):
    state = {"isUserActive": not locked, "isScreenUnlocked": not locked}
    await page.devtools.send("Emulation.setIdleOverride", state)
