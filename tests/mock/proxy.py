"""A proxy that answers for the vendors' hosts itself, with a certificate made for the test.

Some addresses are built into the CLIs. A CLI that has `Proxy.variables` believes that it reaches
them, and nothing is passed on.
"""

import datetime
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.mock.server import Handler, MockModels


class Tunnel(Handler):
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


class Proxy(MockModels):
    def __init__(self, handler, hosts, folder):
        super().__init__(handler)
        authority, chain = folder / "authority.pem", folder / "vendors.pem"
        _write_certificates(hosts, authority, chain)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(chain)
        self.variables = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(authority),
            "CODEX_CA_CERTIFICATE": str(authority),
        }


def _write_certificates(hosts, authority, chain):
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
    names = x509.SubjectAlternativeName(list(map(x509.DNSName, hosts)))
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    chain.write_bytes(private + certificate("made-up vendors", key, names))
