"""Which daemon reviews an edit, and that only one does."""

import json
import shutil
import threading
from functools import partial

import pytest
import trio

from askllm.pair import claims, consent, wake
from askllm.pair.project import Project
from askllm.pair.records import h16
from askllm.pair.session import Session
from askllm.pair.supervisor import Message, Supervisor
from askllm.pair.turn_end import objections
from askllm.system import broker, daemon, locks
from tests.pair.host import BUG, FIXED, NEVER, TITLE, Host, careful_reviewer, context, own_service
from tests.support.world import eventually


def owing(world, project):
    """A session with one edit that awaits its review."""
    session = Session(project, h16("one"))
    session.open()
    session.record_edit(str(world.write(project.root / "cart.py", BUG)), "Edit", "")
    return session


async def supervise(session, open_service=own_service):
    """As a daemon that leaves once it owes nothing."""
    retiring = trio.Event()
    retiring.set()
    supervisor = Supervisor(str(session.project.root), open_service, retiring)
    supervisor.tell(Message(session.name, True, session.project.environ))
    supervisor.tell(Message(session.name, False, session.project.environ))  # still a hurry
    await supervisor.run()


def told(session):
    return "\n".join(verdict.message for verdict in session.drain())


async def test_two_daemons_that_know_of_an_edit_review_it_once(world, mock, host):
    host.mark(**NEVER)
    session = owing(world, host.project)
    async with trio.open_nursery() as tasks:
        for _ in range(2):
            tasks.start_soon(supervise, session)
    assert (len(mock.asked()), len(host.log())) == (1, 1)
    assert TITLE in told(session)
    assert not list(host.project.state.glob("*.lock"))


async def test_a_review_whose_daemon_stops_is_reported_and_not_paid_twice(world, mock, host):
    host.mark()
    session = owing(world, host.project)
    mock.script = lambda request: "[[delay:99]]"
    async with trio.open_nursery() as second, trio.open_nursery() as first:
        first.start_soon(supervise, session)
        await eventually(mock.asked)
        second.start_soon(supervise, session)
        first.cancel_scope.cancel()
    assert "could not review: the daemon ended" in told(session)
    assert (len(mock.asked()), session.edits(), list(session.folder.glob("*.sent"))) == (1, [], [])

    mock.script = careful_reviewer
    await supervise(owing(world, host.project))
    assert TITLE in told(session)


async def test_a_suspended_daemon_loses_its_file_and_gives_up_on_waking(
    world, mock, host, monkeypatch
):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0.1)
    monkeypatch.setattr(claims, "SILENT_SECONDS", 0)
    monkeypatch.setattr(claims, "_BEAT_SECONDS", 0.01)
    host.mark()
    session, woken, keep = owing(world, host.project), trio.Event(), claims._keep

    async def suspended(*arguments):
        monkeypatch.setattr(claims, "_keep", keep)
        await woken.wait()
        await keep(*arguments)

    monkeypatch.setattr(claims, "_keep", suspended)
    async with claims.claimed(session, session.edits()[0].file):
        await supervise(session)
        woken.set()
        await trio.sleep_forever()
    assert TITLE in told(session)


async def test_a_project_whose_git_hangs_does_not_stall_another(world, host, monkeypatch):
    host.mark()
    world.write(world.home / "slow/.codex-pair/context.md", host.project.marker.read_text())
    slow, quick = owing(world, Project(world.home / "slow", world.env)), owing(world, host.project)
    is_asked, may_answer = threading.Event(), threading.Event()

    def doubt(project):
        if project.root == slow.project.root:
            is_asked.set()
            may_answer.wait(60)
        return "it is slow" if project.root == slow.project.root else ""

    monkeypatch.setattr(consent, "_doubt", doubt)
    async with trio.open_nursery() as tasks:
        tasks.start_soon(supervise, slow)
        await eventually(is_asked.is_set)
        await supervise(quick)
        still_owed = slow.edits()
        may_answer.set()
    assert still_owed
    assert TITLE in told(quick)


