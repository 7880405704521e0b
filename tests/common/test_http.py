import asyncio
import os
import ssl
import subprocess

import httpx
import pytest

from bridge.common.http import http_client
from tests.support.mock_api import MockAPI, Status


@pytest.fixture
async def https(tmp_path):
    """The port of a server that has signed its own certificate for `localhost`, and that file."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    argv = ["openssl", *request.split(), "-config", os.devnull, "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        await writer.drain()
        writer.transport.abort()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        yield server.sockets[0].getsockname()[1], certificate


async def test_an_unknown_certificate_is_refused(https):
    port, _ = https
    async with http_client() as http:
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await http.get(f"https://localhost:{port}")


async def test_roots_are_read_at_the_first_call_and_the_name_is_checked(https, monkeypatch):
    port, certificate = https
    async with http_client() as http:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (await http.get(f"https://localhost:{port}")).status_code == 204
        with pytest.raises(httpx.ConnectError, match="mismatch"):
            await http.get(f"https://127.0.0.1:{port}")


async def test_the_owners_own_network_is_never_reached_by_proxy(https, monkeypatch):
    port, certificate = https
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with MockAPI(lambda request: Status(502)) as proxy:
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", proxy.url)
        async with http_client() as http:
            assert (await http.get(f"https://localhost:{port}")).status_code == 204
