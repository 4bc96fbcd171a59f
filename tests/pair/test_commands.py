"""`askllm pair ...` and `codex-pair-log`."""

import json
import os
import sys
import time

import pytest

from askllm.frontends.cli.app import run
from askllm.pair import consent
from askllm.pair.records import timestamp
from tests.features.review.scene import git
from tests.mock import INPUT_TOKENS
from tests.pair.host import TITLE, claim, opinion
from tests.support.terminal import run_on_terminal, unstyled


@pytest.fixture
def pair(world, monkeypatch, capsys):
    """Runs the command in this process, and gives its exit status and all that it printed."""
    monkeypatch.chdir(world.project)
    monkeypatch.setattr("os.environ", world.env)

    def pair(*arguments):
        return run(["pair", *arguments]), "".join(capsys.readouterr())

    return pair


@pytest.mark.parametrize("name", ["status", "log", "pause", "resume", "allow", "revoke"])
def test_without_a_marker(world, pair, name):
    status, said = pair(name)
    assert (status, list(world.project.iterdir())) == (1, [])
    assert "askllm pair init" in said


def test_init_keeps_out_of_git_and_never_overwrites(world, host, repository, pair):
    assert world.run("pair", "init", "--stdin", stdin="Cents, not €.").returncode == 0
    assert repository.git("status", "--porcelain") == ""
    assert pair("init")[0] == 2
    assert host.project.settings.context == "Cents, not €."


def test_init_does_not_claim_that_a_revoked_project_is_reviewed(host, pair):
    pair("init")
    pair("revoke")
    host.project.marker.unlink()
    status, said = pair("init")
    assert (status, "consent was revoked" in said, "now goes to" in said) == (1, True, False)


@pytest.mark.parametrize(
    ("link", "target"),
    [
        *(("log.jsonl", "old/notes"), ("state", "."), ("state/paused", "old/notes")),
        *(("state/v1/sessions", "."), ("state/v1/last-hook.json", "old/notes")),
    ],
)
def test_no_consent_covers_a_link_where_pairing_writes(world, host, pair, link, target):
    host.mark(blockOn="a slip, which is logged")
    notes = world.write(world.home / "mine/old/notes", "Mine.")
    os.utime(notes.parent, (0, 0))  # as old as an abandoned conversation's folder
    planted = host.project.folder / link
    planted.parent.mkdir(parents=True, exist_ok=True)
    planted.symlink_to(world.home / "mine" / target)
    assert [pair(name)[0] for name in ("allow", "pause")] == [1, 1]
    assert f"{link} is a link" in host.fire("SessionStart")["systemMessage"]
    assert "Delete that link" in pair("status")[1]
    assert sorted((world.home / "mine").rglob("*")) == [notes.parent, notes]
    assert notes.read_text() == "Mine."


def test_state_that_came_with_a_clone_needs_consent(host, repository, pair):
    repository.commit({".codex-pair/state/v1/acks/0123456789abcdef.json": "{}"})
    status, said = pair("init")
    assert (status, "git tracks .codex-pair/state" in said) == (1, True)


def test_consent_to_a_tracked_marker_is_for_the_reviewer_that_it_named(host, repository, pair):
    host.mark()
    pair("allow")
    host.mark(reviewer="gemini")  # the user's own file
    assert consent.objection(host.project, explicit_only=True) == ""
    repository.commit()
    assert "you allowed ollama" in host.edit()["systemMessage"]
    assert "sent to gemini" in pair("allow")[1]
    assert consent.objection(host.project) == ""


def test_status_of_a_new_project(pair):
    pair("init")
    status, said = pair("status")
    assert status == 0
    for words in ("codex:gpt-6-sol", "never. Run `askllm setup`", "`codex` is not on PATH"):
        assert words in said
    assert json.loads(pair("status", "--json", "--host", "pi")[1])["state"] == "needs-consent"


def test_status_says_that_a_misspelt_reviewer_will_fail(host, pair):
    host.mark(reviewer="olama")
    (warning,) = json.loads(pair("status", "--json")[1])["warnings"]
    assert warning.startswith("Reviews will fail: ")
    assert "Fix `reviewer`" in warning


