"""What any release has stored still opens whole. Pairing's is in pair/test_stored_state.py."""

import json
from functools import partial
from itertools import product
from pathlib import Path

import pytest

from askllm.core.settings import SavedEndpoint
from askllm.service.config.file import load_settings
from askllm.service.registry import KINDS
from askllm.store.migrations import STEPS
from askllm.store.sessions import Sessions
from tests.features.review.scene import SEATS, finding, script
from tests.store.formats import stored
from tests.support.in_process import run_here

DATABASES = sorted(path.stem for path in stored.HERE.glob("database-*.sql"))
RELEASED = "database-2-every-kind"


def restored(world, name):
    """What the commands showed of it then."""
    stored.lay_out(world)
    stored.restore(world, (stored.HERE / f"{name}.sql").read_text("utf-8"))
    return json.loads((stored.HERE / f"{name}.json").read_text("utf-8"))


def job_that_asked(then, prompt):
    return next(job for job in then["jobs"].values() if job["prompt"].startswith(prompt))


def test_every_version_has_a_fixture():
    wanted = {f"database-{version}" for version in range(1, len(STEPS) + 1)}
    assert wanted <= set(DATABASES), "Run `pytest tests/store/formats/record.py -k database`."


@pytest.mark.parametrize("name", DATABASES)
def test_a_database_shows_what_it_did(world, name):
    then = restored(world, name)
    assert stored.known_to(then, stored.shown(world, partial(run_here, world))) == then


@pytest.mark.parametrize("name", DATABASES)
async def test_its_conversations_go_on(world, mock, name):
    first = job_that_asked(restored(world, name), "Is this safe?")
    async with world.connect() as llm:
        await llm.ask("Why?", provider="grok", continue_from=first["jobId"])
        await llm.ask("Why?", provider="ollama", session_id=first["sessionId"])
    for vendor in ("xai", "ollama"):
        heard = mock.asked(vendor)[-1].text
        assert all(words in heard for words in ("Is this safe?", "counter += 1", "Use a lock"))


async def test_a_job_of_every_kind_and_ending_goes_on_unless_it_failed(world, mock):
    restored(world, RELEASED)
    async with world.connect() as llm:
        jobs = await llm.history.recent(None, 100)
        endings = set(product(KINDS, ("complete", "partial", "failed")))
        assert {(job.kind, job.status) for job in jobs} == endings
        for job in jobs:
            if job.seats and job.status != "failed":
                await llm.ask("Why?", provider="grok", continue_from=job.id)
                assert job.title in mock.asked()[-1].text


async def test_a_follow_up_to_a_review_still_has_its_findings_and_its_diff(world, mock):
    follow_up = job_that_asked(restored(world, RELEASED), "Explain finding 1.")
    async with world.connect() as llm:
        await llm.ask("And the fix?", continue_from=follow_up["jobId"])
    heard = mock.asked("xai")[-1].text
    assert all(words in heard for words in ("SQL injection", "Explain finding 1.", "{order_id}"))


async def test_a_session_that_a_cli_keeps_is_asked_for_with_its_model(world, mock):
    """This home has no such thread, so the real codex turns it down and the job is replayed."""
    kept = job_that_asked(restored(world, RELEASED), "Keep this thread.")
    world.install("codex")
    async with world.connect() as llm:
        sessions = Sessions(llm.history.store.database)
        assert (await sessions.find("codex", kept["sessionId"])).model == "gpt-kept"
        answer = await llm.ask("Why?", continue_from=kept["jobId"])
    assert f"The session of job {kept['jobId']} is gone" in answer.warnings[0]
    assert (answer.model, "Keep this thread." in mock.asked()[-1].text) == ("gpt-kept", True)


def test_a_second_worktrees_jobs_join_their_repositorys_history(world):
    then = restored(world, RELEASED)
    for folder in (world.project, f"{world.project}-worktree"):
        listed = run_here(world, "history", "--workspace", str(folder), "-n", "99", "--json")
        assert [job["jobId"] for job in json.loads(listed.stdout)["jobs"]] == list(then["jobs"])
    done = run_here(world, "ask", "-c", "--dry-run", "So?")
    assert "(ask-plain antigravity): [[timeout]]" in done.stderr  # the latest answer


def test_a_released_database_learns_to_remember_and_version_4_still_does(world):
    def review():
        done = run_here(world, "review", "-p", SEATS, "--diff", "HEAD", "--fresh", "--json")
        return json.loads(done.stdout)

    restored(world, RELEASED)
    script(world, xai=[finding()], ollama=[finding()])
    (found,) = review()["findings"]
    script(world)
    assert [one["fingerprint"] for one in review()["notRepeated"]] == [found["fingerprint"]]
    for file in Path(world.env["ASK_LLM_STATE_DIR"]).glob("askllm.db*"):
        file.unlink()
    stored.restore(world, (stored.HERE / "database-4.sql").read_text("utf-8"))
    result = review()
    assert [one["title"] for one in result["notRepeated"]] == ["No guard"]
    assert [one["title"] for one in result["dismissed"]] == [finding()["title"]]


def test_zeros_that_stood_for_no_report_become_unknown(world):
    restored(world, RELEASED)
    with stored.database(world) as db:
        db.execute("UPDATE usage SET input_tokens = 0, output_tokens = 0 WHERE provider = 'codex'")
    tallies = json.loads(run_here(world, "usage", "--json").stdout)["byProvider"]
    assert (tallies["codex"]["inputUnknown"], tallies["grok"]["inputUnknown"]) == (1, 0)


def test_an_upgrade_that_fails_changes_nothing(world):
    restored(world, RELEASED)
    with stored.database(world) as db:
        db.execute("ALTER TABLE usage ADD COLUMN output_unknown")  # in the way of a late statement
    before = stored.dump(world)
    assert run_here(world, "history").returncode == 1
    assert stored.dump(world) == before


def test_config_version_1_is_obeyed(world, mock):
    text = (stored.HERE / "config-1.toml").read_text().replace("http://127.0.0.1:9", mock.url)
    config = str(world.write(world.home / "config.toml", text))
    done = run_here(world, "ask", "--json", "hi", ASK_LLM_CONFIG=config, TEAM_KEY="made-up")
    answer = json.loads(done.stdout)
    assert (answer["provider"], answer["model"], answer["response"]) == ("team", "big", "ok")


def test_config_version_1():
    settings = load_settings({"ASK_LLM_CONFIG": str(stored.HERE / "config-1.toml")})
    assert settings.mistakes == ()
    assert settings.saved == {
        "ASK_LLM_PROVIDER": "team",
        "ASK_LLM_PANEL": "codex,ollama:llama4:8b",
        "ASK_CODEX_MODEL": "saved",
        "ASK_CODEX_FALLBACK_MODEL": "smaller",
        "ASK_CODEX_PREFERRED_MODEL": "larger",
        "ASK_CODEX_REASONING_EFFORT": "low",
        "ASK_CODEX_TIMEOUT_MS": "90000.0",
        "ASK_GROK_HARNESS": "grok-cli",
        "ASK_GROK_BASE_URL": "http://127.0.0.1:9/v1",
    }
    team = SavedEndpoint(
        name="team",
        base_url="http://127.0.0.1:9/v1",
        model="big",
        api="responses",
        api_key_env="TEAM_KEY",
        fallback_model="small",
        reasoning_effort="high",
        max_output_tokens=2000,
        temperature=0.5,
        timeout_seconds=30,
    )
    assert settings.endpoints == (team,)
