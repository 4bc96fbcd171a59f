"""Sockets, who gets to serve one, and WebSockets over them."""

import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
import trio.testing

from askllm.system import daemon
from askllm.system.locks import is_held
from askllm.system.websocket import HANDSHAKE_SECONDS, LinkClosedError, open_link


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("folder", ["short", "long é " * 30])
def test_a_socket_is_its_owners_alone_at_any_length_of_path(tmp_path, folder):
    path = tmp_path / folder / "a.sock"
    path.parent.mkdir()
    path.parent.chmod(0o777)
    claim = daemon.claim(path)
    assert (mode(path), mode(path.parent)) == (0o600, 0o700)
    with daemon.connect(path) as client, claim.listener.accept()[0] as served:
        client.sendall(b"hello")
        assert served.recv(5) == b"hello"
    claim.give_up()
    assert list(path.parent.iterdir()) == []


def test_another_users_folder_is_refused(tmp_path, monkeypatch):
    claim = daemon.claim(tmp_path / "a.sock")
    monkeypatch.setattr("os.getuid", lambda: tmp_path.stat().st_uid + 1)
    for use in (daemon.connect, daemon.claim):
        with pytest.raises(PermissionError, match="another user"):
            use(claim.path)
    claim.give_up()


def test_one_claim_wins_and_a_dead_daemons_file_is_no_obstacle(tmp_path):
    path = tmp_path / "a.sock"
    path.touch()
    with ThreadPoolExecutor(20) as pool:
        (winner,) = filter(None, pool.map(daemon.claim, [path] * 20))
    winner.give_up()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("way", ["steps aside", "loses its folder", "loses its socket"])
def test_a_daemon_that_leaves_spares_its_successor(tmp_path, way):
    path = tmp_path / "broker/a.sock"
    old = daemon.claim(path)
    if way == "loses its folder":
        shutil.rmtree(path.parent)
    else:
        if way == "loses its socket":
            path.unlink()
        old.step_aside()
    new = daemon.claim(path)
    assert old.can_be_found == (way == "steps aside")
    old.step_aside()
    old.give_up()
    assert sorted(file.name for file in path.parent.iterdir()) == ["a.lock", "a.sock"]
    assert is_held(path.with_suffix(".lock"))
    daemon.connect(path).close()
    new.give_up()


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
