"""Sockets, who gets to serve one, and WebSockets over them."""

import stat

import pytest
import trio
import trio.testing

from askllm.system import daemon
from askllm.system.websocket import HANDSHAKE_SECONDS, LinkClosedError, open_link


@pytest.mark.parametrize("folder", ["short", "long é " * 30])
async def test_a_socket_is_its_owners_alone_at_any_length_of_path(tmp_path, folder):
    path = tmp_path / folder / "a.sock"
    async with (
        daemon.open_listener(path) as listener,
        await daemon.connect(path) as client,
        await listener.accept() as served,
    ):
        await client.send_all(b"hello")
        assert await served.receive_some() == b"hello"
        assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]
    assert not path.exists()


async def test_one_claim_wins_and_a_dead_daemons_file_is_no_obstacle(tmp_path):
    path = tmp_path / "a.sock"
    path.touch()
    async with daemon.claim(path) as first, daemon.claim(path) as second:
        assert (bool(first), second, daemon.is_claimed(path)) == (True, None, True)
    assert list(tmp_path.iterdir()) == []


async def test_a_claim_waits_for_a_daemon_that_is_leaving(tmp_path, nursery):
    path, won = tmp_path / "a.sock", trio.Event()

    async def succeed():
        async with daemon.claim(path) as listener:
            assert listener
            won.set()

    async with daemon.claim(path) as leaving:
        await leaving.aclose()
        nursery.start_soon(succeed)
        await trio.testing.wait_all_tasks_blocked()
        assert not won.is_set()
    await won.wait()


@pytest.mark.parametrize("accept", [False, True])
@pytest.mark.parametrize(("leaves", "seconds"), [(True, 0), (False, HANDSHAKE_SECONDS)])
async def test_a_handshake_ends_when_the_peer_leaves_or_stays_silent(
    autojump_clock, accept, leaves, seconds
):
    ours, theirs = trio.testing.memory_stream_pair()
    if leaves:
        await theirs.aclose()
    with pytest.raises(LinkClosedError):
        async with open_link(ours, accept=accept):
            pass
    assert trio.current_time() == seconds
