"""Which job `--continue` and `show last` mean, where a command works, and what remedies name."""

import json

import pytest
import trio

from askllm.frontends.cli import app, running
from askllm.frontends.cli.remedies import NAMES
from tests.features.review.scene import SEATS, change, finding, git, script
from tests.mock import say
from tests.store.formats.stored import lay_out
from tests.support.in_process import run_here


def asked(world, *arguments, **env):
    done = run_here(world, *arguments, "--json", **env)
    assert done.returncode == 0, done
    return json.loads(done.stdout) | {"stderr": done.stderr}


def as_a_host(world, prompt):
    async def ask():
        async with world.connect() as llm:
            return (await llm.ask(prompt, provider="grok")).job_id

    return trio.run(ask)


def test_a_terminal_goes_on_from_its_own_last_job(world, mock, monkeypatch):
    def in_terminal(name):
        monkeypatch.setattr(running, "terminal_session", lambda: name)

    in_terminal("left")
    mine = asked(world, "ask", "-p", "ollama", "Mine.")["jobId"]
    in_terminal("right")
    asked(world, "ask", "-p", "grok", "The other terminal's.")
    in_terminal("left")
    as_a_host(world, "The host's.")
    asked(world, "ask", "-p", "grok", "Its shell's.", CLAUDE_CODE_SESSION_ID="1234")
    assert asked(world, "show", "last")["jobId"] == mine
    more = asked(world, "ask", "-c", "More.")
    assert more["stderr"] == f"askllm: continuing {mine} (ask ollama): Mine.\n"
    assert (more["provider"], "'s." in mock.asked()[-1].text) == ("ollama", False)

    shells = asked(world, "ask", "-c", "More.", CLAUDE_CODE_SESSION_ID="1234")
    assert "Its shell's." in shells["stderr"]
    as_a_host(world, "The host's.")
    in_terminal("new")
    assert more["jobId"] in asked(world, "ask", "-c", "More.")["stderr"]


def test_where_no_person_has_asked_the_projects_latest_is_taken_and_named(world):
    assert "has no jobs" in run_here(world, "show", "last").stderr
    job = as_a_host(world, "The host's.")
    assert asked(world, "show")["jobId"] == job
    assert f"continuing {job} (ask grok)" in asked(world, "ask", "-c", "More.")["stderr"]


def test_a_comparison_goes_on_with_its_seats_and_its_code(world, mock):
    world.write("a.py", "counter += 1\n")
    mock.script = lambda request: say(f"Said by {request.vendor}")
    first = asked(world, "compare", "-p", "ollama:llama4:8b,grok", "-f", "a.py", "Safe?")
    second = asked(world, "compare", "-c", "Who is right?")
    assert [one["seat"] for one in second["results"]] == ["ollama:llama4:8b", "grok"]
    assert (first["jobId"] in second["stderr"], second["context"]["sent"][0]["path"]) == (
        True,
        "a.py",
    )
    asked(world, "ask", "-c", "And so?")
    for heard in (request.text for request in mock.asked()[2:]):
        wanted = ("Safe?", "Said by ollama", "Said by xai", "Who is right?", "counter += 1")
        assert all(words in heard for words in wanted)
    asked(world, "compare", "-p", "grok", "Afresh?", "-c", first["jobId"])
    assert "Who is right?" not in mock.asked()[-1].text


def test_a_seats_failure_does_not_send_the_follow_up_to_every_provider(world, mock):
    world.env["ASK_LLM_PANEL"] = "ollama,grok,gemini"
    first = run_here(world, "compare", "-p", "ollama,grok", "Safe? [[missing:grok]]")
    assert first.returncode == 3, first
    mock.script = lambda _: say("Yes")
    second = asked(world, "compare", "-c", "Sure?")
    assert [one["seat"] for one in second["results"]] == ["ollama", "grok"]


def test_a_comparison_tells_nobody_whom_an_earlier_turn_may_not_be_told(world, mock):
    world.write("private/.askllm.toml", 'providers = ["ollama"]')
    job = asked(world, "ask", "-p", "ollama", "--workspace", "private", "Secret?")["jobId"]
    done = run_here(world, "compare", "-p", SEATS, "--workspace", ".", "-c", job, "Well?")
    assert (done.returncode, "may not be asked" in done.stderr, len(mock.asked())) == (1, True, 1)


