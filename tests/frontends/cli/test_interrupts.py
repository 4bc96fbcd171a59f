"""A signal in mid-answer: the text stays, and the stored job is named."""

import contextlib
import json
import os
import pty
import re
import signal
import sqlite3
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.features.review.scene import SEATS, change, finding, payload
from tests.mock import say
from tests.support import quick
from tests.support.in_process import run_here
from tests.support.terminal import as_seen
from tests.support.world import ASKLLM, executable

HALF = "Half of an answer"


def wait_until(condition):
    give_up = time.monotonic() + 100  # only so that a failure does not hang
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def is_stored(world, words):
    with contextlib.suppress(sqlite3.Error):
        uri = f"file:{world.home}/state/askllm.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as db:
            return any(words.encode() in row[0] for row in db.execute("SELECT result FROM jobs"))


def read_to_the_end(descriptor):
    written = b""
    with open(descriptor, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while data := screen.read(65536):
            written += data
    return written.decode()


def interrupted(world, argv, number, *, terminal=False, words=HALF, typed=b""):
    """The exit status, and what is left on the screen, or else stdout and stderr."""
    quick.leave(quick.PROCESSES)
    env = {"TERM": "xterm", "COLUMNS": "160", "LINES": "40"}
    (reads, feed), (out, writes) = os.pipe(), pty.openpty() if terminal else os.pipe()
    err, complains = (None, os.dup(writes)) if terminal else os.pipe()
    os.write(feed, typed)
    os.close(feed)
    with (
        ThreadPoolExecutor() as threads,
        world.running(argv, [reads, writes, complains], **env) as process,
    ):
        written = threads.submit(read_to_the_end, out)
        wait_until(lambda: is_stored(world, words))
        process.send_signal(number)
        process.send_signal(number)  # as `timeout` and a closing terminal do
        status = process.wait_blocking()
    if terminal:
        return status, *[as_seen(written.result())] * 2
    return status, written.result(), read_to_the_end(err)


@pytest.mark.parametrize(
    ("arguments", "number", "terminal"),
    [
        (["ask", "-p", "ollama", "hi"], signal.SIGINT, True),
        (["ask", "-p", "ollama", "hi"], signal.SIGTERM, False),
        (["compare", "-p", SEATS, "hi"], signal.SIGHUP, True),
        (["compare", "-p", SEATS, "--json", "hi"], signal.SIGINT, False),
        (["brainstorm", "-p", SEATS, "hi"], signal.SIGTERM, True),
    ],
)
def test_the_text_stays_with_the_id_of_the_stored_job(world, mock, arguments, number, terminal):
    mock.script = lambda request: f"{say(HALF)}[[stall]]"
    status, out, err = interrupted(world, [*ASKLLM, *arguments], number, terminal=terminal)
    assert (status, HALF in out) == (128 + number, True)
    (job,) = re.findall(r"interrupted\. .* askllm show (job-\w+)", err)
    shown = run_here(world, "show", job)
    assert (shown.returncode, HALF in shown.stdout) == (3, True)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_review_keeps_the_findings_that_are_in(world, mock, terminal):
    change(world)
    mock.script = lambda asked: say(payload(finding())) + "[[stall]]" * (asked.vendor == "xai")
    argv = [*ASKLLM, "review", "-p", SEATS, "--diff", "HEAD", "--fail-on", "low"]
    status, out, err = interrupted(world, argv, signal.SIGINT, terminal=terminal, words="injection")
    assert (status, "SQL injection" in out, "askllm show job-" in err) == (130, True, True)


def test_a_piped_repl_keeps_the_text_and_asks_no_more(world, mock):
    mock.script = lambda request: f"{say(HALF)}[[stall]]"
    status, out, err = interrupted(world, [*ASKLLM, "repl"], signal.SIGTERM, typed=b"one\ntwo\n")
    assert (status, HALF in out, "askllm show job-" in err) == (143, True, True)
    assert len(mock.asked()) == 1


def test_a_runner_keeps_the_text_and_the_call_is_counted(world, mock):
    mock.script = lambda request: f"{say(HALF)}[[stall]]"
    status, out, _ = interrupted(world, [*executable("ask-ollama-run"), "hi"], signal.SIGHUP)
    assert (status, out) == (129, f"{HALF}\n")
    usage = json.loads(run_here(world, "usage", "--json").stdout)
    assert (usage["totalCalls"], usage["totalFailures"], usage["totalOutputUnknown"]) == (1, 0, 1)


def test_before_any_text_it_says_so(world):
    argv = [*ASKLLM, "ask", "-p", "ollama", "[[delay:100]]"]
    status, out, err = interrupted(world, argv, signal.SIGINT, words="No answer came")
    assert (status, out, "No answer came from ollama" in err) == (130, "", True)
    assert "is kept" not in err


def test_a_terminal_that_closes_loses_nothing(world, mock):
    mock.script = lambda request: f"{say(HALF)}[[stall]]"
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 100))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv, env = [*ASKLLM, "ask", "-p", "ollama", "hi"], world.env | {"TERM": "xterm"}
    with subprocess.Popen(argv, env=env, cwd=world.project, **streams) as process:
        os.close(theirs)
        wait_until(lambda: is_stored(world, HALF))
        os.close(ours)
    assert process.returncode == 129
    assert run_here(world, "show", "last").stdout == f"{HALF}\n"
