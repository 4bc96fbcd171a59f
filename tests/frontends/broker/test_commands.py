"""Commands that go through the broker: alike without it, and honest when it is lost."""

import json
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trio
import trio.testing

from askllm.core import limits, requests
from askllm.core.panel import Progress, Seat
from askllm.frontends.broker import wire
from askllm.frontends.broker.commands import Outbox
from askllm.frontends.cli import remote, running
from askllm.system import broker
from askllm.system.tasks import background_tasks
from tests.features.review.scene import SEATS, change, finding, payload
from tests.frontends.cli.test_interrupts import HALF, interrupted, is_stored, wait_until
from tests.github import shop
from tests.mock import big_text, say
from tests.support.in_process import run_here
from tests.support.world import ASKLLM

OFF = {"ASK_LLM_BROKER": "0"}
ASK = ("ask", "-p", "ollama")
REVIEW = ("review", "-p", SEATS, "--diff", "HEAD", "--fresh")
_VARYING = re.compile(r'job-\w+|\d[\d.]* ?m?s\b|"(\w*Ms|dispatchedAt|sessionId)": ?[^,\n]+')


def seen(done):
    return done.returncode, _VARYING.sub("", done.stdout), _VARYING.sub("", done.stderr)


@pytest.fixture
def through(world, brokers, monkeypatch):
    """Runs a command here, and fails if that does the work itself."""

    def run(*arguments, **env):
        with monkeypatch.context() as patch:
            patch.delattr(running.Connection, "_run_here")
            return run_here(world, *arguments, **env)

    return run


@pytest.fixture
def ready(world, brokers):
    """A forked broker's process, where it is not the point that a command starts one."""
    with world.broker() as forked:
        yield psutil.Process(forked.process.pid)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(remote, "PATIENCE_BEATS", 4)


def once(condition, action, run):
    """What `run` gives, with `action` done on the way."""
    ended = threading.Event()

    def act():
        wait_until(lambda: ended.is_set() or condition())
        assert not ended.is_set()
        action()

    with ThreadPoolExecutor() as threads:
        acting = threads.submit(act)
        try:
            done = run()
        finally:
            ended.set()
        acting.result()
    return done


def test_every_command_shows_what_it_shows_without_the_broker(world, mock, through):
    change(world)
    world.write("caf\udce9.py", "x = 1\n")
    mock.script = lambda asked: asked.prompt if len(asked.prompt) < 20 else say(payload(finding()))
    statuses = []
    for arguments in (
        (*ASK, "--json", "-f", "caf\udce9.py", "hi"),
        (*ASK, "[[auth]]"),
        (*ASK, "[[cap]]"),
        (*ASK, "--json", "-f", "absent.py", "hi"),
        ("compare", "-p", SEATS, "--json", "hi"),
        ("brainstorm", "-p", SEATS, "hi"),
        (*REVIEW, "--json", "--fail-on", "low"),
    ):
        alone = run_here(world, *arguments, ASK_LLM_HISTORY="0", **OFF)
        assert seen(through(*arguments, ASK_LLM_HISTORY="0")) == seen(alone)
        statuses.append(alone.returncode)
    assert statuses == [0, 1, 3, 2, 0, 0, 1]

    mock.script = lambda asked: "[[big:3000000]]" if "much" in asked.prompt else say("More.")
    assert through(*ASK, "much").stdout.strip() == big_text(3_000_000).strip()
    through(*ASK, "Remember the heron.")
    followed = through("ask", "-c", "And then?")
    assert (followed.stdout, "continuing job-" in followed.stderr) == ("More.\n", True)
    assert "heron" in json.dumps(mock.asked()[-1].body)


