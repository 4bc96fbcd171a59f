"""Proxies and certificates, against servers on loopback. Only the proxies know `api.test`."""

import base64
import contextlib
import os
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

import askllm
from askllm.system.proxies import proxy_for
from tests.mock.gateway import Gateway
from tests.support import programs


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        programs.skip("certificates")
    folder = tmp_path_factory.mktemp("certificates")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key -out own.pem -subj /CN=test "
        "-addext subjectAltName=DNS:localhost,DNS:api.test"
    )
    for argv in (command.split(), ["openssl", "rehash", "."]):
        subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    return folder / "own.pem"


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key"))
    return context


class _Relay(socketserver.BaseRequestHandler):
    """Speaks HTTP and SOCKS 5, and leads to the one server that the test started."""

    def handle(self):
        client = self.request
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as target:
            first = client.recv(65536)
            self.server.heard += first
            if self.server.refusal:
                client.sendall(self.server.refusal)
                return
            if first[0] == 5:
                client.sendall(bytes([5, first[2]]))
                for answer in [b"\1\0"] * (first[2] == 2) + [b"\5\0\0\1" + bytes(6)]:
                    self.server.heard += client.recv(1024)
                    client.sendall(answer)
            elif first.startswith(b"CONNECT"):
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                target.sendall(first)
            other = {client: target, target: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextlib.contextmanager
def proxy_to(gateway, tls=None, refusal=b""):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relay) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        proxy.target, proxy.heard, proxy.refusal = gateway.server_address, b"", refusal
        proxy.address = f"localhost:{proxy.server_address[1]}"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


async def ask(world, url):
    config = world.home / "config.toml"
    world.write(config, f'[providers.team]\nbase_url = "{url}"\nmodel = "m"\n')
    async with world.connect(ASK_LLM_CONFIG=str(config)) as llm:
        return (await llm.ask("hi", provider="team")).text


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("settings", "heard"),
    [
        ({"{scheme}_proxy": "{}", "ALL_PROXY": "socks5://127.0.0.1:1"}, b"HTTP/1.1"),
        ({"{scheme}_proxy": "http://{}/", "ALL_PROXY": "nonsense://x"}, b"HTTP/1.1"),
        ({"ALL_PROXY": "http://me:p%40ss@{}"}, base64.b64encode(b"me:p@ss")),
        ({"ALL_PROXY": "https://{}"}, b"HTTP/1.1"),
        ({"ALL_PROXY": "socks5://{}", "NO_PROXY": "[::1], fe80::/10 10.0.0.0/8"}, b"\x08api.test"),
        ({"all_proxy": "SOCKS5H://me:p%40ss@{}"}, b"\x02me\x04p@ss"),
        ({"all_proxy": "socks://{}/"}, b"\x08api.test"),
    ],
)
async def test_a_proxy_carries_the_call(
    world, monkeypatch, certificate, tls, scheme, settings, heard
):
    monkeypatch.setitem(world.env, "SSL_CERT_FILE", str(certificate))
    with (
        Gateway(tls if scheme == "https" else None) as gateway,
        proxy_to(gateway, tls if "https://{}" in settings.values() else None) as proxy,
    ):
        for name, value in settings.items():
            monkeypatch.setitem(world.env, name.format(scheme=scheme), value.format(proxy.address))
        assert await ask(world, f"{scheme}://api.test/v1") == "ok"
    assert heard in proxy.heard


@pytest.mark.parametrize(
    ("scheme", "refusal"),
    [
        ("http", b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"),
        ("socks5", b"\5\xff"),
        ("socks4", b"\0\x5b" + bytes(6)),
    ],
)
async def test_a_proxy_that_refuses_is_named_without_its_password(
    world, monkeypatch, scheme, refusal
):
    with Gateway() as gateway, proxy_to(gateway, refusal=refusal) as proxy:
        monkeypatch.setitem(world.env, "ALL_PROXY", f"{scheme}://me:hunter2@{proxy.address}")
        with pytest.raises(
            askllm.UnavailableError, match=f"proxy {proxy.address}.*NO_PROXY"
        ) as caught:
            await ask(world, "https://api.test/v1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "value", ["ftp://me:hunter2@p", "http://me:hunter2/x@p", "me:12#hunter2@p"]
)
def test_an_unusable_proxy_is_an_error_and_no_reason_to_go_direct(value):
    with pytest.raises(askllm.InvalidInputError, match="HTTPS_PROXY is not") as caught:
        proxy_for("https://api.test", {"https": value})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "exceptions", "is_direct"),
    [
        *((host, "", True) for host in ("localhost", "a.localhost.", "127.0.0.2", "[::1]")),
        *(
            ("API.corp.test", entry, True)
            for entry in ("*", "x, Corp.test", ".corp.test.", "*.test")
        ),
        ("corp.test", ".corp.test", True),
        ("notcorp.test", "corp.test", False),
        ("10.1.2.3", "x 10.0.0.0/8", True),
        ("11.1.2.3", "10.0.0.0/8,::/0", False),
        ("[fd00::5]:8000", "fd00::/8", True),
        ("corp.test:8000", "corp.test:8000", True),
        ("corp.test:8001", "corp.test:8000", False),
    ],
)
def test_what_goes_direct(host, exceptions, is_direct):
    proxy = proxy_for(f"http://{host}/v1", {"http": "proxy", "no": exceptions})
    assert proxy == (None if is_direct else "http://proxy:1080")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
async def test_a_named_certificate_is_trusted_on_localhost(
    world, monkeypatch, certificate, tls, variable
):
    with Gateway(tls) as gateway:
        url = f"https://localhost:{gateway.server_port}"
        with pytest.raises(askllm.UnavailableError, match=r"not trusted.*SSL_CERT_FILE"):
            await ask(world, url)
        monkeypatch.setitem(
            world.env, variable, str(certificate if "FILE" in variable else certificate.parent)
        )
        assert await ask(world, url) == "ok"
        with pytest.raises(askllm.UnavailableError, match="not trusted"):
            await ask(world, gateway.url)  # which the certificate does not name
    assert len(gateway.requests) == 1


async def test_a_missing_certificate_file_fails_only_what_needs_it(world, monkeypatch):
    monkeypatch.setitem(world.env, "SSL_CERT_FILE", str(world.home / "gone.pem"))
    with Gateway() as gateway:
        assert await ask(world, gateway.url) == "ok"
        with pytest.raises(askllm.InvalidInputError, match=r"SSL_CERT_FILE names .*gone\.pem"):
            await ask(world, gateway.url.replace("http", "https"))
