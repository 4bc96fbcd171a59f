"""A person may name a file outside the project. Nobody else may."""

import contextlib
import json

import pytest

import askllm
from tests.mock import say
from tests.support.images import holds, png

ASK = ("ask", "--json", "-p", "grok@xai-api")
LOG = "Traceback\npostgres://shop:hunter2secret@db/shop\n"


@pytest.fixture
def log(world):
    return world.write(world.home / "logs/crash.log", LOG)


@pytest.mark.parametrize("by_broker", [False, True])
def test_a_person_has_it_sent_and_filtered(world, mock, log, by_broker):
    world.write(world.home / "Downloads/a shot.png", png())
    world.write(world.home / ".aws/credentials", "dear diary")
    (world.home / "plain").symlink_to(world.home / ".aws/credentials")
    world.write(world.home / "other/.askllm.toml", 'exclude = ["*.sql"]')
    world.write(world.home / "other/dump.sql", "dear diary")
    names = [str(log), "~/Downloads/a shot.png", "~/plain", "../home/other/dump.sql"]
    with world.broker() if by_broker else contextlib.nullcontext():
        done = world.run(*ASK, *(f"--file={name}" for name in names), "Why?")
    assert done.returncode == 0, done.stderr
    receipt, (request,) = json.loads(done.stdout)["context"], mock.asked()
    crash = "../home/logs/crash.log"
    assert [one["path"] for one in receipt["sent"]] == [crash, "../home/Downloads/a shot.png"]
    assert [one["reason"] for one in receipt["omitted"]] == ["secret", "excluded"]
    assert [(one["path"], one["line"]) for one in receipt["redactions"]] == [(crash, 2)]
    assert holds(request, png())
    assert "Traceback" in request.text
    assert "hunter2secret" not in request.text
    assert "dear diary" not in request.text


async def test_the_workspace_stays_the_limit_otherwise(world, mock, log):
    (world.project / "link.log").symlink_to(log)
    refused = [
        world.run(*ASK, "-f", str(log), "Why?", CODEX_THREAD_ID="a-thread"),
        world.run(*ASK, "-f", "link.log", "Why?"),
        world.run(*ASK, "-f", str(log.parent), "Why?"),
    ]
    assert all("outside the workspace" in one.stdout + one.stderr for one in refused)
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError, match="outside the workspace"):
            await llm.ask("Why?", provider="grok@xai-api", files=[log])
    assert world.run(*ASK, f"Why @{log}?").returncode == 0
    assert ["Traceback" in one.text for one in mock.asked()] == [False]


async def test_only_a_persons_follow_up_sends_it_again(world, mock, log):
    job = json.loads(world.run(*ASK, "-f", str(log), "Why?").stdout)["jobId"]
    assert world.run(*ASK, "--continue", "More").returncode == 0
    async with world.serve() as server:
        later = await server.ask("grok@xai-api", "More", continueFrom=job)
        named = await server.ask("grok@xai-api", "More", files=[str(log)])
    assert ["Traceback" in one.text for one in mock.asked()] == [True, True, False]
    assert "no longer to be had" in later.text
    assert "outside the workspace" in named.text


def test_it_can_be_reviewed_and_be_named_from_the_home_folder(world, mock, log):
    world.write(world.home / "logs/AGENTS.md", "dear diary")
    finding = {"severity": "high", "confidence": 90, "title": "It crashes", "line": 1}
    finding |= {"file": "crash.log", "evidence": "Traceback", "recommendation": "Fix it."}
    mock.script = lambda request: say(json.dumps({"summary": "Bad.", "findings": [finding]}))
    done = world.run("review", "--format", "json", "-p", "grok@xai-api", "-f", str(log))
    assert json.loads(done.stdout)["findings"][0]["file"] == "../home/logs/crash.log"
    assert world.run(*ASK, "--workspace", "~", "-f", "logs/crash.log", "Why?").returncode == 0
    assert [("Traceback" in r.text, "dear diary" in r.text) for r in mock.asked()] == [
        (True, False)
    ] * 2


def test_with_another_workspace_a_path_still_starts_here(world, mock):
    world.write("app/main.py", "")
    world.write("crash.log", LOG)
    done = world.run(*ASK, "--workspace", "app", "--dry-run", "-f", "crash.log:1", "Why?")
    assert json.loads(done.stdout)["context"]["sent"] == [{"path": "../crash.log", "bytes": 13}]
