"""Which server and token a pull request gets, and how its API is waited for."""

import contextlib

import pytest
import trio

from askllm.code_hosts.github.address import address_of, token_for
from askllm.code_hosts.github.api import Api
from askllm.code_hosts.remotes import remotes_in
from askllm.core.errors import AuthError, BadOutputError, QuotaError, RefusedError
from askllm.core.settings import Settings
from askllm.system.http import Response

API, CORP = "https://api.github.com", "https://git.corp.example/api/v3"
NOON = "Thu, 01 Jan 1970 12:00:00 GMT"


@pytest.mark.parametrize(
    ("remote", "environ", "api", "token"),
    [
        ("https://me:pw@github.com/acme/shop.git/", {}, API, "cloud"),
        ("git@github.com-work:acme/shop.git", {}, API, "cloud"),
        ("ssh://git@ssh.github.com:443/acme/shop", {"GH_HOST": "git.corp.example"}, API, "cloud"),
        ("git@git.corp.example:acme/shop", {}, CORP, ""),
        ("git@git.corp.example:acme/shop", {"GH_HOST": "git.corp.example"}, CORP, "enterprise"),
        ("/mirrors/acme/shop.git", {"GITHUB_API_URL": f"{CORP}/"}, CORP, "enterprise"),
        ("https://github.com.example/acme/shop", {}, "https://github.com.example/api/v3", ""),
        ("https://a.ghe.com/acme/shop", {}, "https://api.a.ghe.com", ""),
        ("https://a.ghe.com/acme/shop", {"GH_HOST": "a.ghe.com"}, "https://api.a.ghe.com", "cloud"),
    ],
)
async def test_a_remote_names_the_server_and_its_token(remote, environ, api, token, tmp_path):
    tokens = {"GH_TOKEN": "cloud", "GITHUB_TOKEN": "second", "GH_ENTERPRISE_TOKEN": "enterprise"}
    settings = Settings(tokens | environ | {"ASK_LLM_PATH": str(tmp_path)})
    address = address_of("7", remotes_in([("origin", remote)]), settings)
    assert (address.api, address.repository, address.number) == (api, "acme/shop", 7)
    assert await token_for(address, settings) == token


class Scripted:
    """In place of `Http`, so that time can be virtual. The last reply repeats."""

    def __init__(self, *replies):
        self.replies, self.urls = list(replies), []
        self.api = Api(API, "made-up", {})
        self.api._http = self

    @contextlib.asynccontextmanager
    async def request(self, method, url, **_):
        self.urls.append(url)
        status, headers, body = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        post, chunks = trio.open_memory_channel(1)
        with post:
            post.send_nowait(body)
        yield Response(status, headers, chunks)


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((429, {"retry-after": "17"}, b""), 17),
        (
            (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "43290", "date": NOON}, b""),
            90,
        ),
        ((403, {}, b'{"message": "You have exceeded a secondary rate limit"}'), 60),
        ((502, {}, b"<html>"), 1),
    ],
)
async def test_it_waits_as_it_is_told(reply, seconds, autojump_clock):
    assert await Scripted(reply, (200, {}, b"[1]")).api.get("/x", list[int]) == [1]
    assert trio.current_time() == seconds


@pytest.mark.parametrize(
    ("reply", "error", "words"),
    [
        ((429, {"retry-after": "3600"}, b""), QuotaError, "3600 s more"),
        ((429, {"retry-after": "0"}, b""), QuotaError, "300 s in all"),
        ((401, {}, b'{"message": "Bad made-up"}'), AuthError, r"Bad \[REDACTED\].*GH_TOKEN"),
        ((200, {}, b"<html>"), BadOutputError, "GITHUB_API_URL"),
        ((301, {"location": f"{API}.example/x"}, b""), RefusedError, "another server"),
        ((307, {"location": "http://api.github.com/x"}, b""), RefusedError, "another server"),
        ((200, {"link": f'<{API}@example/x>; rel="next"'}, b"[]"), RefusedError, "another server"),
        ((200, {"link": '</x>; rel="next"'}, b"[]"), RefusedError, "100 pages"),
    ],
)
async def test_it_gives_up_with_the_cause(reply, error, words, autojump_clock):
    server = Scripted(reply)
    with pytest.raises(error, match=words):
        await server.api.pages("/x", list[int])
    assert trio.current_time() <= 300
    assert all(url.startswith(f"{API}/") for url in server.urls)


async def test_a_renamed_repository_is_followed_page_by_page():
    links = f'<{API}/repositories/1/x?page=2>; rel="next", <{API}/last>; rel="last"'
    moved = 301, {"location": "/repositories/1/x"}, b""
    server = Scripted(moved, (200, {"link": links}, b"[1]"), (200, {}, b"[2]"))
    assert await server.api.pages("/x", list[int]) == [1, 2]
    assert server.urls[-1] == f"{API}/repositories/1/x?page=2"