@pytest.mark.parametrize("does_it", [True, False])
async def test_an_earlier_releases_supervisor_goes_first(world, mock, host, does_it):
    host.mark()
    session = owing(world, host.project)
    earlier = daemon.claim(host.project.user_folder / f"{host.project.name}-0.1.0.sock")
    async with trio.open_nursery() as tasks:
        tasks.start_soon(supervise, session)
        connection, _ = await trio.to_thread.run_sync(earlier.listener.accept)
        with connection, connection.makefile() as text:
            message = json.loads(await trio.to_thread.run_sync(text.read))
        if does_it:
            session.settle(*session.edits())
        else:
            earlier.give_up()
    earlier.listener.close()
    earlier.lock.release()
    assert (message["session"], message["hurry"]) == (session.name, True)
    assert message["environ"]["CODEX_PAIR_IDLE_MS"] == "0"
    assert len(mock.asked()) == (not does_it)


@pytest.mark.parametrize("waits", [True, False])
def test_suspended_daemons_hold_no_hook_and_open_no_gate(world, host, monkeypatch, waits):
    monkeypatch.setattr(wake, "_REMIND_SECONDS", 0)
    monkeypatch.setattr(wake, "_BROKER_SECONDS", 0)
    monkeypatch.setattr(wake, "_ALONE_SECONDS", 0)
    host.mark()
    session = owing(world, host.project)
    paths = [broker.socket_path(world.env, pairing_alone=alone) for alone in (False, True)]
    deaf = list(map(daemon.claim, paths))
    wait = partial(wake.wait_until, is_done=host.is_settled, seconds=60)
    (wait if waits else wake.wake)(session, hurry=True)
    for each in deaf:
        each.listener.setblocking(False)
        with each.listener.accept()[0] as connection, connection.makefile() as text:
            assert json.loads(text.read())["folder"] == str(world.project)
        each.give_up()
    assert "does not answer" in told(session)
    assert "still reviewing cart.py" in objections(session)[0]


def test_a_hook_in_a_sandbox_uses_no_daemon_that_serves_other_projects(world, host, monkeypatch):
    started = set()
    monkeypatch.setattr(broker, "start", lambda path, _: started.add(path) or True)
    host.mark(broker="true")
    wake.wake(owing(world, Project(world.project, world.env | {"SANDBOX_RUNTIME": "1"})))
    (path,) = started
    assert path.name.startswith("pairing-")
    assert host.project.name in path.name


async def test_a_broker_that_starts_takes_over_and_pairings_own_daemon_leaves(world, mock, host):
    host.mark(**NEVER)
    host.edit()
    (alone,) = host.daemons()
    assert broker.reach("status", world.env) is None  # servers and commands do not use it
    host.mark(broker="true", blockOn="HIGH", **NEVER)
    assert TITLE in host.stop()["reason"]
    (shared,) = set(host.daemons()) - {alone}
    listed = json.loads(world.run("broker", "status", "--json").stdout)
    paired = {one["pid"]: (one["pairing_alone"], one["paired"]) for one in listed}
    root = str(world.project)
    assert paired == {alone.pid: (True, [root]), shared.pid: (False, [root])}

    other = Host(world, "two")
    host.mark(broker="true")
    world.env["ASK_LLM_BROKER"] = "0"
    shared.suspend()
    assert "no concerns" in context(other.edit("till.py", FIXED))
    shared.resume()
    del world.env["ASK_LLM_BROKER"]
    for each in (host, other):
        each.fire("SessionEnd")
    await eventually(lambda: host.daemons() == [shared])
    assert len(mock.asked()) == 2


async def test_one_daemon_serves_all_projects_and_can_lose_its_folder(world, mock, host):
    host.mark(debounceMs=1)
    world.write(world.home / "second/.codex-pair/context.md", host.project.marker.read_text())
    may_answer = threading.Event()
    mock.script = lambda request: may_answer.wait(60) and careful_reviewer(request)
    host.edit()
    host.edit(world.home / "second/till.py", FIXED)
    await eventually(lambda: len(mock.asked()) == 2)
    assert len(host.daemons()) == 1
    shutil.rmtree(broker.folder(world.env))
    host.fire("UserPromptSubmit")
    await eventually(lambda: len(host.daemons()) == 2)
    may_answer.set()
    await eventually(lambda: len(list(world.home.parent.rglob("pending/*.json"))) == 2)
    said = context(host.fire("UserPromptSubmit"))
    assert (TITLE in said, "till.py — no concerns" in said) == (True, True)
    assert len(mock.asked()) == 2
