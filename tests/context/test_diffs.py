"""Diffs from real repositories."""

import os
import sys

import pytest

from askllm.core.errors import InvalidInputError, NotInstalledError
from tests.context.project import Project, bodies, reasons

POEM = "".join(f"line {number}\n" for number in range(1, 21))


def make_changes(project):
    head = project.commit(
        {"staged.py": "a\n", "edited.py": POEM, "gone.py": "bye\n", "old.py": POEM.upper()}
        | {"touched.py": "same\n", ".gitignore": "*.log\n"}
    )
    project.write({"staged.py": "b\n"})
    project.git("add", "staged.py")
    project.git("mv", "old.py", "new.py")
    (project.root / "gone.py").unlink()
    os.utime(project.root / "touched.py", (1, 1))  # which `git diff` would note in the index
    project.write({"edited.py": POEM.replace("line 10\n", "\nten\n"), "d/fresh.py": "hi\n"})
    project.write({"run.log": "noise\n"})
    return head


async def test_working_holds_every_kind_of_change_and_alters_nothing(project):
    head = make_changes(project)
    before = project.snapshot()
    found = await project.collect(diff="working")
    assert bodies(found) == {
        "staged.py": "1|-a\n1|+b\n",
        "edited.py": "7| line 7\n8| line 8\n9| line 9\n10|-line 10\n10|+\n11|+ten\n"
        "12| line 11\n13| line 12\n14| line 13\n",
        "gone.py": "1|-bye\n",
        "new.py": "",
        "d/fresh.py": "1|+hi\n",
    }
    notes = {piece.path: piece.note for piece in found.pieces if piece.note}
    assert notes == {"new.py": "was old.py", "gone.py": "deleted file", "d/fresh.py": "new file"}
    assert (found.commit, found.omitted) == (head, ())
    assert set(bodies(await project.collect(diff="staged"))) == {"staged.py", "new.py"}
    await project.collect(".", diff="main")
    assert project.snapshot() == before


async def test_the_users_git_settings_change_nothing(project, world):
    make_changes(project)
    project.write({"wide.txt": "a\nb\n".encode("utf-16")})
    project.git("add", "wide.txt")
    plain = await project.collect(diff="working")
    tell = world.script("tell", f"#!/bin/sh\ntouch {world.home}/ran\n")
    settings = {
        "color.ui": "always",
        "core.abbrev": "4",
        "core.attributesFile": world.write(world.home / "attributes", "*.py -diff\n"),
        "core.bigFileThreshold": "1",
        "core.fsmonitor": tell,
        "core.pager": tell,
        "core.quotePath": "false",
        "diff.algorithm": "patience",
        "diff.context": "0",
        "diff.external": tell,
        "diff.interHunkContext": "50",
        "diff.mnemonicPrefix": "true",
        "diff.noprefix": "true",
        "diff.orderFile": world.write(world.home / "order", "staged.py\n"),
        "diff.relative": "true",
        "diff.renameLimit": "1",
        "diff.renames": "false",
        "diff.suppressBlankEmpty": "true",
        "status.showUntrackedFiles": "no",
    }
    for name, value in settings.items():
        project.git("config", "--global", name, str(value))
    variables = {"GIT_DIFF_OPTS": "-u0", "GIT_EXTERNAL_DIFF": str(tell), "GIT_DIR": "/nowhere"}
    assert (await project.collect(diff="working", **variables)).render() == plain.render()
    assert not (world.home / "ran").exists()


async def test_a_repository_with_no_commit(project):
    project.write({"a.py": "a\n", "b.py": "b\n"})
    project.git("add", "a.py")
    found = await project.collect(diff="working")
    assert (bodies(found), found.commit) == ({"a.py": "1|+a\n", "b.py": "1|+b\n"}, None)
    assert bodies(await project.collect(diff="staged")) == {"a.py": "1|+a\n"}


