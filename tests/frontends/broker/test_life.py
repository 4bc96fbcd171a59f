"""Starting, finding and ending the broker."""

import contextlib
import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest
import trio

import askllm
from askllm.frontends.broker import control, life, server
from askllm.frontends.broker.sources import Sources
from askllm.system import broker, daemon
from askllm.system.websocket import open_link
from tests.support.world import ASKLLM, KEYS, eventually

RELEASED_FIELDS = {"pid", "version", "uptime_seconds", "calls", "running", "waiting"}


def left(brokers):
    return [
        path.name
        for path in brokers.folder.iterdir()
        if path.stat().st_size or path.suffix != ".log"
    ]


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def call(prompt, provider="ollama"):
    return "tools/call", {"name": "ask-llm", "arguments": {"provider": provider, "prompt": prompt}}


async def test_one_run_by_hand_is_used_and_status_and_stop_find_it(world, mock, brokers, nursery):
    del world.env["ASK_LLM_BROKER"]
    world.stand_in("claude", "time.sleep(600)")
    run = partial(trio.run_process, env=world.env, stdout=subprocess.PIPE)
    process = await nursery.start(run, [*ASKLLM, "broker"])
    assert f"process {process.pid}" in (await process.stdout.receive_some()).decode()
    assert "already running" in world.run("broker").stdout

    async with world.serve(host="an-editor") as host:
        await host.request(*call("hello"))
        await host.begin(*call("a private question", "claude"))
        await eventually(lambda: brokers.running(lambda argv: str(world.bin / "claude") in argv))
        status, text = brokers.status(), world.run("broker", "status").stdout
        assert status.keys() >= RELEASED_FIELDS
        assert (status["pid"], status["calls"], status["running"]) == (process.pid, 1, 1)
        folder = str(world.project)
        caller = {"pid": host.process.pid, "folder": folder, "role": "mcp", "name": "an-editor"}
        assert status["callers"] == [caller]
        ((job,), (claude,)) = status["jobs"], status["processes"]
        assert (job["kind"], job["project"], claude["name"]) == ("ask", folder, "claude")
        assert status["memory_bytes"] > claude["memory_bytes"] > 0
        assert [word for word in ("an-editor", job["id"], "MB") if word not in text] == []
        seen = f"{text} {status} {psutil.Process(process.pid).environ()}"
        assert [word for word in (*KEYS.values(), "private question") if word in seen] == []

        started = psutil.Process(process.pid).children(recursive=True)
        assert world.run("broker", "stop").stdout == f"Stopped the broker, process {process.pid}.\n"
        assert all(map(has_ended, started))
        assert left(brokers) == []
    assert await process.wait() == 0
    await process.stdout.aclose()
    none = world.run("broker", "status")
    assert (none.returncode, none.stdout) == (3, "No broker is running.\n")


async def test_it_ends_itself_when_idle_but_sees_a_background_job_through(world, mock, brokers):
    async with world.serve(ASK_CODEX_BROKER_IDLE_MS="1") as host:
        await host.call("ask-llm", provider="ollama", prompt="[[delay:1]]", background=True)
        (request,) = await eventually(mock.asked)
    await eventually(lambda: not world.processes())
    assert not request.abandoned
    assert left(brokers) == []


async def test_twenty_starters_give_one_broker_after_a_kill_in_mid_start(world, brokers):
    environ = world.env | {"ASK_LLM_STATE_DIR": str(world.home / ("long é " * 25) / "state")}
    path = broker.socket_path(environ)
    assert broker.start(path, environ)
    doomed = psutil.Process(daemon.holder(path)[0])
    doomed.kill()
    await eventually(lambda: has_ended(doomed))

    def starter(_):
        with broker.reach("status", environ) as connection, connection.makefile() as reply:
            return json.loads(reply.readline())["pid"]

    with ThreadPoolExecutor(20) as pool:
        (pid,) = set(pool.map(starter, range(20)))
    assert [process.pid for process in brokers.processes()] == [pid]


async def test_a_suspended_one_is_passed_over_until_it_wakes_and_can_be_stopped(
    world, brokers, monkeypatch
):
    process = brokers.start()
    with monkeypatch.context() as patch:
        patch.setattr(broker, "_READY", 0)
        process.send_signal(signal.SIGSTOP)
        assert broker.reach("status", world.env) is None
    done = world.run("broker", "status")
    assert (done.returncode, "suspended" in done.stderr) == (1, True)
    process.send_signal(signal.SIGCONT)
    await eventually(lambda: not list(brokers.folder.glob("*.silent")))
    assert brokers.start() == process

    process.send_signal(signal.SIGSTOP)
    assert world.run("broker", "stop").returncode == 0
    await eventually(lambda: has_ended(process))
    assert left(brokers) == []


async def test_after_an_upgrade_it_finishes_with_its_own_code_and_makes_way(world, mock, brokers):
    copy = world.home / "installed/askllm"
    shutil.copytree(Path(askllm.__file__).parent, copy)
    world.env["PYTHONPATH"] = str(copy.parent)
    world.forks = None
    async with world.serve() as host:
        (old,) = brokers.processes()
        (copy / "features/doctor/run.py").write_text("raise RuntimeError('new code')")
        reply = await host.request("tools/call", {"name": "diagnose", "arguments": {}})
        assert f"running as process {old.pid}" in str(reply)

        async with world.serve():
            await eventually(lambda: has_ended(old))
            assert len(brokers.processes()) == 1
        await host.request(*call("hello"))
    assert len(mock.asked()) == 1