def test_a_review_with_only_askllms_own_findings_goes_on(world, mock):
    change(world)
    git(world, "checkout", ".")
    world.write(".env", "PASSWORD=Xk29vLq7Tz41\n")
    git(world, "add", "-f", ".env")
    run_here(world, "review", "-p", "ollama", "--diff", "staged")
    assert "(review" in asked(world, "ask", "-c", "What now?")["stderr"]
    heard = mock.asked()[-1].text
    assert ("Finding 1" in heard, "Xk29vLq7Tz41" in heard) == (True, False)


def test_worktrees_share_a_history_but_not_their_files(world, mock):
    second = lay_out(world)
    second.write("b.py", "in_the_second = 1\n")
    world.write("b.py", "in_the_first = 1\n")
    job = asked(second, "ask", "-p", "ollama", "-f", "a.py", "Safe?")["jobId"]
    assert [one["jobId"] for one in asked(world, "history")["jobs"]] == [job]
    assert f"in {second.project}" in asked(world, "ask", "-c", "Why?")["stderr"]
    asked(world, "ask", "-c", "And @b.py")
    assert "in_the_first" in mock.asked()[-1].text
    git(world, "worktree", "remove", "--force", str(second.project))
    assert asked(world, "ask", "-c", job, "Still?")["context"]["root"] == str(world.project)


@pytest.mark.parametrize("command", ["ask", "compare", "brainstorm"])
def test_a_person_may_name_any_folder(world, mock, command):
    far = world.write(world.home / "far/a.py", "far_away = 1\n")
    ask = (command, "-p", "ollama" if command == "ask" else SEATS, "Well?")
    refused = run_here(world, *ask, "-f", "../home/far")  # only single files may lie outside
    assert (refused.returncode, "--file" in refused.stderr) == (2, True)
    assert "--workspace" in refused.stderr
    for path in ("../home/far/a.py", "../home/far/*.py", "a.py", str(far)):
        job = asked(world, *ask, "-f", path, "--workspace", "~/far")["jobId"]
        assert "far_away" in mock.asked()[-1].text
    assert asked(world, "show", "last", "--workspace", "~/far")["jobId"] == job
    assert asked(world, "ask", "-c", job, "More.")["context"]["root"] == str(far.parent)
    assert "not a folder" in run_here(world, *ask, "--workspace", str(far)).stderr


def test_the_repl_takes_a_folder_too(world, mock):
    world.write(world.home / "far/a.py", "far_away = 1\n")
    done = world.run("repl", "--workspace", "~/far", stdin="See @a.py\n/session x\nAgain\n")
    assert "far_away" in mock.asked()[0].text
    assert "does not take /session" in done.stdout


@pytest.mark.parametrize("command", sorted(NAMES.keys() - {"show"}))
def test_every_flag_that_a_remedy_names_is_one_of_that_command(command):
    arguments = app.build_app(command)[command].assemble_argument_collection()
    flags = {name for argument in arguments for name in argument.names}
    assert {name for name in NAMES[command].values() if name.startswith("--")} <= flags


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-p", "ollama", "--effort", "low"], "ollama does not take --effort"),
        (["-p", "ollama", "--session", "gone"], "--session is 'gone'"),
        (["-p", "ollama", "--diff", "main"], "name --file in place of --diff"),
    ],
)
def test_a_remedy_names_flags_and_not_a_tools_arguments(world, arguments, words):
    done = run_here(world, "ask", *arguments, "--json", "hi")
    assert words in done.stderr
    assert words in json.loads(done.stdout)["error"]


@pytest.mark.parametrize("form", ["text", "markdown", "sarif"])
def test_show_prints_a_review_as_review_did(world, form):
    change(world)
    script(world, ollama=[finding()])
    reviewed = run_here(world, "review", "-p", "ollama", "--format", form)
    assert "SQL injection" in reviewed.stdout
    assert run_here(world, "show", "last", "--format", form).stdout == reviewed.stdout


def test_an_answer_is_markdown_but_no_sarif(world):
    job = asked(world, "ask", "-p", "ollama", "hi")["jobId"]
    assert f"[Job ID: {job}]" in run_here(world, "show", job, "--format", "markdown").stdout
    refused = run_here(world, "show", job, "--format", "sarif")
    assert (refused.returncode, refused.stdout, "Only a review" in refused.stderr) == (2, "", True)
