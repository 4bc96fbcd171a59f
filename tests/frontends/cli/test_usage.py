"""Arguments as people type them, and what they are told about a slip."""

import io

import pytest

from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.frontends.cli import app
from askllm.frontends.cli.argv import untangled
from askllm.frontends.cli.prompt import read_prompt


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "tests/unit").mkdir(parents=True)
    for name in ("a.py", "b.py"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ask --continue=job-1 why", "ask job-1 --continue why"),
        ("ask why -c job-1 -p grok", "ask job-1 why -c -p grok"),
        ("ask -c why job-1", "ask -c why job-1"),
        ("ask --continue=last why", "ask --continue why"),
        ("compare why -c job-1", "compare job-1 why -c"),
        ("ask why -c", "ask why -c"),
        ("ask -- --continue=job-1", "ask -- --continue=job-1"),
        ("ask -f a.py -- b.py is newer", "ask -f a.py -- b.py is newer"),
        ("ask -f a.py tests fail", "ask -f a.py tests fail"),
    ],
)
def test_a_job_is_taken_from_after_its_flag_and_nothing_else_moves(project, typed, meant):
    assert untangled(typed.split()) == meant.split()


@pytest.mark.parametrize(
    "paths",
    ["-f a.py b.py", "-f a.py tests b.py", "-f a.py tests/unit", "--file=a.py b.py:1-2"],
)
def test_a_glob_that_the_shell_expanded_does_not_become_the_prompt(project, paths):
    with pytest.raises(InvalidInputError, match=r"takes one path.*glob in quotes"):
        untangled(["compare", *paths.split(), "Why?"])


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("review a.py b.py", "has no use for b.py. See `askllm review --help`."),
        ("review --min-confidence 0.8", "a whole number from 0 to 100"),
        ("ask --continue=newest why", "'newest' is no job's id"),
        ("history clear --all", "See `askllm history clear --help`."),
        ("reveiw", "See `askllm --help`."),
    ],
)
def test_a_slip_is_named_with_the_help_to_read(project, capsys, typed, words):
    assert app.run(typed.split()) == 2
    assert words in capsys.readouterr().err


def test_help_is_also_a_command(capsys):
    assert app.run(["help"]) == app.run(["help", "review"]) == 0
    assert "Usage: askllm COMMAND" in (shown := capsys.readouterr().out)
    assert "--fail-on" in shown


@pytest.mark.parametrize(
    ("data", "diff", "words"),
    [
        (b"\x89PNG\0\0", None, "is binary"),
        (b"a" * (limits.INPUT_BYTES + 1), None, "MiB: send less"),
        (None, "-", "reads a patch from a pipe"),
    ],
    ids=["binary", "huge", "closed"],
)
def test_input_that_cannot_be_sent_is_refused(monkeypatch, data, diff, words):
    monkeypatch.setattr("sys.stdin", data and io.TextIOWrapper(io.BytesIO(data)))
    with pytest.raises(InvalidInputError, match=words):
        read_prompt(["Well?"], None, diff)
