"""An API that stands in for a CLI does what the features expect of that CLI, and says who pays."""

import json

import pytest

import askllm
from askllm.core.requests import BrainstormRequest, EditRequest, ReviewerRequest
from tests.features.review import scene
from tests.mock import say
from tests.support.images import holds, png
from tests.support.in_process import run_here

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
READ = '[[tool:project_read {"path": "%s"} ]]'


@pytest.fixture(autouse=True)
def keys(world, monkeypatch):
    monkeypatch.setattr("askllm.providers.local.provider.Local.is_offered", lambda self: False)
    world.keep_only_keys(*KEYS)


async def test_an_mcp_caller_can_name_an_api_and_is_told_that_it_was_metered(world):
    world.stand_in("claude", "sys.exit(1)")
    async with world.serve() as server:
        reply = await server.call(
            "ask-llm", provider="claude", harness="anthropic-api", prompt="hi"
        )
        stats = await server.call("get-usage-stats")
    assert (reply.fields["harness"], "[metered]" in reply.text) == ("anthropic-api", True)
    assert (stats.fields["meteredCalls"], "Metered calls: 1." in stats.text) == (1, True)


async def test_what_is_written_for_a_cli_that_reads_gets_the_reader(world, mock):
    world.write("docs/a.md", "A\n")
    async with world.connect() as llm:
        await llm.ask("hi", provider="codex")
        await llm.ask("hi", provider="codex", include_dirs=["docs"])
        await llm.ask("hi", provider="codex", include_dirs=["docs"], browse="none")
        await llm.run(EditRequest(prompt=say('{"edits": []}'), provider="codex"))
    assert ["tools" in one.body for one in mock.asked()] == [False, True, False, True]


def test_so_does_a_machine_request_which_says_that_it_was_metered(world, mock):
    scene.script(world)
    request = {"schemaVersion": 1, "requestId": "request-1", "role": "review", "readOnly": True}
    done = world.run(
        "machine", stdin=json.dumps(request | {"provider": "claude", "prompt": "a.py"})
    )
    assert json.loads(done.stdout)["status"] == "success"
    assert "was metered" in done.stderr
    assert "tools" in mock.asked()[0].body


@pytest.mark.parametrize(
    ("name", "file", "rules"),
    [
        ("claude", ".claude/settings.json", '{"permissions": {"deny": ["Read(./plans.md)"]}}'),
        ("gemini", ".geminiignore", "plans.md\n"),
    ],
)
async def test_what_the_cli_may_not_read_the_api_may_not_either(world, mock, name, file, rules):
    scene.commit(world, {file: rules, "plans.md": "The merger\n", "open.md": "The picnic\n"})
    async with world.connect() as llm:
        await llm.ask(READ % "open.md" + READ % "plans.md", provider=name, browse="filtered")
    sent = json.dumps(mock.asked()[-1].body)
    assert ("picnic" in sent, "merger" in sent) == (True, False)


async def test_a_key_that_was_declined_in_claude_code_is_used_only_if_named(world, mock):
    declined = {"customApiKeyResponses": {"rejected": [world.env["ANTHROPIC_API_KEY"][-20:]]}}
    world.write(world.home / ".claude.json", json.dumps(declined))
    async with world.connect(CLAUDE_CONFIG_DIR=str(world.home)) as llm:
        with pytest.raises(askllm.NotInstalledError):
            await llm.ask("hi", provider="claude")
        assert (await llm.ask("hi", provider="claude@anthropic-api")).text == "ok"


async def test_pairing_chooses_the_hosts_own_cli_before_a_key(world, monkeypatch):
    monkeypatch.setattr("askllm.features.review.one_file.hosts_vendors", lambda caller: ("codex",))
    world.stand_in("codex", "print('codex-cli 0.177.3')")
    async with world.connect(XAI_API_KEY="made-up-key") as llm:
        reviewer = await llm.run(ReviewerRequest(seat="codex", or_better=True))
    assert (reviewer.chosen, reviewer.is_hosts_own) == ("codex", True)


async def test_a_bare_participant_stays_bare_on_a_key(world, mock):
    async with world.connect() as llm:
        request = BrainstormRequest(prompt="hi", participants=("claude:opus", "gemini:flash"))
        held = await llm.run(request)
    assert (held.status, held.attributions) == ("complete", (None, None))
    assert "effort" not in json.dumps(mock.asked("anthropic")[0].body)


def test_every_part_of_a_review_has_the_screenshot_on_every_api(world, mock):
    shot = world.write(world.home / "shot.png", png())
    lines = "".join(f"x{n} = {'1' * 400}\n" for n in range(90))
    scene.commit(world, {"a.py": lines, "b.py": lines})
    scene.script(world)
    seats = ("--providers", "claude,codex,gemini")
    done = run_here(world, "review", "--json", *seats, "-f", "a.py", "-f", "b.py", "-f", str(shot))
    review = json.loads(done.stdout)
    assert (review["status"], review["cost"]["meteredCalls"]) == ("complete", 6)
    assert [holds(one, png()) for one in mock.asked()] == [True] * 6
    assert len(review["context"]["sent"]) == 3
