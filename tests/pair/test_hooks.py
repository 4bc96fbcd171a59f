"""The hooks and the daemon, as processes."""

import sys

import pytest
import trio

from askllm.frontends.hooks.events import joined
from askllm.frontends.hooks.payloads import EVENTS
from askllm.pair.marker import find_root
from askllm.pair.records import h16
from askllm.pair.session import Session, Verdict
from tests.frontends.broker.support import Brokers
from tests.mock import say
from tests.pair.host import BUG, FIXED, NEVER, TITLE, Host, context
from tests.providers.codex.support import app_servers, routes
from tests.support.world import eventually


def files_of(world):
    return sorted(world.home.parent.rglob("*"))


def imported_by_an_edit(host):
    file = str(host.world.write("cart.py", BUG))
    argv = [sys.executable, "-X", "importtime", "-P", "-m", "askllm", "hook", "PostToolUse"]
    payload = host.payload(tool_name="Write", tool_input={"file_path": file})
    unmeasured = {"COVERAGE_PROCESS_CONFIG": ""}  # `make coverage` would add its own imports
    lines = host.world.run_program(argv, stdin=payload, **unmeasured).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_without_a_marker_nothing_is_written_or_started(world, mock, host):
    file = str(world.write("cart.py", BUG))
    before = files_of(world)
    for event in EVENTS:
        assert host.fire(event, tool_name="Edit", tool_input={"file_path": file}) == {}
    assert (files_of(world), world.processes(), mock.requests) == (before, [], [])


def test_a_hook_imports_nothing_heavy(host):
    without_marker = imported_by_an_edit(host)
    assert "askllm.pair.marker" in without_marker
    assert not without_marker & {"typing", "pathlib", "hashlib", "subprocess", "socket"}
    host.mark(**NEVER)
    with_marker = imported_by_an_edit(host)
    assert "askllm.pair.wake" in with_marker
    assert not with_marker & {"trio", "attrs", "msgspec", "platformdirs", "cyclopts", "tomllib"}


def test_the_search_for_a_marker_ends_at_home(world, host):
    host.mark()
    deep = world.project / "a/b"
    assert find_root(str(deep), str(world.project)) == str(world.project)
    assert find_root(str(deep), str(deep.parent)) is None


@pytest.mark.parametrize("variable", ["CODEX_PAIR_DISABLED", "ASK_LLM_DEPTH"])
def test_switched_off(world, host, variable):
    host.mark()
    world.env[variable] = "1"
    assert host.edit() == {}
    assert not host.project.state.exists()


def test_with_no_debounce_the_edit_hook_gives_the_verdict(mock, host):
    host.mark(blockOn="HGIH")
    output = host.edit()
    assert TITLE in context(output)
    assert output["continue"] is True
    assert output["systemMessage"].endswith(context(output))
    assert "`blockOn` is 'HGIH'" in output["systemMessage"]
    marker = host.project.marker
    assert host.edit(marker, marker.read_text()) == {}  # no review, and no second warning
    assert len(mock.asked()) == 1


async def test_twenty_quick_edits_give_one_review_by_one_process(world, mock, host):
    host.mark(**NEVER)
    for number in range(20):
        assert host.edit(content=f"{BUG}version = {number}\n") == {}
    assert len(host.daemons()) == 1
    host.stop()
    await eventually(host.is_settled)
    (request,) = mock.asked()
    assert "version = 19" in request.prompt


@pytest.mark.usefixtures("ready_daemon")
async def test_verdicts_go_once_to_their_own_conversation_while_they_hold(world, host):
    host.mark(debounceMs=1)
    other, leaver = Host(world, "two"), Host(world, "three")
    host.edit("mine.py")
    await eventually(host.is_settled)
    other.edit("theirs.py")
    leaver.edit("stale.py")
    await eventually(host.is_settled)
    world.write("stale.py", FIXED)
    assert leaver.fire("UserPromptSubmit") == {}
    leaver.fire("SessionEnd")
    # From a folder with no marker, the conversation's earlier edit leads to the project.
    mine = context(host.fire("UserPromptSubmit", cwd=str(world.home)))
    theirs = context(other.fire("UserPromptSubmit"))
    assert ("mine.py" in mine, "theirs.py" in mine) == (True, False)
    assert ("mine.py" in theirs, "theirs.py" in theirs) == (False, True)
    assert host.fire("UserPromptSubmit") == {}


async def test_a_review_has_the_environment_of_its_own_hook(world, mock, host):
    host.mark()
    host.edit()
    world.env["ASK_OLLAMA_MODEL"] = "llama4:8b"
    host.edit()
    assert [request.model for request in mock.asked()] == ["qwen3.8:27b", "llama4:8b"]
    assert len(host.daemons()) == 1
    assert not [f for f in files_of(world) if f.is_file() and b"made-up" in f.read_bytes()]


async def test_the_daemon_leaves_when_idle_or_when_its_sessions_end(world, mock, host):
    host.mark(**NEVER)
    host.edit()
    host.fire("SessionEnd")
    await eventually(lambda: not world.processes())
    assert not mock.requests
    host.mark()
    world.env["CODEX_PAIR_IDLE_MS"] = "1"
    assert TITLE in context(host.edit())
    await eventually(lambda: not world.processes())