async def test_revisions_and_ranges_on_a_detached_head(project):
    base = project.commit({"a.py": "a\n"})
    project.commit({"theirs.py": "t\n"})
    project.git("checkout", "-q", base)
    head = project.commit({"ours.py": "o\n"})
    project.write({"loose.py": "l\n", "main": "a file with a branch's name\n"})
    assert set(bodies(await project.collect(diff="main"))) == {"ours.py", "loose.py", "main"}
    assert set(bodies(await project.collect(diff="main..HEAD"))) == {"ours.py"}
    assert set(bodies(await project.collect(diff="main..."))) == {"ours.py"}
    earlier = await project.collect(diff=f"{base}..main")
    assert set(bodies(earlier)) == {"theirs.py"}
    assert earlier.commit != head == (await project.collect(diff="working")).commit


async def test_submodules_and_nested_repositories(project, world):
    library = Project(world, world.home / "library")
    first = library.commit({"lib.py": "1\n", ".gitignore": "*.tmp\n"})
    project.git("submodule", "-q", "add", str(library.root), "sub")
    project.commit()
    inner = Project(world, project.root / "sub")
    second = inner.commit({"lib.py": "2\n"})
    inner.write({"x.tmp": "x\n"})
    Project(world, project.root / "clone").commit({"c.py": "c\n"})
    project.git("config", "diff.ignoreSubmodules", "all")
    before = project.snapshot()
    found = await project.collect(diff="working")
    assert bodies(found) == {
        "sub": f"1|-Subproject commit {first}\n1|+Subproject commit {second}\n"
    }
    assert reasons(found) == {"clone/": "nested-repository"}
    files = await project.collect("sub")
    assert set(bodies(files)) == {"sub/.gitignore", "sub/lib.py"}
    assert reasons(files) == {"sub/x.tmp": "ignored"}
    assert project.snapshot() == before

    inner.write({"lib.py": "3\n"})
    edited = {"clone/": "nested-repository", "sub/": "nested-repository"}
    found = await project.collect(diff="working")
    assert (list(bodies(found)), reasons(found)) == (["sub"], edited)
    project.git("config", "--unset", "diff.ignoreSubmodules")
    project.git("commit", "-qm", "Move the submodule", "sub")
    found = await project.collect(diff="working")
    assert (bodies(found), reasons(found)) == ({}, edited)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
async def test_a_file_reads_the_same_however_it_was_saved(project, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    project.commit({"a.txt": saved("café\nnoir\n")})
    project.write(
        {
            "a.txt": saved("café\ncrème\n"),
            "b.txt": saved("Le café est déjà fermé, mais la crêperie reste ouverte.\n"),
        }
    )
    change = {"a.txt": "1| café\n2|-noir\n2|+crème\n"}
    assert bodies(await project.collect(diff="working")) == change | {
        "b.txt": "1|+Le café est déjà fermé, mais la crêperie reste ouverte.\n"
    }
    assert bodies(await project.collect("a.txt")) == {"a.txt": "1| café\n2| crème\n"}
    project.git("add", "a.txt")
    assert bodies(await project.collect(diff="staged")) == change


async def test_odd_file_names(project):
    names = ["a b.py", "a b/c.py", "-rf", "né.py", 'q"uote', "back\\slash", "new\nline", "tab\t.py"]
    names += ["*.py", ":(top)x", "[id].tsx", "x:10-20", "end "]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"latin\xe9.py"))
    shown = [name.replace("\udce9", "\ufffd") for name in names]
    project.write({name: f"{place}\n" for place, name in enumerate(names)})
    for selection in ({"diff": "working"}, {}):
        found = await project.collect(*([] if selection else names), **selection)
        assert sorted(bodies(found)) == sorted(shown)
    project.commit()
    project.write({name: f"{place}\nmore\n" for place, name in enumerate(names)})
    expected = {name: f"1| {place}\n2|+more\n" for place, name in enumerate(shown)}
    assert bodies(await project.collect(diff="working")) == expected
    assert bodies(await project.collect(patch=project.git("diff"))) == expected