async def test_with_its_folder_deleted_it_finishes_and_leaves_its_successor_alone(
    world, mock, brokers
):
    async with world.serve() as host, trio.open_nursery() as calls:
        (old,) = brokers.processes()
        replies = []

        async def ask():
            replies.append(await host.request(*call("[[delay:5]][[say:worth the wait]]")))

        calls.start_soon(ask)
        await eventually(mock.asked)
        shutil.rmtree(world.home / "state")
        new = await trio.to_thread.run_sync(brokers.start)
        await eventually(lambda: has_ended(old) and replies)
        assert "worth the wait" in str(replies)
        assert brokers.start() == new != old
    assert len(mock.asked()) == 1


class Stage:
    """A broker's life on the virtual clock."""

    def __init__(self, claim, nursery, idle):
        self.has_work = self.is_outdated = False
        self.left_at = None
        self.life = life.Life(
            claim,
            nursery,
            idle,
            has_work=lambda: self.has_work,
            is_outdated=lambda: self.is_outdated,
        )
        nursery.start_soon(self._run)

    async def _run(self):
        await self.life.run()
        self.left_at = trio.current_time()


@pytest.fixture
def claim(world):
    claim = daemon.claim(broker.socket_path(world.env))
    yield claim
    claim.give_up()


async def test_it_waits_for_its_starter_its_callers_and_their_jobs(claim, nursery, autojump_clock):
    stage = Stage(claim, nursery, idle=0.001)
    await trio.sleep(life.FIRST_CALLER_SECONDS - 1)
    with stage.life.held(firmly=False):
        await trio.sleep(1000)
        stage.has_work = True
    await trio.sleep(1000)
    assert stage.left_at is None
    stage.has_work = False
    await trio.sleep(life.LOOK_EVERY + 1)
    assert stage.left_at


async def test_an_outdated_one_waits_for_work_but_not_for_an_idle_host(
    claim, nursery, autojump_clock
):
    stage, path = Stage(claim, nursery, idle=600), claim.path
    with stage.life.held(firmly=False):
        with stage.life.held():
            stage.is_outdated = True
            await trio.sleep(1000)
            assert (stage.left_at, path.exists(), claim.can_be_found) == (None, False, True)
        await trio.sleep(2)
        assert stage.left_at


async def test_strays_and_status_calls_do_not_keep_it(world, claim, mock_clock, caplog):
    async def reply_to(data):
        connection = trio.socket.from_stdlib_socket(daemon.connect(claim.path))
        async with trio.SocketStream(connection) as stream:
            with contextlib.suppress(trio.BrokenResourceError):
                await stream.send_all(data)
                return b"".join([piece async for piece in stream])
        return b""

    mock_clock.autojump_threshold = 0.05
    async with trio.open_nursery() as tasks:
        tasks.start_soon(server.serve, claim, Sources(world.project), 60)
        unknown = broker.hello("other", {})
        endless = b"x" * (server.HELLO_BYTES + 1)
        for stray in (b"\xff\n", b"[]\n", b"[" * 10**5 + b"\n", b'{"role": 1}\n', unknown, endless):
            assert await reply_to(stray) == b""
        assert trio.current_time() == 0
        assert await reply_to(b"") == b""
        assert trio.current_time() == server.HELLO_SECONDS
        assert json.loads(await reply_to(broker.hello("status", {})))["callers"] == []
    assert trio.current_time() == pytest.approx(60, abs=1)
    assert (list(claim.path.parent.iterdir()), caplog.text) == ([], "")


def test_what_dead_brokers_left_is_cleared(world, claim):
    folder, own_log = claim.path.parent, f"{broker.build()}-elsewhere.log"
    alive = daemon.claim(folder / "0.0.2-alive.sock")
    stale = ["log", "0.0.1-a.sock", "0.0.1-a.silent", "0.0.1-b.lock", "0.0.1-c.log"]
    for name in (*stale, f"{'a' * 20}.sock", f"{'a' * 20}.homes/1/file", own_log):
        world.write(folder / name, "")
    server.clear_stale(folder)
    kept = {path.name for one in (claim, alive) for path in (one.path, one.lock.path)}
    assert {path.name for path in folder.iterdir()} == kept | {own_log}
    alive.give_up()


async def test_a_broker_that_served_codex_alone_is_still_found_and_stopped(world, nursery):
    claim = daemon.claim(broker.folder(world.env) / f"{'a' * 20}.sock")
    heard = []

    async def as_released():
        async with trio.SocketListener(trio.socket.from_stdlib_socket(claim.listener)) as listener:
            while {"type": "stop"} not in heard:
                async with open_link(await listener.accept(), accept=True) as link:
                    heard.append(json.loads(await link.receive()))
                    await link.send(b'{"type": "status", "pid": 7}')
        claim.give_up()

    nursery.start_soon(as_released)
    for order in ("status", "stop"):
        replies = await trio.to_thread.run_sync(list, control.tell_all(world.env, order))
        assert replies == [{"pid": 7}]
    assert heard == [{"type": "askstatus"}, {"type": "stop"}]