@pytest.mark.usefixtures("ready_daemon")
async def test_only_findings_cost_the_host_another_request(world, host):
    host.mark(debounceMs=1)
    host.edit(content=FIXED)
    await eventually(host.is_settled)
    output = host.stop()
    assert list(output) == ["systemMessage"]
    assert "no concerns" in output["systemMessage"]
    host.edit()
    await eventually(host.is_settled)
    assert host.stop(again=True) == {}
    assert TITLE in context(host.stop())


@pytest.mark.usefixtures("ready_daemon")
def test_the_gate_waits_for_the_review_and_holds_three_times(world, host, repository):
    host.mark(blockOn="high", **NEVER)
    host.edit()
    outputs = [host.stop(again) for again in (False, True, True, True)]
    assert [output.get("decision") for output in outputs] == ["block"] * 3 + [None]
    assert TITLE in outputs[2]["reason"]
    assert list(outputs[3]) == ["systemMessage"]
    assert "decision" not in Host(world, "two").stop()
    assert host.stop()["decision"] == "block"  # a new turn
    repository.git("add", "cart.py")
    repository.git("commit", "-m", "Add the cart")
    assert host.stop() == {}


@pytest.mark.parametrize("reply", ["[[quota]]", "[[delay:60]]", say("Looks fine.")])
@pytest.mark.usefixtures("ready_daemon")
def test_a_failed_review_neither_blocks_nor_loops(mock, host, repository, reply):
    host.mark(blockOn="HIGH", timeoutMs=1500 if "delay" in reply else None, **NEVER)
    mock.script = lambda _: reply
    host.edit()
    output = host.stop()
    assert list(output) == ["systemMessage"]
    assert "could not review" in output["systemMessage"]
    assert host.stop() == {}
    assert len(host.log()) == 1


@pytest.mark.usefixtures("ready_daemon")
def test_the_gate_lets_go_of_a_host_that_does_not_say_that_it_was_held(host):
    host.mark(blockOn="HIGH")
    host.edit()
    assert [host.fire("Stop").get("decision") for _ in range(4)] == ["block"] * 3 + [None]
    host.fire("UserPromptSubmit")
    assert host.fire("Stop")["decision"] == "block"


def test_a_failure_is_not_cut_to_make_room_for_clean_verdicts():
    clean = [Verdict("codex-pair OK: fine", file=f"{number}.py") for number in range(9)]
    text = joined([*clean, Verdict("codex-pair ERROR: could not review", file="a.py")])
    assert text.startswith("codex-pair ERROR")
    assert "2 more" in text


def test_pairing_turned_on_in_mid_turn_leaves_earlier_work_alone(world, mock, host, repository):
    world.write("by_the_user.py", BUG)
    host.mark()
    assert (host.stop(), mock.asked()) == ({}, [])


@pytest.mark.usefixtures("ready_daemon")
def test_catch_up_takes_what_changed_in_this_turn(world, mock, host, repository):
    host.mark()
    world.write("by_the_user.py", BUG)
    host.fire("UserPromptSubmit")
    repository.write({"by_shell.py": BUG, ".env": "A=1", "a.bin": b"\0\1\2" * 9, "a.png": "x"})
    assert "by_shell.py" in context(host.stop())
    assert host.stop() == {}
    assert [record["file"] for record in host.log()] == [str(world.project / "by_shell.py")]
    repository.write({f"{number}.py": FIXED for number in range(11)})
    assert "more than 10 files" in host.stop()["systemMessage"]
    assert len(mock.asked()) == 11
    host.mark(catchUpOnStop="off")
    assert host.stop() == {}


@pytest.mark.usefixtures("ready_daemon")
def test_a_registry_that_cannot_be_written_costs_no_review(world, host):
    host.mark()
    world.env["CODEX_PAIR_SESSION_REGISTRY_ROOT"] = str(world.write(world.home / "a-file", ""))
    assert TITLE in context(host.edit())


@pytest.mark.usefixtures("ready_daemon")
def test_a_notebook_edit_is_seen(world, host):
    host.mark()
    world.write("a.ipynb", '{"cells": []}')
    output = host.fire(
        "PostToolUse", tool_name="NotebookEdit", tool_input={"notebook_path": "a.ipynb"}
    )
    assert "a.ipynb — no concerns" in context(output)


async def test_killing_the_daemon_stalls_nothing_and_leaves_no_codex(world, mock, host):
    world.install("codex")
    host.mark(reviewer=None, blockOn="HIGH", **NEVER)
    mock.script = lambda request: "[[delay:99]]"
    host.edit()

    async def kill():
        await eventually(mock.asked)
        (daemon,) = host.daemons()
        children = daemon.children(recursive=True)
        assert any("codex" in " ".join(child.cmdline()) for child in children)
        daemon.kill()
        await eventually(lambda: not set(children) & set(world.processes()))

    async with trio.open_nursery() as tasks:
        tasks.start_soon(kill)
        output = await trio.to_thread.run_sync(host.stop)
    assert [request.abandoned for request in mock.asked()] == [True]
    assert "could not review: the daemon ended" in str(output)