async def test_what_a_diff_leaves_out(project, world):
    project.commit(
        {".env": "A=1\n", "id_rsa": POEM, "logo.png": b"\x89PNG\0\0\1", "uv.lock": "1\n"}
    )
    project.git("mv", "id_rsa", "notes.txt")
    project.write({".env": "A=2\n", "logo.png": b"\x89PNG\0\0\2", "uv.lock": "2\n"})
    project.write({"api.go": "// Code generated by protoc. DO NOT EDIT.\n", "new.png": b"\0\1\2"})
    (project.root / "link").symlink_to(world.write(world.home / "diary", "private\n"))
    found = await project.collect(diff="working")
    assert bodies(found) == {"link": ""}
    assert reasons(found) == {
        ".env": "secret",
        "notes.txt": "secret",
        "logo.png": "binary",
        "new.png": "binary",
        "uv.lock": "generated",
        "api.go": "generated",
    }


async def test_a_workspace_below_the_top_lists_the_changes_around_it(project):
    project.commit({"app/a.py": "a\n", "app/private/p.py": "p\n", "other.py": "o\n"})
    project.write({"app/a.py": "b\n", "app/private/p.py": "q\n", "other.py": "p\n"})
    project.write({".askllm.toml": 'exclude = ["/app/private"]'})
    found = await project.collect(diff="working", within="app")
    assert bodies(found) == {"a.py": "1|-a\n1|+b\n"}
    assert reasons(found) == {"private/p.py": "excluded"} | dict.fromkeys(
        ["../other.py", "../.askllm.toml"], "outside"
    )
    piped = await project.collect(patch=project.git("diff"), within="app")
    assert reasons(piped) == {"private/p.py": "excluded"}


async def test_a_hook_sees_what_commit_all_is_about_to_commit(project, world):
    project.commit({"a.py": "a\n"})
    project.write({"a.py": "b\n"})
    command = f"{sys.executable} -m askllm ask -p ollama --diff staged --dry-run why"
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{command} >{world.home}/seen\n"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.git("commit", "-qam", "All")
    assert "- a.py (10 bytes)" in (world.home / "seen").read_text()


async def test_a_merge_with_conflicts(project):
    project.commit({"a.py": "a\n"})
    project.git("branch", "side")
    project.commit({"a.py": "b\n"})
    project.git("checkout", "-q", "side")
    project.commit({"a.py": "c\n"})
    project.git("merge", "main", check=False)
    assert "1|+<<<<<<< HEAD\n2| c\n" in bodies(await project.collect(diff="working"))["a.py"]
    assert reasons(await project.collect(patch=project.git("diff"))) == {"a.py": "unreadable"}


async def test_changes_too_large_to_send_are_listed(project):
    project.commit({"huge.txt": "a\n", "long.txt": "a\n", "z.py": "a\n"})
    project.write({"huge.txt": POEM * 60_000, "long.txt": POEM * 15_000, "z.py": "b\n"})
    found = await project.collect(diff="working")
    assert bodies(found) == {"z.py": "1|-a\n1|+b\n"}
    assert reasons(found) == {"huge.txt": "size", "long.txt": "size"}
    project.git("add", "-A")
    staged = await project.collect(diff="staged")
    assert (bodies(staged), reasons(staged)) == (bodies(found), reasons(found))


@pytest.mark.parametrize(
    "command",
    [
        ["show"],
        ["show", "--color=always"],
        ["show", "--no-prefix"],
        ["format-patch", "-1", "--stdout"],
        ["-c", "diff.suppressBlankEmpty=true", "show"],
    ],
)
async def test_a_piped_patch_reads_like_gits_own(project, command):
    project.commit({"src/q.sql": "-- old\n\nselect 1", "gone.py": "x\n"})
    (project.root / "gone.py").unlink()
    project.commit({"src/q.sql": "++ new\n\nselect 2\n"})
    patch = project.git(*command)
    expected = (await project.collect(diff="HEAD~..HEAD")).render()
    assert "1|--- old\n1|+++ new\n2| \n3|-select 1\n3|+select 2\n" in expected
    assert (await project.collect(patch=patch)).render() == expected
    assert (await project.collect(patch=patch.replace("\n", "\r\n"))).render() == expected