def test_status_after_a_review_then_an_ack(world, mock, host, pair):
    host.mark()
    mock.script = lambda _: opinion(claim(title=f"{TITLE} [red]"))
    host.edit("a\x1b[2J.py")
    status = json.loads(pair("status", "--json")[1])
    assert (status["lastHook"]["event"], status["spent"]["inputTokens"]) == (
        "PostToolUse",
        INPUT_TOKENS,
    )
    (finding,) = status["openFindings"]
    _, screen = run_on_terminal(world, "pair", "status")
    assert "\x1b[2J" not in screen
    assert f"HIGH {finding['hash']} {TITLE} [red]" in unstyled(screen)
    assert pair("ack", "xyz", "why")[0] == 2
    assert pair("ack", finding["hash"], " ")[0] == 2
    assert pair("ack", finding["hash"].upper(), "-1", "is", "meant")[0] == 0
    assert json.loads(pair("status", "--json")[1])["openFindings"] == []


@pytest.mark.usefixtures("ready_daemon")
def test_an_ack_is_a_dismissal_and_a_dismissal_holds_in_pairing(world, mock, host, pair):
    def open_findings():
        return json.loads(pair("status", "--json")[1])["openFindings"]

    git(world, "init", "-q")
    host.mark()
    host.edit()
    assert pair("ack", open_findings()[0]["hash"], "A header.")[0] == 0
    review = json.loads(world.run("review", "-p", "ollama", "-f", "cart.py", "--json").stdout)
    assert (review["findings"], len(review["dismissed"])) == ([], 1)
    name = review["dismissed"][0]["fingerprint"]
    assert run(["dismiss", "--undo", name]) == 0
    pair("log")  # drops what that printed
    assert len(open_findings()) == 1
    assert world.run("dismiss", name, "For all of us.", "--shared").returncode == 0
    assert open_findings() == []


def test_pause_and_resume(mock, host, pair):
    host.mark()
    pair("pause")
    assert "paused (manual)" in pair("status")[1]
    assert "is paused" in host.fire("SessionStart")["systemMessage"]
    assert (host.edit(), mock.asked()) == ({}, [])
    assert "is resumed" in pair("resume")[1]
    assert TITLE in host.edit()["systemMessage"]
    assert [one["verdict"] for one in host.log()] == ["paused", "skipped", "resumed", "concerns"]


@pytest.fixture
def log(world, host):
    def line(age, name, verdict, **more):
        file = str(world.project / name)
        about = {"timestamp": timestamp(time.time() - age), "file": file, "verdict": verdict}
        return json.dumps(about | more)

    counts = {"high": 1, "med": 2, "low": 0}
    lines = [line(7200, "old.py", "none", durationMs=1000)] * 11
    lines += ["{broken", '{"timestamp": 3}', "[]"]
    lines += [line(60, "a.py", "concerns", counts=counts, durationMs=13000, fellBack=True)]
    lines += [line(30, "a.py", "cached", counts=counts, durationMs=2, fellBack=True)] * 4
    host.mark()
    world.write(host.project.log, "\r\n".join(lines))


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        *(("", 10), ("--latest", 10), ("--latest 3", 3), ("--file old.py", 11)),
        *(("--since 1h", 5), ("--since 0.005w", 5), ("--latest --since 45s", 4)),
    ],
)
def test_the_log_is_filtered(log, pair, arguments, count):
    status, said = pair("log", *arguments.split())
    assert (status, len(said.splitlines())) == (0, count)


@pytest.mark.parametrize("arguments", ["--latest 0", "--latest x", "--since 2", "--file", "--what"])
def test_bad_arguments_to_the_log(log, pair, arguments):
    assert pair("log", *arguments.split())[0] == 2


def test_a_line_and_the_summary(world, log, pair):
    words = pair("log", "--file", "a.py")[1].split()[1:5]
    assert words == ["concerns", str(world.project / "a.py"), "1H/2M/0L", "13.0s"]
    code = "from askllm.__main__ import codex_pair_log; raise SystemExit(codex_pair_log())"
    summary = world.run_program([sys.executable, "-c", code, "--summary"]).stdout
    for figure in ("Records: 16", "11  none", "review: 2.0s", "rate: 25%", "Fallbacks: 1"):
        assert figure in summary
