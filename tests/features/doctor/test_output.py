"""`askllm doctor` and the `diagnose` tool."""

import json

import pytest
import toon_format

from askllm.core.requests import DoctorRequest
from askllm.features.doctor.toon import report_toon
from askllm.features.doctor.wording import report_text
from askllm.frontends.cli.doctor import UsageError, parse_options
from tests.features.doctor.stand_ins import codex, own_report
from tests.support import programs
from tests.support.world import KEYS, executable


def keys_of(value, path=""):
    if isinstance(value, list):
        rows = () if path == "/truncations" else value  # which there are depends on the wording
        return {path}.union(*(keys_of(row, path) for row in rows))
    items = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(keys_of(item, f"{path}/{key}") for key, item in items))


@pytest.mark.parametrize(
    ("arguments", "decode"),
    [
        (["--json"], json.loads),
        (["--format", "toon"], toon_format.decode),
        (["--format", "toon", "--full"], toon_format.decode),
    ],
)
def test_every_field_of_the_node_references_report_is_in_ours(world, arguments, decode):
    theirs = world.run_program([programs.need("ask-llm-mcp"), "doctor", *arguments])
    ours = world.run_program([*executable("ask-llm-mcp"), "doctor", *arguments])
    assert "node_modules" in theirs.args[0]
    assert ours.returncode == 0
    assert keys_of(decode(theirs.stdout)) <= keys_of(decode(ours.stdout))


def test_the_exit_status_is_1_only_for_an_error(world):
    warned = world.run("doctor", ASK_LLM_PATH=world.env["PATH"])
    assert (warned.returncode, warned.stdout.splitlines()[0]) == (0, "! ask-llm doctor — WARNING")
    assert "\n  ! ASK_LLM_PATH override: " in warned.stdout
    failed = world.run("doctor", "--live", ASK_OLLAMA_MODEL="absent")
    assert (failed.returncode, failed.stdout.splitlines()[0]) == (1, "✗ ask-llm doctor — ERROR")
    assert "\n      → Run `ollama pull absent`" in failed.stdout


async def test_bounded_toon_counts_all_that_it_leaves_out(world):
    checks = {f"c{n}": {"status": "fail", "summary": f"a: b,\n{'é' * 200}"} for n in range(23)}
    codex(world, doctor=own_report(checks | {"fine": {"status": "ok"}}))
    async with world.connect(**KEYS) as client:
        report = (await client.run(DoctorRequest()))[0]
    text = report_toon(report, "askllm", full=False)
    bounded, full = map(toon_format.decode, (text, report_toon(report, "askllm", full=True)))
    assert bounded["omissions"]["providerChecks"] == {"filtered": 1, "capped": 3}
    assert bounded["providerChecks"][19]["summary"] == f"a: b,\n{'é' * 115}…"
    cut = {"field": "providerChecks[19].summary", "originalBytes": 406}
    assert bounded["truncations"][19] == cut
    assert (bounded["completeness"], bounded["omissions"]["pathFields"]) == ("partial", 2)
    assert str(world.bin) not in text
    assert (full["completeness"], len(full["providerChecks"])) == ("complete", 24)
    assert full["providers"][1]["path"] == str(world.bin / "codex")
    assert "\n        ✗ c0: a: b, é" in report_text(report)
    assert " fine:" not in report_text(report)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("--verbose", "unknown_argument"),
        ("--format", "missing_format"),
        ("--format --full", "missing_format"),
        ("--format=yaml", "unsupported_format"),
        ("--json --format text", "conflicting_formats"),
        ("--live --format toon", "conflicting_formats"),
        ("--json --format json --full --full", "duplicate_flag"),
    ],
)
def test_bad_arguments_have_codes(arguments, code):
    with pytest.raises(UsageError) as refusal:
        parse_options(arguments.split(), providers_only=False)
    assert refusal.value.fields["code"] == code


@pytest.mark.parametrize(
    ("arguments", "decode"),
    [(["--live"], json.loads), (["-x", "--format", "toon"], toon_format.decode)],
)
def test_bad_arguments_are_reported_in_the_format_asked_for(world, mock, arguments, decode):
    done = world.run_program([*executable("ask-llm-mcp"), "doctor", *arguments])
    assert (done.returncode, done.stdout, mock.requests) == (2, "", [])
    error = decode(done.stderr)
    assert (error["schema"], error["error"]["code"]) == ("ask-llm.doctor", "unknown_argument")
    assert arguments[0] in error["error"]["message"]


async def test_diagnose_probes_afresh_and_calls_no_model(world, mock):
    async with world.serve() as server:
        before = await server.call("diagnose")
        world.script("gemini", "#!/bin/sh\necho 9.9.9\n")
        after = await server.call("diagnose")
    assert not before.fields["providers"][0]["available"]
    assert after.fields["providers"][0]["cliVersion"] == "9.9.9"
    assert "  - Gemini: available (9.9.9)" in after.text
    assert mock.asked() == []
