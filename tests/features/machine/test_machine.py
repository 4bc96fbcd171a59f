"""`askllm machine`. Every result is held to the bundle's schema and refinements."""

import hashlib
import json
import shlex

import pytest

from askllm import InvalidInputError, machine
from askllm.features.machine import run as dispatch
from askllm.frontends.cli import app
from tests.features.machine.documents import PAYLOADS, checked, request
from tests.mock import INPUT_TOKENS, OUTPUT_TOKENS, say
from tests.support.world import ASKLLM

REVIEW = json.dumps(PAYLOADS["review"])


async def run(world, env=None, **changes):
    async with world.connect(**env or {}) as client:
        return checked(await machine.run(client, request(**changes)))


@pytest.mark.parametrize("role", PAYLOADS)
async def test_the_payload_is_found_among_prose(world, mock, role):
    answer = f'Not {{"this": 1}} but:\n```json\n{json.dumps(PAYLOADS[role])}\n```\nDone.'
    result = await run(world, role=role, prompt=say(answer))
    assert (result["status"], result["payload"]) == ("success", PAYLOADS[role])
    assert result["rawResponseSha256"] == hashlib.sha256(answer.encode()).hexdigest()
    assert result["usage"]["totalTokens"] == INPUT_TOKENS + OUTPUT_TOKENS
    (asked,) = mock.asked()
    assert list(asked.body["text"]["format"]["schema"]["properties"]) == list(PAYLOADS[role])
    assert all(f'"{field}"' in asked.prompt for field in PAYLOADS[role])


async def test_real_codex_enforces_the_schema_and_its_fallback_is_reported(world, mock):
    world.install("codex")
    result = await run(world, provider="codex", prompt=say(REVIEW) + "[[quota:astra]]")
    assert result["payload"] == PAYLOADS["review"]
    assert result["fallback"] == {
        "occurred": True,
        "requestedModel": "gpt-6-astra",
        "actualModel": "gpt-6.1-terra",
    }
    assert mock.asked()[-1].body["text"]["format"]["schema"]["required"] == ["summary", "findings"]


async def test_real_claude_answers_and_keeps_no_session(world, mock):
    world.install("claude")
    mock.script = lambda asked: f"[[tool:StructuredOutput {REVIEW} ]]"
    result = await run(world, provider="claude")
    assert (result["payload"], result["session"]) == (PAYLOADS["review"], None)
    assert not list(world.home.glob(".claude/projects/*/*.jsonl"))


@pytest.mark.parametrize(
    ("changes", "env", "kind"),
    [
        ({"prompt": "[[quota]]"}, {}, "rate_limited"),
        ({"prompt": "[[auth]]"}, {}, "auth_failed"),
        ({}, {"XAI_API_KEY": ""}, "auth_failed"),
        ({"provider": "codex"}, {}, "tool_unavailable"),
        (
            {"provider": "antigravity"},
            {"ASK_ANTIGRAVITY_ALLOW_UNISOLATED": "1"},
            "tool_unavailable",
        ),
        ({"provider": "antigravity"}, {}, "unavailable"),
        ({"provider": "claude"}, {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "x"}, "unavailable"),
        ({"prompt": "[[missing]]"}, {}, "unavailable"),
        ({}, {"ASK_GROK_HARNESS": "telnet"}, "unavailable"),
        ({"prompt": "[[delay:200]]"}, {"ASK_GROK_TIMEOUT_MS": "100"}, "timeout"),
        ({"prompt": say(REVIEW) + "[[stall]]"}, {"ASK_GROK_TIMEOUT_MS": "1500"}, "timeout"),
    ],
)
async def test_each_failure_has_its_own_kind(world, changes, env, kind):
    result = await run(world, env, **changes)
    assert (result["failure"]["kind"], result["actualModel"], result["usage"]) == (kind, None, None)


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("[[say:Looks fine.]]", 2),
        (say(json.dumps(PAYLOADS["verify"])), 2),
        (say('{"summary": "", "findings": []} No, rather: ' + REVIEW[:-9]), 2),
        (say(REVIEW) + "[[cap]]", 1),
    ],
)
async def test_an_unfit_or_cut_off_answer_is_no_success_but_is_accounted_for(world, reply, calls):
    world.mock.script = lambda asked: reply
    result = await run(world)
    assert (result["failure"]["kind"], result["actualModel"]) == ("schema_invalid", "grok-4.7")
    assert result["usage"]["inputTokens"] == calls * INPUT_TOKENS


