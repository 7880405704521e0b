"""The bridge's port: taking it, and finding it again from another process."""

import errno
import logging
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from filelock import FileLock, Timeout

from bridge.common.errors import ConfigError, UnavailableError
from bridge.common.files import write_private
from bridge.common.http import blocking_http_client
from bridge.common.phrases import phrased
from bridge.settings import Settings

log = logging.getLogger(__name__)

HEALTH_SECONDS = 2
_LOCK = "bridge.lock"
_RECORD = Path("run", "url")


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=512)
    except OSError as error:
        key = "bridge.port_taken" if error.errno == errno.EADDRINUSE else "bridge.listen"
        raise phrased(ConfigError, key, host=host, port=port, cause=error.strerror) from error
    # Connections inherit it. Without it a streamed reply waits 40 ms for each acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def recording_url(settings: Settings) -> Iterator[None]:
    """A variable or an edit can make another terminal's settings name a different port."""
    record = settings.home / _RECORD
    record.unlink(missing_ok=True)
    try:
        record.parent.mkdir(exist_ok=True)
        write_private(record, settings.url)
    except OSError as error:  # On a full disk the bridge must still start, to say so.
        log.error("Commands will look for this bridge by their own settings: %s", error)
    try:
        yield
    finally:
        record.unlink(missing_ok=True)


def lock_home(home: Path) -> AbstractContextManager[object]:
    """Raises Timeout if a bridge is running. It waits out the instant that `running_url` takes."""
    return FileLock(home / _LOCK).acquire(timeout=0.5)


def running_url(home: Path) -> str | None:
    """Where this home's bridge listens. One that was killed has left its record, but no lock."""
    try:
        url = (home / _RECORD).read_text(encoding="utf-8")
        with FileLock(home / _LOCK).acquire(blocking=False):
            return None
    except FileNotFoundError:
        return None
    except Timeout:
        return url


def find_bridge(settings: Settings) -> str:
    """The address to send the token to. It raises if another program answers there."""
    if url := running_url(settings.home):
        return url
    # No answer is left for the caller to report.
    with suppress(httpx.RequestError), blocking_http_client(settings.url) as http:
        if http.get(f"{settings.url}/health", timeout=HEALTH_SECONDS).content != b'{"status":"ok"}':
            raise phrased(UnavailableError, "bridge.other", url=settings.url, home=settings.home)
    return settings.url


def is_listening(url: str) -> bool:
    address = urlsplit(url)
    port = address.port or (443 if address.scheme == "https" else 80)
    try:
        socket.create_connection((address.hostname, port), timeout=0.5).close()
    except OSError:
        return False
    return True
