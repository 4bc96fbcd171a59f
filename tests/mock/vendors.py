"""The vendors' own hosts, imitated behind a proxy on loopback.

A CLI that has `Vendors.variables` and no other address believes that it talks to OpenAI or
Anthropic. Nothing is passed on. As with the real ones, a refresh token works only once.
"""

import base64
import datetime
import json
import ssl
import threading
import time

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.mock.requests import Request
from tests.mock.server import Handler, MockModels

HOSTS = (
    "api.openai.com",
    "auth.openai.com",
    "chatgpt.com",
    "api.anthropic.com",
    "platform.claude.com",
)
ACCOUNT = "made-up-account"
FIRST_REFRESH_TOKEN = "made-up-refresh-0"
_OPENAI_PATHS = {"api.openai.com": "/v1/responses", "chatgpt.com": "/backend-api/codex/responses"}


def access_token(seconds, serial=0):
    """One that expires in so many seconds. Codex reads its claims."""
    account = {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "pro"}
    claims = {"exp": int(time.time()) + seconds, "jti": str(serial)}
    claims["https://api.openai.com/auth"] = account
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


class _Handler(Handler):
    def do_CONNECT(self):  # noqa: N802
        self.send_response(200)
        self.end_headers()
        try:
            self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        except OSError:  # a host that is not imitated
            self.close_connection = True
            return
        self.finish()
        self.setup()
        with self.request:
            try:
                self.handle_one_request()
            except ssl.SSLError:  # the client has left
                pass
            finally:
                self.close_connection = True

    def do_GET(self):  # noqa: N802
        if not self.path.endswith("/accounts/check"):
            return super().do_GET()
        account = {"id": ACCOUNT, "workspace_backend_origin": "https://chatgpt.com"}
        account["account_routing_override"] = "NO_CONSTRAINT"
        return self._json(200, {"accounts": [account]})

    def respond(self, body):
        if self.path.endswith("/oauth/token"):
            self.server.requests.append(Request(self.path, body, dict(self.headers)))
            return self._json(*self.server.refresh(body.get("refresh_token")))
        if self.path == _OPENAI_PATHS.get(self.headers["Host"]):
            self.path = "/openai/v1/responses"
        return super().respond(body)

    def do_POST(self):  # noqa: N802
        if self.headers.get("Content-Encoding") != "zstd":
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))  # Python 3.11 cannot unpack it
        return self.respond({"stream": True})


class Vendors(MockModels):
    """`refreshing` is set once a token is spent, and the next is sent `refresh_seconds` later."""

    def __init__(self, folder):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.refresh_seconds = 0
        self.refreshing = threading.Event()
        self.refreshes = 0
        self.refused = 0
        self._spending = threading.Lock()
        authority, chain = folder / "authority.pem", folder / "vendors.pem"
        _write_certificates(authority, chain)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(chain)
        self.variables = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(authority),
            "CODEX_CA_CERTIFICATE": str(authority),
        }

    @property
    def refresh_token(self):
        """The only one that still works."""
        return f"made-up-refresh-{self.refreshes}"

    def refresh(self, token):
        with self._spending:
            if token != self.refresh_token:
                self.refused += 1
                return 400, {"error": "invalid_grant"}
            self.refreshes += 1
            fresh = access_token(86_400, self.refreshes)
            tokens = {"access_token": fresh, "id_token": fresh, "refresh_token": self.refresh_token}
        self.refreshing.set()
        time.sleep(self.refresh_seconds)
        return 200, tokens | {"expires_in": 86_400, "scope": "user:inference user:profile"}


def _write_certificates(authority, chain):
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def certificate(name, owner, extension):
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=made-up authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=owner.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - day,
            not_valid_after=now + day,
        )
        signed = builder.add_extension(extension, critical=False).sign(signer, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    authority.write_bytes(certificate("made-up authority", signer, x509.BasicConstraints(True, 0)))
    names = x509.SubjectAlternativeName(list(map(x509.DNSName, HOSTS)))
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    chain.write_bytes(private + certificate("made-up vendors", key, names))
