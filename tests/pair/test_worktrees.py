"""A repository's marker and consent in its other worktrees, and nowhere else."""

import json
import shutil

import pytest

from askllm.pair import consent
from askllm.pair.marker import find_root
from askllm.pair.project import Project
from askllm.pair.scope import Scope
from tests.pair.host import BUG, TITLE, context


@pytest.fixture
def add(world, repository):
    def add(name="../sibling"):
        repository.git("worktree", "add", "--detach", name)
        return (world.project / name).resolve()

    return add


def objection(world, root, **options):
    return consent.objection(Project(root, world.env), **options)


def root_of(world, folder):
    return find_root(str(folder), str(world.home))


def test_a_host_that_starts_in_one_worktree_pairs_in_another(world, mock, host, repository, add):
    host.mark(blockOn="HIGH")
    world.write(".codex-pair/ignore", "private.py")
    sibling = add()
    host.ask("Write the cart.")
    world.write(sibling / "by_shell.py", BUG)
    assert host.edit(sibling / "private.py") == {}
    assert TITLE in context(host.edit(sibling / "cart.py"))
    reason = host.stop()["reason"]
    assert "] by_shell.py" in reason
    assert f"cd {sibling} " in reason
    assert len(mock.asked()) == 2
    for request in mock.asked():
        assert "Totals include every item." in request.text
        assert "Write the cart." in request.text
    assert ".codex-pair" not in repository.git("-C", str(sibling), "status", "--short")
    host.fire("SessionEnd")
    assert not list(sibling.glob(".codex-pair/state/v1/sessions/*"))


def test_a_marker_holds_at_its_own_place_in_each_worktree(world, add):
    sibling, nested = add(), add(".claude/worktrees/one")
    world.write(sibling / "app/.codex-pair/context.md", "Rules.")
    for top in (world.project, sibling, nested):
        assert root_of(world, top / "app/src") == str(top / "app")
        assert root_of(world, top / "docs") is None
    world.write(".codex-pair/context.md", "Rules.")
    assert root_of(world, nested / "docs") == str(nested)


def test_consent_and_its_end_hold_in_each_worktree(world, host, repository, add):
    host.mark()
    repository.commit()
    sibling = add()
    assert "git tracks" in objection(world, sibling)
    consent.decide(Project(sibling, world.env), allowed=True)
    later = add("../later")
    assert {objection(world, at, explicit_only=True) for at in (world.project, later)} == {""}
    world.write(later / ".codex-pair/context.md", "---\nreviewer: grok\n---\n")
    assert "another reviewer" in objection(world, later)
    consent.decide(Project(later, world.env), allowed=False)
    repository.git("worktree", "remove", "--force", str(later))
    assert {objection(world, at) for at in (world.project, sibling)} == {"consent was revoked"}


def test_an_earlier_refusal_in_one_worktree_stands(world, host, add):
    host.mark()
    sibling, other = add(), add("../other")
    for root, allowed, year in ((sibling, False, 2025), (world.project, True, 2026)):
        record = {"root": str(root), "allowed": allowed, "reviewer": "ollama", "at": f"{year}"}
        name = Project(root, world.env).name
        world.write(world.home / f"state/pair/{name}.consent-v1.json", json.dumps(record))
    refused = [bool(objection(world, root)) for root in (world.project, sibling, other)]
    assert refused == [False, True, True]


def test_a_marker_that_came_with_a_branch_lends_no_consent(world, repository, add):
    sibling = add()
    world.write(sibling / ".codex-pair/context.md", "Rules.")
    repository.git("-C", str(sibling), "add", "-f", ".")
    assert "git tracks" in objection(world, world.project)


@pytest.mark.parametrize(
    "forgery", ["clone", "copied .git", "names .git", "link to file", "link to folder", "own list"]
)
def test_a_clone_or_a_forgery_gains_nothing(world, host, repository, add, forgery):
    host.mark()
    consent.decide(host.project, allowed=True)
    sibling, fake = add(), world.project.with_name("fake")
    repository.git("clone", "-q", ".", str(fake))
    git = fake / ".git"
    if forgery not in ("clone", "own list"):
        shutil.rmtree(git)
    match forgery:
        case "copied .git":
            shutil.copy(sibling / ".git", git)
        case "names .git":
            git.write_text(f"gitdir: {world.project}/.git\n")
        case "link to file":
            git.symlink_to(sibling / ".git")
        case "link to folder":
            git.symlink_to(world.project / ".git")
        case "own list":
            world.write(git / "worktrees/a/gitdir", f"{world.project}/.git\n")
            world.write(git / "worktrees/b/gitdir", f"{sibling}/.git\n")
    assert (root_of(world, sibling), root_of(world, fake)) == (str(sibling), None)
    world.write(fake / ".codex-pair/context.md", host.project.marker.read_text())
    assert objection(world, sibling, explicit_only=True) == ""
    assert "needs your consent" in objection(world, fake, explicit_only=True)


def test_what_one_worktree_withholds_is_not_sent_from_another(world, host, add):
    host.mark()
    sibling = add()
    world.write(".codex-pair/include", "*.py")
    world.write(".codex-pair/ignore", "theirs.py\n!ours.py")
    world.write(sibling / ".codex-pair/ignore", "ours.py\n!theirs.py")
    scope = Scope(Project(sibling, world.env))
    names = ("cart.py", "notes.txt", "theirs.py", "ours.py")
    assert [name for name in names if not scope.exclusion(str(sibling / name))] == ["cart.py"]
    world.write(".askllm.toml", 'exclude = ["cart.py"]')
    assert "has .askllm.toml" in objection(world, sibling)
    shutil.copy(world.project / ".askllm.toml", sibling)
    assert objection(world, sibling) == ""