def test_what_belongs_to_the_commands_own_process_reaches_the_broker(world, mock, ready):
    """Its stderr, the file that it writes, its pipe, and the index of a git hook."""
    change(world)
    config = world.write(world.home / "config.toml", "no_such_key = 1\n")
    world.env["ASK_LLM_CONFIG"] = str(config)
    for arguments in ((*ASK, "hi"), (*ASK, "hi"), ("ask", "-c", "hi")):
        assert world.run(*arguments).stderr.count("no_such_key") == 1
    assert "ollama: 2 characters" in world.run(*ASK, "hi", GMCPT_LOG_LEVEL="info").stderr

    request = {"schemaVersion": 1, "requestId": "request-1", "role": "review", "readOnly": True}
    request = json.dumps(request | {"provider": "grok", "prompt": "Look."})
    mock.script = lambda asked: "[[auth]]"
    alone, done = (world.run("machine", stdin=request, **env) for env in (OFF, {}))
    assert seen(done) == seen(alone)
    assert (json.loads(done.stdout)["status"], done.stderr.count("[GMCPT]")) == ("failed", 2)

    mock.script = lambda asked: say(payload())
    log = world.write("review.log", "an earlier review\n")
    script = '"$@" review -p ollama </dev/null >>review.log'
    assert world.run_program(["sh", "-c", script, "sh", *ASKLLM]).returncode == 0
    assert "complete" in log.read_text()
    assert "an earlier review" not in mock.asked()[-1].prompt

    index = {"GIT_INDEX_FILE": ".git/other-index"}
    world.run_program(["git", "add", "shop"], **index)
    assert world.run("review", "staged", "-p", "ollama", **index).returncode == 0
    assert "{order_id}" in mock.asked()[-1].prompt


async def test_the_largest_piped_patch_crosses(world, ready):
    request = requests.ReviewRequest(patch="\x1b" * limits.INPUT_BYTES)  # six times that, as JSON
    async with background_tasks() as tasks:
        link = await remote.open_remote(tasks, broker.reach("command", world.env))
        assert await link.offer(request, requests.Caller(folder=world.project))


def test_a_question_loads_no_provider_and_what_calls_no_model_starts_no_broker(world, brokers):
    for arguments in (["history"], ["show"], ["usage"], [*ASK, "--dry-run", "hi"]):
        run_here(world, *arguments)
    assert not brokers.processes()
    done = world.run_program([sys.executable, "-X", "importtime", *ASKLLM[1:], *ASK, say("Hi.")])
    assert done.stdout == "Hi.\n"
    heavy = r"\b(httpx|sqlite3|msgspec|askllm\.(?:providers|actors|service|features\.review))\b"
    assert (re.findall(heavy, done.stderr), "trio_websocket" in done.stderr) == ([], True)


def test_a_signal_keeps_the_text_and_a_killed_command_takes_its_job(world, mock, brokers):
    mock.script = lambda asked: f"{say(asked.prompt)}[[stall]]"
    status, out, err = interrupted(world, [*ASKLLM, *ASK, HALF], signal.SIGINT)
    assert (status, out, "askllm show job-" in err) == (130, f"{HALF}\n", True)
    interrupted(world, [*ASKLLM, *ASK, "Killed."], signal.SIGKILL, words="Killed.")
    left = run_here(world, "show", "--wait")
    assert (left.returncode, left.stdout, "cancelled" in left.stderr) == (3, "Killed.\n", True)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    ("arguments", "fate", "cause"),
    [
        ((*ASK, "hi"), "suspend", "stopped answering"),
        (("compare", "-p", SEATS, "hi"), "kill", "broker ended"),
        (("brainstorm", "-p", SEATS, "hi"), "terminate", "broker ended"),
    ],
)
def test_a_lost_broker_leaves_what_had_arrived(world, mock, ready, arguments, fate, cause):
    mock.script = lambda asked: f"{say(HALF)}[[stall]]"
    lose = getattr(ready, fate)
    done = once(lambda: is_stored(world, HALF), lose, lambda: run_here(world, *arguments))
    assert (done.returncode, HALF in done.stdout) == (3, True)
    assert cause in done.stdout + done.stderr
    assert len(mock.asked()) == len(arguments[2].split(","))


@pytest.mark.parametrize("history", ["1", "0"])
def test_a_review_whose_broker_dies_in_the_cross_check_is_no_pass(world, mock, ready, history):
    change(world)
    found = {"xai": payload(finding()), "ollama": payload()}
    mock.script = lambda asked: say(found[asked.vendor]) if len(mock.asked()) < 3 else "[[stall]]"
    done = once(
        lambda: len(mock.asked()) == 3 and (history == "0" or is_stored(world, "injection")),
        ready.kill,
        lambda: run_here(world, *REVIEW, "--fail-on", "critical", ASK_LLM_HISTORY=history),
    )
    assert (done.returncode, len(mock.asked())) == (3, 3)
    assert "the broker ended" in done.stdout + done.stderr
    assert ("SQL injection" in done.stdout) == (history == "1")
    assert "by nobody" not in done.stdout + done.stderr


