"""Which commits a `diff` stands for."""

import pytest

from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Compared
from tests.context.project import Project, bodies


def branch_off(project):
    """`feat` has one commit, and `main` has gone two further."""
    fork = project.commit({"a.py": "a\n"})
    project.git("branch", "feat")
    project.commit({"theirs.py": "1\n"})
    project.commit({"theirs.py": "2\n"})
    project.git("checkout", "-q", "feat")
    return fork, project.commit({"ours.py": "o\n"})


async def test_a_range_starts_at_the_merge_base(project):
    fork, head = branch_off(project)
    for diff in ("main..feat", "main...feat", "main..", "main"):
        assert list(bodies(await project.collect(diff=diff))) == ["ours.py"]
    assert (await project.collect(diff="main..feat")).receipt.compared == Compared(
        base=fork, base_name="main", head=head, head_name="feat", commits=1
    )
    assert (await project.collect(diff="main")).compared.uncommitted == "working"
    backwards = await project.collect(diff=f"feat..{fork}")
    assert not backwards.pieces
    assert f"Try {fork}..feat" in backwards.warnings[0]


async def test_one_commit_and_ranges_from_the_first(project):
    first = project.commit({"1.py": "1\n"})
    second = project.commit({"2.py": "2\n"})
    project.commit({"3.py": "3\n"})
    empty = project.git("hash-object", "-t", "tree", "/dev/null").strip()
    every = ["1.py", "2.py", "3.py"]
    for diff, expected in {
        "HEAD^!": ["3.py"],
        f"{second[:8]}^!": ["2.py"],
        f"{second}^-": ["2.py"],
        f"{first}^!": ["1.py"],
        f"{first}^..HEAD": every,
        f"{first}~1...HEAD": every,
        f"{empty}..HEAD": every,
        "HEAD~3": every,
        second[:8]: ["3.py"],
    }.items():
        found = await project.collect(diff=diff)
        assert (list(bodies(found)), found.compared.commits) == (expected, len(expected)), diff
    with pytest.raises(InvalidInputError, match="no revision"):
        await project.collect(diff="HEAD~4")


async def test_a_shallow_clones_oldest_commit_is_not_the_first(project, world):
    project.commit({"1.py": "1\n"})
    project.commit({"2.py": "2\n"})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), "shallow")
    for diff in ("HEAD^!", "HEAD^..HEAD"):
        with pytest.raises(InvalidInputError, match="git fetch --deepen"):
            await project.collect(diff=diff, within="shallow")


async def test_the_base_is_the_nearer_of_a_branch_and_its_upstream(project, world):
    origin = Project(world, world.home / "origin")
    origin.commit({"a.py": "a\n"})
    project.git("remote", "add", "origin", str(origin.root))
    project.git("pull", "-q", "--set-upstream", "origin", "main")
    origin.commit({"theirs.py": "t\n"})
    project.git("fetch", "-q")
    assert list(bodies(await project.collect(diff="main..origin/main"))) == ["theirs.py"]
    project.git("checkout", "-q", "--no-track", "-b", "feat", "origin/main")
    project.commit({"ours.py": "o\n"})
    for step in (["status"], ["branch", "--unset-upstream", "main"], ["branch", "-D", "main"]):
        project.git(*step)
        for diff in ("main", "main..feat"):
            found = await project.collect(diff=diff)
            assert (list(bodies(found)), found.compared.base_name) == (["ours.py"], "origin/main")
        assert (await project.collect(diff="working")).branch_base == "main"


async def test_a_clean_tree_names_the_base_only_of_a_branch_with_commits(project):
    branch_off(project)
    assert (await project.collect(diff="working")).branch_base == "main"
    project.git("checkout", "-q", "main")
    assert (await project.collect(diff="working")).branch_base is None


@pytest.mark.parametrize("diff", ["main...feat", "feat", "feat~1..main", "feat^!"])
async def test_a_name_of_two_refs_is_refused(project, diff):
    branch_off(project)
    project.git("tag", "-am", "Same", "feat")
    await project.collect(diff=diff)
    project.git("tag", "-f", "feat", "main")
    with pytest.raises(InvalidInputError, match="refs/tags/feat and refs/heads/feat"):
        await project.collect(diff=diff)
    assert list(bodies(await project.collect(diff="main...refs/heads/feat"))) == ["ours.py"]


@pytest.mark.parametrize("strategy", ["ort", "resolve"])
async def test_during_a_merge_the_change_is_what_a_person_did(project, strategy):
    project.commit({"both.py": "a\n", "calm.py": "c\n"})
    project.git("branch", "feat")
    project.commit({"both.py": "main\n", "theirs.py": "t\n"})
    project.git("checkout", "-q", "feat")
    project.commit({"both.py": "feat\n"})
    project.git("merge", "-s", strategy, "main", check=False)
    project.git("add", "both.py")
    left = await project.collect(diff="staged")
    assert [(one.kind, one.path, one.line) for one in left.hazards] == [("conflict", "both.py", 1)]
    project.write({"both.py": "mended\n", "calm.py": "slipped in\n"})
    project.git("add", "-A")
    for diff in ("staged", "working", "main"):
        found = await project.collect(diff=diff)
        assert (set(bodies(found)), found.hazards) == ({"both.py", "calm.py"}, ())
        assert found.warnings == ()


async def test_a_repository_that_the_shell_keeps_elsewhere(project, world):
    project.commit({"app/a.py": "a\n"})
    project.write({"app/a.py": "b\n"})
    (project.root / ".git").rename(world.home / "kept.git")
    aimed = {"GIT_DIR": str(world.home / "kept.git"), "GIT_WORK_TREE": str(project.root)}
    assert list(bodies(await project.collect(diff="working", **aimed))) == ["app/a.py"]
    other = Project(world, world.home / "other")
    other.write({"b.py": "b\n"})
    assert list(bodies(await other.collect(diff="working", **aimed))) == ["b.py"]
