"""`askllm review` as people type it, and what a follow-up then gets."""

import json
import shlex
import subprocess

import pytest

from tests.features.review.scene import AFTER, BEFORE, change, commit, finding, git, script
from tests.support.world import ASKLLM

REVIEW = shlex.join([*ASKLLM, "review", "-p", "ollama", "--json"])


def branch(world):
    commit(world, {"shop/orders.py": BEFORE})
    git(world, "branch", "-M", "main")
    git(world, "checkout", "-qb", "feat")
    commit(world, {"shop/orders.py": AFTER})
    commit(world, {"later.py": "x = 1\n"})


def sent(output):
    return [
        entry["path"] for entry in json.loads(output)["context"]["sent"] if "related" not in entry
    ]


def shell(world, line):
    return world.run_program(["sh", "-c", line])


def test_the_argument_is_a_base_a_commit_or_a_path(world):
    branch(world)
    earlier = git(world, "rev-parse", "--short", "HEAD~").strip()
    for words, expected in {
        "main": ["later.py", "shop/orders.py"],
        earlier: ["shop/orders.py"],
        "--commit HEAD~": ["shop/orders.py"],
        f"--diff {earlier}": ["later.py"],
        "later.py": ["later.py"],
    }.items():
        done = world.run_program(shlex.split(f"{REVIEW} --dry-run {words}"))
        assert sent(done.stdout) == expected, words
    elsewhere = shell(world, f"cd /; {REVIEW} --dry-run --commit HEAD --workspace {world.project}")
    assert sent(elsewhere.stdout) == ["later.py"]
    assert world.run("review", "main", "--diff", "main").returncode == 2
    git(world, "branch", "shop")
    assert "--diff shop or --file shop" in world.run("review", "shop").stderr


@pytest.mark.parametrize("maker", ["git diff main", "(sleep 1; git diff main)", "git log -2 -p"])
def test_a_piped_patch_is_reviewed_unannounced(world, maker):
    branch(world)
    script(world, ollama=[finding()])
    done = shell(world, f"{maker} | {REVIEW} --fail-on high")
    assert (done.returncode, sorted(sent(done.stdout))) == (1, ["later.py", "shop/orders.py"])


@pytest.mark.parametrize("given", [b"", b'{"diff": "x\\n@@ -1 +1 @@"}\n', b"refs/heads/a 1 b 2\n"])
def test_a_stdin_that_stays_open_without_a_patch_changes_nothing(world, given):
    change(world)
    argv = [*shlex.split(REVIEW), "--dry-run"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env=world.env, cwd=world.project, **pipes) as process:
        process.stdin.write(given)
        process.stdin.flush()
        assert sent(process.stdout.read()) == ["shop/orders.py"]
    assert process.returncode == 0


@pytest.mark.parametrize("ending", ["> out.json", "| tee out.json", "-f . > out.json 2> log"])
def test_the_commands_own_output_is_not_reviewed(world, ending):
    change(world)
    shell(world, f"{REVIEW} --dry-run {ending}")
    assert sent((world.project / "out.json").read_text()) == ["shop/orders.py"]


@pytest.mark.parametrize("named", ["staged", "working", "main", "patch"])
async def test_a_follow_up_gets_the_change_that_was_reviewed(world, mock, named):
    commit(world, {"shop/orders.py": BEFORE})
    git(world, "branch", "-M", "main")
    git(world, "checkout", "-qb", "feat")
    world.write("shop/orders.py", AFTER)
    world.write("new.py", "fresh = 1\n")
    if named != "working":
        git(world, "add", ".")
    script(world, ollama=[finding()])
    code = {"patch": git(world, "diff", "HEAD")} if named == "patch" else {"diff": named}
    async with world.connect() as llm:
        review = await llm.review(providers="ollama", **code)
        for step in ("as it is", "committed", "on another branch"):
            if step == "committed":
                commit(world, {})
            if step == "on another branch":
                git(world, "checkout", "-qb", "other", "main")
                commit(world, {"other.py": "unrelated = 1\n"})
            answer = await llm.ask("Explain finding 1", continue_from=review.job_id)
            heard = mock.asked("ollama")[-1].text
            assert "2|-    if not prices:" in heard, step
            assert "1|+fresh = 1" in heard
            assert "unrelated" not in heard
            assert answer.warnings == ()


async def test_a_patch_cannot_fetch_another_file_by_its_id(world, mock):
    commit(world, {".env": "PIN=4711\n"})
    blob = git(world, "rev-parse", "HEAD:.env")[:7]
    patch = f"diff --git a/x b/x\nindex 0000000..{blob}\n--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+a\n"
    script(world)
    async with world.connect() as llm:
        review = await llm.review(providers="ollama", patch=patch)
        answer = await llm.ask("Why?", continue_from=review.job_id)
    assert "4711" not in mock.asked("ollama")[-1].text
    assert answer.warnings == ("Part of an earlier turn, but no longer to be had: x.",)
