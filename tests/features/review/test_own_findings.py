"""askllm's own findings, from git to the exit status and the stored job."""

import json

from attrs import evolve

from tests.context.made_up_keys import made_up
from tests.features.review.scene import SEATS, change, commit, git, script


def test_a_staged_secret_file_alone_stops_a_commit_and_is_stored(world):
    commit(world, {"a.py": "pass\n"})
    world.write(".env", "PIN=correct_horse_staple\n")
    git(world, "add", ".env")
    done = world.run("review", "-p", SEATS, "--diff", "staged", "--fail-on", "high")
    assert (done.returncode, world.mock.asked()) == (1, [])
    assert "\nReview complete: 1 finding (1 high)" in done.stdout
    [run] = json.loads(world.run("show", "last", "--format", "sarif").stdout)["runs"]
    [location] = run["results"][0]["locations"]
    assert location["physicalLocation"]["artifactLocation"]["uri"] == ".env"
    posted = world.run("show", "last", "--format", "markdown").stdout
    assert "`.env:1`" in posted
    assert str(world.project) not in posted
    assert "correct_horse" not in done.stdout + json.dumps(run) + posted
    followed = world.run("ask", "-c", "Explain finding 1")
    [asked] = world.mock.asked()
    assert (followed.returncode, ".env" in asked.prompt) == (0, False)
    assert "Finding 1 (high, by askllm, " in asked.prompt


async def test_a_key_is_reported_when_every_seat_fails_and_a_follow_up_hears_of_it(world):
    _, line, secret = made_up()[0]
    change(world)
    world.write("keys.py", f"{line}\n")
    git(world, "add", ".")
    async with world.connect() as llm:
        script(world, xai="[[auth]]")
        failed = await llm.review(providers="grok@xai-api")
        script(world)
        review = await llm.review(providers="grok@xai-api")
        await llm.ask("Explain finding 1", continue_from=review.job_id)
    assert (failed.status, [each.severity for each in failed.findings]) == ("failed", ["high"])
    assert (review.status, review.findings) == (
        "complete",
        (evolve(*failed.findings, state="open"),),
    )
    prompt = world.mock.asked()[-1].prompt
    assert "Finding 1 (high, keys.py, by askllm, " in prompt
    assert secret not in prompt + repr(review)