@pytest.mark.usefixtures("impatient")
async def test_a_broker_that_wakes_begins_nothing_for_a_caller_that_has_gone(world, mock, brokers):
    process, caller = brokers.start(), requests.Caller(folder=world.project)
    async with background_tasks() as tasks:

        async def offered(prompt):
            link = await remote.open_remote(tasks, broker.reach("command", world.env))
            assert await link.offer(requests.AskRequest(prompt=prompt, provider="ollama"), caller)
            return link

        await (await offered("first")).go(None, None)  # so that the next would begin at once
        gone = await offered("gone")
        process.suspend()
        with trio.move_on_after(0.2):
            await gone.go(None, None)
        await trio.testing.wait_all_tasks_blocked()
        process.resume()
        await (await offered("last")).go(None, None)
    assert [asked.prompt for asked in mock.asked()] == ["first", "last"]


def test_the_repl_carries_on_and_keeps_its_session_and_its_count(world, mock, ready):
    world.env |= {"ASK_LLM_PROVIDER": "ollama", "ASK_LLM_BROKER": ""}  # so none starts again
    mock.script = lambda asked: f"{say(HALF)}[[stall]]" if "two" in asked.prompt else say("Yes.")
    typed = "heron\ntwo\nthree\n/usage\n"
    done = once(lambda: is_stored(world, HALF), ready.kill, lambda: world.run("repl", stdin=typed))
    assert (done.returncode, re.findall(rf"Yes\.|{HALF}", done.stdout)) == (
        0,
        ["Yes.", HALF, "Yes."],
    )
    assert (len(mock.asked()), "heron" in json.dumps(mock.asked()[-1].body)) == (3, True)
    assert "calls 2," in done.stdout


def test_a_stopped_command_stalls_nobody_and_gets_its_answer_later(world, mock, brokers, through):
    mock.script = lambda asked: asked.prompt
    argv = [*ASKLLM, *ASK, "[[delay:1]][[big:2000000]]"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env=world.env, cwd=world.project, **streams) as stopped:
        try:
            wait_until(mock.asked)
            stopped.send_signal(signal.SIGSTOP)
            wait_until(lambda: is_stored(world, '"status":"complete"'))
            assert through(*ASK, say("Meanwhile.")).stdout == "Meanwhile.\n"
        finally:
            stopped.send_signal(signal.SIGCONT)
        assert stopped.stdout.read().decode().strip() == big_text(2_000_000).strip()
    assert stopped.returncode == 0


async def test_news_that_waits_is_joined_and_keeps_its_order():
    one, other, outbox, sent = Seat("one"), Seat("other"), Outbox(deque()), []
    for kind in ("text", "reset", "text"):
        for _ in range(10_000 if kind == "text" else 1):
            outbox.hear(Progress(one, kind, "a" * (kind == "text")))
            outbox.hear(Progress(other, "text", "b"))

    class Link:
        async def send(self, message):
            sent.extend(wire.unpack(message))

    outbox.close()
    await outbox.deliver(Link())
    text = Progress(one, "text", "a" * 10_000)
    assert sent == [text, Progress(other, "text", "b" * 20_001), Progress(one, "reset"), text]


@pytest.mark.parametrize("history", ["1", "0"])
async def test_a_hosts_background_job_is_shown_and_cancelled_later(world, mock, ready, history):
    world.env["ASK_LLM_HISTORY"] = history
    mock.script = lambda asked: f"{say(HALF)}[[stall]]"
    async with world.serve() as host:
        reply = await host.call("ask-llm", provider="ollama", prompt="hi", background=True)
    (job,) = set(re.findall(r"job-\w+", str(reply)))
    await trio.to_thread.run_sync(wait_until, mock.asked)
    going = await trio.to_thread.run_sync(world.run, "show", job)
    assert (going.returncode, "is still running" in going.stdout) == (3, True)
    ended = await trio.to_thread.run_sync(world.run, "show", job, "--cancel")
    assert (ended.returncode, ended.stdout) == (3, f"{HALF}\n")
    assert "cancelled" in ended.stderr


def test_a_review_is_posted_with_the_commands_own_token(world, mock, github, ready, through):
    pull = shop.opened(github)
    mock.script = shop.reviewer(pull)
    env = github.checkout(pull, world.project, event="pull_request")
    done = through("review", "-p", "ollama", "--pr", "auto", "--post", **env)
    assert (done.returncode, len(pull.review_comments)) == (0, 3), done.stderr
    assert env["GITHUB_TOKEN"] not in repr(mock.requests)
