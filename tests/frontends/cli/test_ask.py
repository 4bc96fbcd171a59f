"""`askllm ask` and `askllm compare`."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.mock import say
from tests.support.terminal import run_on_terminal, unstyled
from tests.support.world import ASKLLM


def test_a_pipe_gets_the_answer_and_nothing_else(world, mock):
    world.install("codex")
    done = world.run("ask", "- why?", "[[say:# Because]][[quota:astra]]", stdin="  x = 1\n")
    assert (done.returncode, done.stdout) == (0, "# Because\n")
    assert "Fell back from gpt-6-astra" in done.stderr
    assert mock.asked()[-1].prompt == "- why? [[say:# Because]][[quota:astra]]\n\n  x = 1"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_piped_text_reads_the_same_however_it_was_saved(world, mock, encoding):
    world.run("ask", "-p", "ollama", stdin="café\r\nau lait\r\n".encode(encoding))
    assert mock.asked()[-1].prompt == "café\nau lait"


def test_a_session_goes_on_from_one_command_to_the_next(world, mock):
    first = world.run("ask", "-p", "ollama", "--session", "new", "one")
    session = first.stderr.removeprefix("[Session ID: ").removesuffix("]\n")
    world.run("ask", "-p", "ollama", "--session", session, "--", "--version")
    assert mock.asked()[-1].text == "one\nok\n--version"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["ask"], 2, "no prompt"),
        (["ask", "--modle", "x", "hi"], 2, "--modle"),
        (["ask", "--effort", "huge", "hi"], 2, "--effort"),
        (["compare", "-p", "ollama,bard", "hi"], 2, "'bard'"),
        (["frobnicate"], 2, "frobnicate"),
        (["ask", "-p", "codex", "hi"], 1, "npm install"),
    ],
)
def test_a_failure_goes_to_stderr_with_its_status(world, mock, arguments, status, words):
    done = world.run(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr
    assert mock.asked() == []


def test_a_partial_result_is_printed_but_is_no_success(world):
    cut = world.run("ask", "-p", "ollama", "[[say:Half]][[cap]]")
    assert (cut.returncode, cut.stdout) == (3, "Half\n")
    panel = world.run("compare", "-p", "ollama,codex", "--json", "hi")
    assert (panel.returncode, json.loads(panel.stdout)["successCount"]) == (3, 1)


def test_a_terminal_gets_markdown_that_cannot_control_it(world, mock):
    mock.script = lambda request: say("**Bold** Vec<T> \x1b]0;title\x07\x1b[5A&#27;[5A [red]x")
    status, written = run_on_terminal(world, "ask", "-p", "ollama", "hi")
    assert status == 0
    assert "\x1b[1mBold" in written
    assert "Bold Vec<T> &#27;[5A [red]x" in unstyled(written)
    assert not any(sequence in written for sequence in ("\x1b]0", "\x1b[5A", "\x07"))


def test_a_terminal_gets_the_answers_side_by_side(world, mock):
    mock.script = lambda request: say(f"Said by {request.vendor}")
    status, written = run_on_terminal(world, "compare", "-p", "ollama,grok", "hi")
    assert status == 0
    lines = unstyled(written).splitlines()
    assert any("Said by ollama" in line and "Said by xai" in line for line in lines)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import askllm", {"trio", "attrs"}),
        ("from askllm.frontends.cli.app import build_app; build_app()", {"trio", "mcp"}),
        ("import askllm.frontends.mcp.stdio, askllm.frontends.mcp.views", {"httpx", "cyclopts"}),
    ],
)
def test_heavy_libraries_load_only_where_they_are_used(world, code, unwanted):
    argv = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.check_output(argv, env=world.env, text=True).split()
    assert "askllm" in loaded
    assert not unwanted.intersection(loaded)


def test_with_json_a_failure_is_json_too(world):
    done = world.run("ask", "-p", "ollama", "--json", "[[auth]]")
    assert (done.returncode, json.loads(done.stdout)["errorKind"]) == (1, "auth")


def test_a_reader_that_leaves_early_causes_no_traceback(world):
    line = f"{shlex.join(ASKLLM)} ask -p ollama '[[big:300000]]' | head -c 7"
    done = world.run_program(["bash", "-o", "pipefail", "-c", line])
    assert (done.returncode, done.stdout, done.stderr) == (141, "0000000", "")
