"""Antigravity, against a stand-in for agy."""

import json

import pytest

from askllm.core import errors
from askllm.providers import events
from askllm.providers.antigravity import wire
from askllm.providers.antigravity.wire import print_timeout
from askllm.providers.transcript import Transcript
from askllm.system.process import Output
from tests.support.stand_ins import install_agy

ALLOWED = {"ASK_ANTIGRAVITY_ALLOW_UNISOLATED": "1"}


async def ask(world, prompt, env=None, **options):
    async with world.connect(**ALLOWED | (env or {})) as llm:
        return await llm.ask(prompt, provider="antigravity", **options)


@pytest.mark.parametrize("setting", ["", "true", "0"])
async def test_it_is_refused_without_the_opt_in(world, setting):
    agy = install_agy(world)
    with pytest.raises(errors.RefusedError, match=r"read-only.*ASK_ANTIGRAVITY_ALLOW_UNISOLATED=1"):
        await ask(world, "hello", {"ASK_ANTIGRAVITY_ALLOW_UNISOLATED": setting})
    assert agy.calls == []


@pytest.mark.parametrize("version", ["1.5.9", "1.5.10-rc1", "2.0.0"])
async def test_each_release_gets_flags_and_a_model_that_it_knows(world, version):
    agy = install_agy(world, version)
    world.write("lib/a.py", "")
    answer = await ask(world, "--version [[say:Use a lock.]]", include_dirs=["lib"])
    assert (answer.text, answer.model, answer.warnings) == ("Use a lock.", "gemini-4-neon", ())
    usage = answer.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.thinking_tokens) == (1200, 20, 3)
    assert answer.session_id is None
    (call,) = agy.calls
    assert call["prompt"].endswith("\n\n--version [[say:Use a lock.]]")
    assert (call["effort"], call["add-dir"]) == ("high", [str(world.project / "lib")])
    assert call["sandbox"]
    assert "dangerously-skip-permissions" not in call


@pytest.mark.parametrize(
    ("version", "words"),
    [
        ("1.5.8", "1.5.8 is too old.*1.5.9.*`agy update`"),
        ("1.5.9-rc1", "1.5.9-rc1 is too old"),
        ("dev", "no version"),
    ],
)
async def test_an_unsupported_release_is_not_run(world, version, words):
    agy = install_agy(world, version)
    with pytest.raises(errors.NotInstalledError, match=words):
        await ask(world, "hello")
    assert agy.calls == []


async def test_the_deny_overlay_stops_a_write(world):
    install_agy(world, "1.5.9")
    answer = await ask(world, "[[write:out.txt]]")
    assert not (world.project / "out.txt").exists()
    assert answer.warnings == ("agy denied 1 action(s): write_file",)


async def test_a_denial_with_no_answer_is_an_error_without_the_shells_noise(world):
    install_agy(world)
    with pytest.raises(errors.RefusedError, match=r'"command" permission') as raised:
        await ask(world, "[[denied]] [[say:]]")
    assert "gpu_init" not in str(raised.value)


async def test_an_answer_cut_by_the_print_timeout_is_partial(world):
    agy = install_agy(world)
    answer = await ask(world, "[[timeout]] [[say:First,]]")
    assert (answer.text, answer.status) == ("First,", "partial")
    assert "time limit" in answer.warnings[0]
    with pytest.raises(errors.TimedOutError, match="ASK_ANTIGRAVITY_TIMEOUT_MS"):
        await ask(world, "[[timeout]] [[say:]]")
    assert len(agy.calls) == 2


async def test_quota_falls_back_once_and_other_failures_never(world):
    agy = install_agy(world)
    answer = await ask(world, "[[quota:neon]]")
    assert (answer.model, answer.usage.fell_back) == ("gemini-4-hydrogen", True)
    assert "Fell back from gemini-4-neon" in answer.warnings[0]
    with pytest.raises(errors.QuotaError, match="Resets in 2h26m13s"):
        await ask(world, "[[quota]]")
    with pytest.raises(errors.AuthError, match="Run `agy` to sign in"):
        await ask(world, "[[auth]]")
    assert len(agy.calls) == 5


async def test_only_a_built_in_model_gives_way_to_agys_own(world):
    agy = install_agy(world)
    answer = await ask(world, "[[retired:neon]]")
    assert (answer.model, answer.usage.fell_back) == ("agy default", True)
    assert "model" not in agy.calls[-1]
    with pytest.raises(errors.ModelError, match="`agy models`"):
        await ask(world, "hello", {"ASK_ANTIGRAVITY_MODEL": "gemini-9-high"})


@pytest.mark.parametrize(
    ("setting", "options", "effort", "warning"),
    [
        ("low", {}, "low", ""),
        ("low", {"effort": "xhigh"}, "xhigh", ""),
        ("utmost", {}, "high", "ASK_ANTIGRAVITY_EFFORT was ignored"),
        ("", {"model": "gemini-4-carbon-high"}, None, ""),
        ("low", {"model": "gemini-4-carbon-high"}, None, "Effort low was ignored"),
    ],
)
async def test_effort_is_passed_where_agy_takes_it(world, setting, options, effort, warning):
    agy = install_agy(world)
    answer = await ask(world, "hello", {"ASK_ANTIGRAVITY_EFFORT": setting}, **options)
    assert [call.get("effort") for call in agy.calls] == [effort]
    assert [text[: len(warning)] for text in answer.warnings] == [warning] * bool(warning)


