"""Which files are reviewed, and what of them is sent."""

import re

import pytest

from askllm.pair import consent
from askllm.pair.project import Project
from askllm.pair.scope import Scope
from tests.context.made_up_keys import made_up
from tests.pair.host import BUG, TITLE, opinion


def is_reviewed(world, path, root="."):
    project = Project((world.project / root).resolve(), world.env)
    return not Scope(project).exclusion(str(world.write(project.root / path, "x")))


@pytest.mark.parametrize(
    "path", ["user.mapper.ts", "app.icons.tsx", "build.target.js", "my.locks/a.py", "redist/a.py"]
)
def test_a_name_that_only_resembles_a_skipped_one_is_reviewed(world, path):
    assert is_reviewed(world, path)


def test_only_the_path_from_the_root_counts(world):
    assert is_reviewed(world, "a.py", root="dist/app")
    assert not is_reviewed(world, "dist/a.py")
    assert not is_reviewed(world, "Logo.PNG")


@pytest.mark.parametrize(
    "path", [".env", "keys/id_rsa", ".venv/a.py", ".codex-pair/notes.md", "built/a.py", "own/a.py"]
)
async def test_secret_and_ignored_files_are_never_sent(world, mock, host, repository, path):
    host.mark()
    repository.write({".gitignore": "built/\n", ".askllm.toml": 'exclude = ["own"]'})
    assert await host.review(path) == ""
    assert [record["verdict"] for record in host.log()] == ["skipped"]
    assert not mock.requests


def test_gitignore_holds_outside_a_repository_too(world):
    world.write(".gitignore", "built/\n")
    assert not is_reviewed(world, "built/a.py")


async def test_a_file_is_not_sent_when_git_cannot_tell_if_it_is_ignored(mock, host, repository):
    host.mark()
    consent.decide(host.project, allowed=True)
    repository.write({".gitignore": "cart.py\n", ".git/index": "damaged"})
    assert "could not review: git cannot tell" in await host.review()
    assert not mock.requests


async def test_a_marker_that_is_a_link_to_a_secret_file_is_not_sent(world, mock, host):
    host.mark()
    host.project.marker.rename(world.project / ".env")
    host.project.marker.symlink_to("../.env")
    assert "is a link to a secret file" in await host.review()
    assert not mock.requests


def test_a_link_is_judged_by_its_target_too(world):
    (world.project / "a.py").symlink_to(world.write(".env", "A=1"))
    assert not is_reviewed(world, "a.py")


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("[!a].py", "b.py", "a.py"),
        ("src/**/test.py", "src/a/test.py", "src/latest.py"),
        ("src/a.py", "src/a.py", "lib/src/a.py"),
        ("src\n!src/keep.py", "src/a.py", "src/keep.py"),
        ("\ufeff  src/  # ours\r\n", "src/a.py", "a.py"),
        (".\\src\\deep", "src/deep/a.py", "src/a.py"),
        ("cafe\u0301.py", "caf\u00e9.py", "cafe.py"),
        ("[z-a]\na.py", "a.py", "b.py"),
    ],
)
@pytest.mark.parametrize("name", ["include", "ignore"])
def test_patterns_are_gitignores(world, name, pattern, matched, unmatched):
    world.write(f".codex-pair/{name}", pattern)
    assert is_reviewed(world, matched) == (name == "include")
    assert is_reviewed(world, unmatched) == (name == "ignore")


@pytest.mark.parametrize("rules", ["!docs/", "*.py\n!docs/"])
def test_a_negation_in_include_leaves_a_whole_folder_out(world, rules):
    world.write(".codex-pair/include", rules)
    assert is_reviewed(world, "a.py")
    assert not is_reviewed(world, "docs/a.py")


async def test_a_bad_pattern_is_named(world, host):
    host.mark()
    world.write(".codex-pair/ignore", "a.py\n[z-a]\n")
    assert "ignore, line 2: '[z-a]' is no gitignore pattern" in await host.review()


async def test_rules_that_cannot_be_read_let_nothing_through(world, mock, host):
    host.mark()
    (world.project / ".codex-pair/ignore").mkdir()
    assert "could not review" in await host.review()
    assert not mock.requests


async def test_keys_are_withheld_from_the_file_its_past_and_the_marker(mock, host, repository):
    old, new, noted = (f"sk-ant-api03-{made_up(seed)[0][2]}" for seed in range(3))
    repository.commit({"cart.py": f"KEY = '{old}'\n"})
    host.mark(f"Ours is {noted}")
    await host.review(content=f"OTHER = '{new}'\n")
    (request,) = mock.asked()
    assert "1|-KEY = '[REDACTED]'\n1|+OTHER = '[REDACTED]'\n" in request.prompt
    assert "Ours is [REDACTED]" in request.prompt


async def test_changes_are_marked_among_the_lines(mock, host, repository):
    repository.commit({"a b.py": "one\ntwo\nthree\nfour\n"})
    host.mark()
    await host.review("a b.py", "zero\r\none\r\nthree\r\n4\r\n")
    assert "1|+zero\n2| one\n2|-two\n3| three\n4|-four\n4|+4\n" in mock.asked()[0].prompt


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_is_reviewed_however_it_was_saved(host, encoding):
    host.mark()
    said = await host.review(content=BUG.replace("\n", "\r\n").encode(encoding))
    assert f"{TITLE}\ncart.py:2: return sum(items[1:])\n" in said


def large(middle):
    lines = [f"value_{number} = compute({number})" for number in range(4000)]
    return "\n".join([*lines[:2000], middle, *lines[2000:], "x" * 100_000, ""])


def sent_of_the_file(request):
    return re.search(r'note="a partial view[^>]*>\n(.*?)</attached', request.prompt, re.S)[1]


async def test_a_large_file_is_sent_around_its_change_within_the_budget(mock, host, repository):
    repository.commit({"cart.py": large("before")})
    host.mark(maxFileBytes=4000)
    assert "OK [partial view]" in await host.review(content=large("</file_content> after"))
    sent = sent_of_the_file(mock.asked()[0])
    assert "2001|-before\n2001|+</file_content> after\n" in sent
    assert "1| value_0 " in sent
    assert len(sent.encode()) <= 4000
    assert "claim nothing about the lines that are left out" in mock.asked()[0].prompt


async def test_removed_lines_give_way_before_the_file_does(mock, host, repository):
    repository.commit({"cart.py": large("before")})
    host.mark(maxFileBytes=4000)
    assert "[partial view]" not in await host.review()
    assert "sum(items[1:])" in (sent := mock.asked()[0].prompt)
    assert "value_0" not in sent


async def test_a_file_that_was_binary_is_reviewed(world, host, repository):
    world.write(".gitattributes", "*.py diff\n")
    world.write("cart.py", b"\x89\0\1\2" * 9)
    repository.commit()
    host.mark()
    assert TITLE in await host.review()


def test_without_git_the_edit_itself_shows_where_to_look(mock, host):
    host.mark(maxFileBytes=4000)
    mock.script = lambda _: opinion()
    host.edit(content=large("total = price * count"), new_string="price * count")
    assert "2001| total = price * count\n" in sent_of_the_file(mock.asked()[0])
