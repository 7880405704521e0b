"""Anthropic's side of a login, for the real Claude Code program.

It is reached through the documented `HTTPS_PROXY` and `NODE_EXTRA_CA_CERTS`, answers every host
itself, and forwards nothing.
"""

import json
import ssl
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

CODE = "stand-in-code"
TOKEN = "stand-in-access-token"

# The owner, who approves at once. The program gives it the address of the sign-in page.
BROWSER = f"""#!{sys.executable}
import http.client, sys, urllib.parse
asked = dict(urllib.parse.parse_qsl(sys.argv[1]))
back = urllib.parse.urlsplit(asked["redirect_uri"])
connection = http.client.HTTPConnection("localhost", back.port)
connection.request("GET", back.path + "?code={CODE}&state=" + asked["state"])
connection.getresponse()
"""


class LoginServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        folder.mkdir()
        (certificate := folder / "certificate.pem").write_bytes(_certificate_and_key())
        (browser := folder / "browser").write_text(BROWSER, encoding="utf-8")
        browser.chmod(0o755)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate)
        self.accepts = True
        self.environment = {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1,localhost",
            "NODE_EXTRA_CA_CERTS": str(certificate),
            "BROWSER": str(browser),
        }
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_GET(self):
        self._answer(404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith("/oauth/token"):
            self._answer(404, {})
        elif self.server.accepts and json.loads(body).get("code") == CODE:
            tokens = {"access_token": TOKEN, "refresh_token": "stand-in", "expires_in": 86400}
            self._answer(200, tokens | {"scope": "user:inference user:profile"})
        else:
            self._answer(400, {"error": "invalid_grant"})

    def _answer(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *words):
        pass


def _certificate_and_key():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=login stand-in")
    hosts = [x509.DNSName(it) for it in ("platform.claude.com", "api.anthropic.com", "claude.ai")]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(hours=1))
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + private
