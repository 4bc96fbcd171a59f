"""Output that cannot be written costs one sentence and a status of its own."""

import json
import os
import re
import shlex
import subprocess

import pytest

from askllm.frontends.cli.exits import exit_status
from tests.features.review.scene import change, finding, script
from tests.support.in_process import run_here
from tests.support.world import ASKLLM, executable

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def shell(world, line, program=ASKLLM, **more):
    argv = ["bash", "-o", "pipefail", "-c", f"{shlex.join(program)} {line}"]
    return world.run_program(argv, **more)


@pytest.mark.parametrize(
    "line", ["--version", "ask --help", "usage", "history --json", "machine-schema", "pair init"]
)
def test_a_full_disk_is_one_sentence(world, line):
    done = shell(world, f"{line} > /dev/full")
    assert done.returncode == (3 if line == "machine-schema" else 74)
    assert re.fullmatch(
        r"askllm: stdout cannot be written.*No space left on device.*\n", done.stderr
    )


@pytest.mark.parametrize(
    ("script_", "redirection"), [("hi", ">&-"), ("[[big:99999]]", ">/dev/full")]
)
def test_an_answer_that_cannot_be_written_can_be_had_again(world, script_, redirection):
    done = shell(world, f"ask -p ollama '{script_}' {redirection}")
    (job,) = re.fullmatch(
        r"askllm: stdout cannot .*`askllm show (job-\w+)`.*\n", done.stderr
    ).groups()
    assert (done.returncode, run_here(world, "show", job).returncode) == (74, 0)


def test_a_review_that_cannot_be_written_is_neither_a_pass_nor_a_finding(world):
    change(world)
    script(world, ollama=[finding()])
    assert shell(world, "review -p ollama --diff HEAD > /dev/full").returncode == 74
    assert shell(world, "review -p ollama --diff HEAD | true").returncode == 141


def test_the_repl_asks_nothing_that_it_could_not_show(world, mock):
    done = shell(world, "repl > /dev/full", stdin="one\ntwo\n")
    assert (done.returncode, done.stderr.count("\n"), mock.asked()) == (74, 1, [])


def test_a_runners_help_too(world):
    done = shell(world, "--help > /dev/full", executable("ask-brainstorm-run"))
    assert (done.returncode, done.stderr.count("\n")) == (74, 1)


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_a_lost_stderr_costs_neither_the_answer_nor_its_status(world, redirection):
    done = shell(world, f"ask -p ollama '[[cap]]' {redirection}")
    assert (done.returncode, done.stdout) == (3, "ok\n")
    done = shell(world, f"ask -p ollama --json '[[auth]]' {redirection}")
    assert (done.returncode, json.loads(done.stdout)["errorKind"]) == (1, "auth")


def test_any_other_file_that_fails_is_named(capsys):
    assert exit_status(lambda: os.mkdir("/dev/full/folder")) == 74
    assert capsys.readouterr().err == "askllm: /dev/full/folder cannot be used: Not a directory.\n"


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_server_that_cannot_reply_says_so(world, redirection):
    argv = ["bash", "-c", f"exec {shlex.join(ASKLLM)} serve {redirection}"]
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, env=world.env, cwd=world.project, text=True, **pipes) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        (said,) = server.stderr.read().splitlines()
    assert (server.returncode, "stdout" in said) == (74, True)