async def test_prose_is_asked_for_again_and_slips_are_repaired(world, mock):
    sloppy = '{"verdict": "Failed", "note": 1, "claims": [{"claim": "a", "status": "PROVEN", '
    replies = ["It holds.", sloppy + '"evidence": "b", "why": "c"},]}']
    mock.script = lambda asked: say(replies.pop(0))
    result = await run(world, role="verify")
    claims = [{"claim": "a", "status": "proven", "evidence": "b"}]
    assert result["payload"] == {"verdict": "failed", "claims": claims}
    assert result["usage"]["totalTokens"] == 2 * (INPUT_TOKENS + OUTPUT_TOKENS)


def test_the_command_prints_one_line_however_the_request_was_saved(world, mock):
    sent = request(prompt=f"café \ud83d {say(REVIEW)}")
    text = json.dumps(sent, indent=2).replace("\\u00e9", "é").replace("\n", "\r\n")
    done = world.run("machine", stdin=text.encode("utf-16"))
    assert (done.returncode, done.stdout.count("\n")) == (0, 1)
    assert checked(json.loads(done.stdout))["payload"] == PAYLOADS["review"]
    assert mock.asked()[0].prompt.startswith("café \ufffd")


async def test_folders_that_grok_would_not_get_are_refused_rather_than_dropped(world, mock):
    world.write("src/a.py", "pass\n")
    with pytest.raises(InvalidInputError, match="`includeDirs`"):
        await run(world, includeDirs=["src"])
    assert mock.asked() == []
    assert (await run(world, includeDirs=[], prompt=say(REVIEW)))["status"] == "success"


def test_a_providers_words_go_to_stderr_and_never_into_the_result(world):
    done = world.run("machine", stdin=json.dumps(request(prompt="[[quota]]")))
    assert (done.returncode, json.loads(done.stdout)["status"]) == (0, "failed")
    assert "available credits" in done.stderr
    assert "available credits" not in done.stdout


def for_codex(**changes):
    return json.dumps(request(provider="codex", **changes))


@pytest.mark.parametrize(
    ("arguments", "stdin", "named"),
    [
        (["--pretty"], for_codex(), ["--pretty"]),
        ([], "", ["no request"]),
        ([], "{", ["not JSON"]),
        ([], "[" * 100_000, ["not JSON"]),
        ([], "[]", ["not a JSON object"]),
        ([], for_codex() + " " * 2**21, ["over 2 MiB"]),
        (
            [],
            for_codex(requestId="short", readOnly=False, x=1),
            ["`requestId`", "`readOnly`", "`x`"],
        ),
        ([], for_codex(writerProvider="codex"), ["`writerProvider`"]),
        ([], for_codex(includeDirs=["outside"]), ["`includeDirs`"]),
        ([], for_codex(model="--oss"), ["`model`"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_invalid_request_is_explained_and_starts_no_provider(world, arguments, stdin, named):
    world.script("codex", '#!/bin/sh\ntouch "$HOME/started"\n')
    (world.project / "outside").symlink_to(world.home)
    done = world.run("machine", *arguments, stdin=stdin)
    assert (done.returncode, done.stdout) == (2, "")
    assert all(words in done.stderr for words in named), done.stderr
    assert not (world.home / "started").exists()


@pytest.mark.parametrize("command", ["machine", "machine-schema"])
def test_a_failed_write_is_status_3(world, command):
    read_only_stdout = f"exec {shlex.join([*ASKLLM, command])} 1</dev/null"
    done = world.run_program(["sh", "-c", read_only_stdout], stdin=json.dumps(request()))
    assert done.returncode == 3
    assert "stdout cannot be written" in done.stderr


def test_a_bug_of_ours_is_status_3_and_quotes_no_prompt(world):
    program = (
        f"import sys, {dispatch.__name__} as d, {app.__name__} as app\n"
        "d.result_of = lambda request, outcome: {}[request.prompt]\n"
        "sys.exit(app.run(['machine']))"
    )
    done = world.run_program([ASKLLM[0], "-c", program], stdin=json.dumps(request(prompt="secret")))
    assert (done.returncode, done.stdout) == (3, "")
    assert "KeyError" in done.stderr
    assert "secret" not in done.stderr