async def test_a_patch_that_lacks_lines_is_refused_rather_than_sent_in_part(project):
    project.commit({"a.py": "def f():\n    one\n    two\nend\n\n\n"})
    project.write({"a.py": "def f():\n    one\n    three\n    four\nend\n\n\n"})
    whole = project.git("diff")
    lines = whole.splitlines(keepends=True)
    miscounted = "--- x\n+++ x\n@@ -1,4 +1,6 @@\n+a\n--- .env\n+++ .env\n@@ -1 +1 @@\n-A=1\n+A=2\n"
    damaged = [project.git("diff", "--word-diff"), miscounted]
    for patch in [*damaged, *("".join(lines[:end]) for end in range(4, 10))]:
        with pytest.raises(InvalidInputError, match="cut off or damaged"):
            await project.collect(patch=patch)
    assert "4|+    four" in bodies(await project.collect(patch=whole.rstrip()))["a.py"]


async def test_a_patch_of_two_folders_must_hold_the_new_files(project, world):
    project.write({"old/a.py": "1\n", "new/a.py": "2\n", "new/b.py": "3\n"})
    with pytest.raises(InvalidInputError, match=r"only names 'b\.py'.*-ruN"):
        await project.collect(patch=world.run_program(["diff", "-ru", "old", "new"]).stdout)
    found = await project.collect(patch=world.run_program(["diff", "-ruN", "old", "new"]).stdout)
    assert bodies(found) == {"new/a.py": "1|-1\n1|+2\n", "new/b.py": "1|+3\n"}


async def test_a_secret_file_moved_without_git_stays_behind(project):
    project.commit({".env": "PIN=1234\nHOST=db\n", "old.py": "x = 1\n"})
    (project.root / ".env").unlink()
    (project.root / "old.py").rename(project.root / "new.py")
    project.write({"settings.txt": "PIN=1234\r\nHOST=db\r\nPORT=1\r\n"})
    found = await project.collect(diff="working")
    assert reasons(found) == {".env": "secret", "settings.txt": "secret"}
    assert set(bodies(found)) == {"old.py", "new.py"}


async def test_a_plain_unified_diff(project):
    patch = "--- x.py.orig\t2024-01-01\n+++ x.py\t2024-01-02\n@@ -3 +3 @@\n-a\n+b\n+uncounted\n"
    patch += "--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+A=1\n"
    found = await project.collect(patch=patch)
    assert bodies(found) == {"x.py": "3|-a\n3|+b\n4|+uncounted\n"}
    assert reasons(found) == {".env": "secret"}
    with pytest.raises(InvalidInputError, match="not a unified diff"):
        await project.collect(patch="hello\n")


async def test_a_diff_tells_of_a_new_mode_and_leaves_generated_code_out(project):
    generated = "// Code generated by stringer. DO NOT EDIT.\n"
    project.commit({"run.sh": "true\n", "kinds.go": f"{generated}a\n"})
    project.write({"kinds.go": f"{generated}b\n"})
    (project.root / "run.sh").chmod(0o755)
    found = await project.collect(diff="working")
    assert [(piece.path, piece.note) for piece in found.pieces] == [
        ("run.sh", "mode is now 100755")
    ]
    assert reasons(found) == {"kinds.go": "generated"}


async def test_a_plain_patch_lists_its_binary_files(project):
    patch = "--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\nBinary files a/i.png and b/i.png differ\n"
    found = await project.collect(patch=patch)
    assert (bodies(found), reasons(found)) == ({"x.py": "1|-a\n1|+b\n"}, {"i.png": "binary"})


async def test_a_hunk_that_begins_inside_a_key_loses_its_short_last_line_too(project):
    lines = ["Qz7k" * 16, "Wm4x" * 16, "Tp9r=", "-----END RSA PRIVATE KEY-----"]
    hunk = "".join(f" {line}\n" for line in lines)
    found = await project.collect(patch=f"--- a/x.py\n+++ b/x.py\n@@ -5,4 +5,5 @@\n{hunk}+a\n")
    assert [line.text for line in found.pieces[0].lines] == ["[REDACTED]"] * 3 + [lines[3], "a"]


async def test_without_git_a_diff_says_what_to_install_and_files_still_work(project, monkeypatch):
    monkeypatch.setattr("os.defpath", "")
    project.write({"a.py": "a\n"})
    with pytest.raises(NotInstalledError, match="needs git"):
        await project.collect(diff="working", PATH="")
    assert list(bodies(await project.collect("a.py", PATH=""))) == ["a.py"]