async def test_a_prompt_too_long_for_an_argument_goes_to_stdin(world):
    prompt = "漢" * 60_000
    agy = install_agy(world)
    assert (await ask(world, prompt)).text == "ok"
    assert agy.calls[0]["prompt"].endswith(prompt)


async def test_nothing_is_sent_that_agy_would_cut(world):
    agy = install_agy(world)
    for name in ("a.py", "b.py", "c.py"):
        world.write(name, f"{name} = '{'é' * 400}'\n" * 100)
    answer = await ask(world, "Why?", files="*.py")
    assert [entry.path for entry in answer.context.sent] == ["a.py", "b.py"]
    assert answer.warnings == ("Left out for size: c.py.",)
    await ask(world, "x" * 190_000)
    assert max(len(call["prompt"].encode()) for call in agy.calls) < 191_000
    with pytest.raises(errors.InvalidInputError, match="190,002 bytes, and agy would cut it"):
        await ask(world, "é" * 95_001)
    assert len(agy.calls) == 2


async def test_a_session_id_is_refused_rather_than_ignored(world):
    with pytest.raises(errors.InvalidInputError, match="does not take `sessionId`"):
        await ask(world, "hello", session_id="0429a1f0-5d1c-4c57-9a0e-7f3b2c6d8e41")


async def test_models_are_listed_by_id(world):
    install_agy(world)
    async with world.connect() as llm:
        listed = await llm.router.directory.find("antigravity").list_models()
    assert listed[:2] == ["gemini-4-hydrogen", "gemini-4-neon"]
    assert listed[2:] == ["gemini-4-neon-high", "gemini-4-carbon-high", "gemini-4-hydrogen-high"]


@pytest.mark.parametrize(
    ("fields", "stderr"),
    [
        ({"finished_reason": "interrupted"}, ""),
        ({"truncated": True}, ""),
        ({"status": "PARTIAL"}, ""),
        ({"status": "CANCELED"}, ""),
        ({}, "warning: response truncated"),
    ],
)
def test_every_sign_of_a_cut_off_counts_despite_exit_0(fields, stderr):
    stdout = json.dumps({"status": "SUCCESS", "response": "First,"} | fields, indent=2)
    assert wire.parse(Output(0, stdout, stderr))[-1].cut_off


@pytest.mark.parametrize(
    ("reason", "stderr", "timed_out"),
    [
        ("print_timeout", "", True),
        (None, "[agy] print timeout after 5s", True),
        ("interrupted", "", False),
    ],
)
def test_only_agys_time_limit_marks_the_transcript_as_timed_out(reason, stderr, timed_out):
    stdout = json.dumps({"status": "SUCCESS", "response": "First,", "finished_reason": reason})
    transcript = Transcript()
    transcript.extend(wire.parse(Output(0, stdout, stderr)))
    assert transcript.ending.timed_out is timed_out


@pytest.mark.parametrize(
    ("status", "stdout", "stderr", "kind"),
    [
        (0, "", "", "bad-output"),
        (0, "Please sign in.", "", "bad-output"),
        (0, '{"status": "SUCCESS", "respo', "", "bad-output"),
        (
            0,
            '{"status": "SUCCESS", "response": "So", "finished_reason": "error"}',
            "",
            "bad-output",
        ),
        (3, "", 'AGY_ERROR: {"status": "INTERNAL", "error_id": "e 429 x"}', "unavailable"),
        (2, "", "flag provided but not defined: -settings", "not-installed"),
    ],
)
def test_what_is_no_answer_fails(status, stdout, stderr, kind):
    (failed,) = wire.parse(Output(status, stdout, stderr))
    assert failed.error.kind == kind


def test_an_answer_beside_an_error_is_partial_unless_the_run_failed():
    def ending(exit_status, error):
        stdout = json.dumps({"status": "ERROR", "response": "Use a lock.", "error": error})
        return wire.parse(Output(exit_status, stdout, ""))

    text, finished = ending(0, "The stream was interrupted.")
    assert text == events.WholeText("Use a lock.")
    assert "The stream was interrupted." in finished.cut_off
    assert ending(3, "The stream was interrupted.")[0].error.kind == "unavailable"
    assert ending(0, "Individual quota reached.")[0].error.kind == "quota"
    assert ending(0, "UNAUTHENTICATED: sign in")[0].error.kind == "auth"
    assert ending(0, "view_file: access denied")[0] == text


async def test_a_key_in_a_warning_is_replaced(world):
    world.stand_in(
        "agy",
        """
        key = os.environ["GEMINI_API_KEY"]
        run = {"status": "ERROR", "response": "Fine.", "error": key, "denied_actions": [key]}
        print("1.6.0" if "--version" in sys.argv else json.dumps(run))
        """,
    )
    cut_off, denial = (await ask(world, "hello")).warnings
    assert "([REDACTED])" in cut_off
    assert denial.endswith(": [REDACTED]")


def test_only_agys_own_words_mark_a_cut_off():
    noise = "[4711:1201/101500.123:WARNING:gpu_init.cc(42)] probe timed out"
    stdout = json.dumps({"status": "SUCCESS", "response": "It timed out.\n"})
    expected = [events.WholeText("It timed out."), events.Finished()]
    assert wire.parse(Output(0, stdout, noise)) == expected


@pytest.mark.parametrize(("limit", "seconds"), [(300, 295), (7, 2), (6, 6), (0.2, 1)])
def test_agy_stops_a_little_before_the_deadline(limit, seconds):
    assert print_timeout(limit, margin=5) == seconds