async def test_reviews_are_warm_and_share_codex_with_a_window(world, mock, host):
    world.install("codex")
    host.mark(reviewer=None, broker="true")
    assert TITLE in context(host.edit())
    assert mock.asked()[0].body["text"]["format"]["strict"] is True
    await eventually(lambda: app_servers(world))
    assert "no concerns" in context(host.edit(content=FIXED))
    async with world.serve() as window:
        await window.call("ask-llm", provider="codex", prompt="Hello")
    assert (routes(mock), len(app_servers(world))) == (["exec", "warm", "warm"], 1)


def test_a_daemon_that_cannot_start_is_reported(world, host):
    host.mark()
    world.write(world.home / "broken/trio.py", "raise ImportError")
    world.env["PYTHONPATH"] += f":{world.home / 'broken'}"
    assert "could not review: the daemon keeps ending" in context(host.edit())


def test_the_end_of_a_turn_reports_a_daemon_that_cannot_be_reached(world, host):
    host.mark()
    session = Session(host.project, h16(host.session))
    session.open()
    session.record_edit(str(world.write("cart.py", BUG)), "Edit", "")
    world.write(Brokers(world).folder, "a file, where its socket's folder should be")
    assert "could not review: the daemon cannot be reached" in host.stop()["systemMessage"]
    assert host.is_settled()


@pytest.mark.parametrize(
    "stdin",
    [b"", b"\xff\x00{", b"[]", b"[" * 100_000, b'{"cwd": "\\u0000", "tool_input": 7}'],
    ids=["empty", "binary", "list", "deep", "mistyped"],
)
def test_garbage_on_stdin(world, host, stdin):
    host.mark()
    done = world.run("hook", "PostToolUse", stdin=stdin)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Traceback" not in done.stderr


def test_an_unknown_event_is_no_order_to_block(world):
    done = world.run("hook", "PreCompact")
    assert (done.returncode, done.stdout) == (0, "")
    assert "one of PostToolUse" in done.stderr


@pytest.mark.parametrize("damage", [b"\xff{", b'{"file": 1, "path": [], "findings": 2}'])
@pytest.mark.usefixtures("ready_daemon")
async def test_damaged_state_breaks_nothing(world, host, damage):
    host.mark(debounceMs=1)
    host.edit()
    await eventually(host.is_settled)
    host.mark(blockOn="HIGH", **NEVER)
    host.edit("other.py", FIXED)
    host.stop()
    host.edit("other.py", FIXED)
    for file in [*host.project.state.rglob("*.json"), host.project.log]:
        file.write_bytes(damage)
    assert "decision" not in host.stop()
    assert world.run("pair", "status").returncode == 0
    host.edit()
    assert TITLE in host.stop()["reason"]


def test_a_tracked_marker_sends_nothing_until_it_is_allowed(world, mock, host, repository):
    host.mark()
    repository.commit()
    output = host.edit()
    assert list(output) == ["systemMessage"]  # for the user: the model is not asked to consent
    assert "askllm pair allow" in output["systemMessage"]
    assert (host.edit(), host.stop()) == ({}, {})
    assert (mock.requests, world.processes()) == ([], [])
    assert list(host.project.folder.iterdir()) == [host.project.marker]
    before = repository.snapshot()
    assert world.run("pair", "allow").returncode == 0
    assert repository.snapshot() == before
    assert TITLE in context(host.edit())
    world.run("pair", "revoke")
    assert host.edit(content=FIXED) == {}
    assert len(mock.asked()) == 1


def test_a_tracked_link_to_a_markers_folder_needs_consent_too(world, host, repository):
    world.write("notes/context.md", "Rules.")
    (world.project / ".codex-pair").symlink_to("notes")
    repository.commit()
    assert "askllm pair allow" in host.edit()["systemMessage"]


@pytest.mark.usefixtures("ready_daemon")
def test_pi_has_the_same_engine_with_consent_and_no_gate(world, mock, host):
    pi = Host(world, flags=("--host", "pi"))
    pi.mark(blockOn="HIGH")
    world.write(".codex-pair/ignore", "private.py")
    world.env["ASK_OLLAMA_MODEL"] = "llama4:8b"
    assert "askllm pair allow" in pi.edit()["systemMessage"]
    assert pi.fire("Wait") == {}
    world.run("pair", "allow")
    assert (pi.edit("private.py"), pi.edit(), pi.stop()) == ({}, {}, {})
    (verdict,) = pi.fire("Wait")["verdicts"]
    assert (TITLE in verdict["message"], verdict["findings"]) == (True, True)
    assert pi.fire("Wait") == {"verdicts": [], "outstanding": 0}
    logged = [(record["verdict"], record["source"]) for record in pi.log()]
    assert logged == [("skipped", "pi"), ("concerns", "pi")]
    assert [request.model for request in mock.asked()] == ["llama4:8b"]
