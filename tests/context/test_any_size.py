"""Collecting yields every piece of a change, however large, and fitting lists what it leaves."""

from contextlib import aclosing

import pytest

from askllm.context import changes, hunks
from askllm.context.attachment import Hazard, Piece
from askllm.context.collect import collect, collect_within_budget
from askllm.context.selection import Selection
from askllm.core.receipt import Omitted
from askllm.core.settings import Settings
from tests.context.project import Project, bodies, reasons
from tests.context.test_nothing_slips import BUG, HEADER, PNG, TOKEN, hazards

MEGABYTE = ("word " * 200 + "\n") * 1000


def collecting(project, *files, diff=None):
    return collect(Settings(project.world.env), project.root, Selection(files, diff))


async def every_item(project, *files, diff=None):
    async with collecting(project, *files, diff=diff) as code, aclosing(code.items()) as items:
        return [item async for item in items]


@pytest.fixture
def keep_no_hunks(monkeypatch):
    """From then on, as past the start of a very large change."""

    def start():
        monkeypatch.setattr(hunks, "_KEPT_IN_ALL", 0)
        monkeypatch.setattr(hunks, "_BATCH_BYTES", 500)

    return start


async def test_a_change_of_20_megabytes_yields_every_piece(project):
    sizes = {f"{n:02}.txt": 500 for n in range(30)} | {"large.txt": 3000, "new.txt": 2000}
    project.commit({path: "first\n" for path in sizes if path != "new.txt"})
    line = "word " * 200
    project.write({path: "first\n" + f"{path} {line}\n" * size for path, size in sizes.items()})
    for diff in ("working", "HEAD^!"):
        items = await every_item(project, diff=diff)
        assert [item.path for item in items] == list(sizes)
        assert sum(item.size for item in items) > 20_000_000
        for item in items:
            expected = ["first", *[f"{item.path} {line}"] * sizes[item.path]]
            assert [(one.number, one.text) for one in item.lines] == list(enumerate(expected, 1))
        project.commit()


async def test_only_a_file_over_the_limit_is_left_out_for_its_size(project):
    project.commit({"tracked.txt": "a\n"})
    project.write({"tracked.txt": MEGABYTE * 9, "new.txt": MEGABYTE * 9, "z.txt": MEGABYTE})
    for files, diff in (((), "working"), ((".",), None), ((), "staged")):
        items = await every_item(project, *files, diff=diff)
        assert {item.path: getattr(item, "reason", None) for item in items} == {
            "tracked.txt": "size",
            "new.txt": "size",
            "z.txt": None,
        }
        project.git("add", "-A")


async def test_a_file_is_read_only_when_its_piece_is_asked_for(project):
    project.write({"a.py": "a\n", "b.py": "early\n"})
    async with collecting(project, ".") as code, aclosing(code.items()) as items:
        assert (await anext(items)).path == "a.py"
        project.write({"b.py": "late\n"})
        assert (await anext(items)).body == "1| late\n"


async def test_hunks_that_are_read_again_are_those_that_git_gave(project, world, keep_no_hunks):
    poem = "".join(f"line {number}\n" for number in range(40))
    library = Project(world, world.home / "library")
    library.commit({"lib.py": "1\n"})
    project.git("submodule", "-q", "add", str(library.root), "sub")
    (project.root / "link").symlink_to("a.py")
    start = {"a.py": poem, "old.py": poem.upper(), "gone.py": BUG, "end.py": "a", "run.sh": "a\n"}
    start |= {"dos.txt": "a\r\nb\r\n", "i.png": PNG, "yarn.lock": "1\n", "gen.go": HEADER}
    project.commit(start | {".env": "PIN=1234\nHOST=db\n", "back.py": "a\n"})
    project.write({"a.py": f'T = "{TOKEN}"\n{poem}', "back.py": "staged\n"})
    project.git("add", "a.py", "back.py")
    project.git("mv", "old.py", "new.py")
    project.git("rm", "-q", "gone.py", ".env", "link")
    (project.root / "link").symlink_to("end.py")
    project.git("add", "link")
    Project(world, project.root / "sub").commit({"lib.py": "2\n"})
    project.write({"a.py": poem.replace("line 20", "<<<<<<< x"), "new.py": poem.upper() + "x\n"})
    project.write({"end.py": "a\n", "dos.txt": "a\r\nc\r\n", "i.png": PNG + b"!", "back.py": "a\n"})
    project.write({"yarn.lock": f"1\n{TOKEN}\n", "gen.go": f"{HEADER}a\n", "run.sh": "b\n"})
    project.write({"moved.txt": "PIN=1234\nHOST=db\n"})
    (project.root / "run.sh").chmod(0o755)
    kept = [await project.collect(diff=diff) for diff in ("working", "staged")]
    assert (len(kept[0].pieces), reasons(kept[0])["moved.txt"]) == (9, "secret")
    assert [one.path for one in kept[0].hazards] == ["a.py", "yarn.lock", "a.py"]
    keep_no_hunks()
    assert [await project.collect(diff=diff) for diff in ("working", "staged")] == kept


async def test_a_pin_gives_back_hunks_that_were_not_kept(project, keep_no_hunks):
    keep_no_hunks()
    project.commit({"a.py": "a\n"})
    project.commit({"a.py": "b\n"})
    pin = (await project.collect(diff="HEAD^!")).pin
    project.commit({"a.py": "c\n"})
    settings = Settings(project.world.env)
    again = await collect_within_budget(settings, project.root, Selection(pin=pin))
    assert bodies(again) == {"a.py": "1|-a\n1|+b\n"}


async def test_hazards_are_found_in_files_that_do_not_fit(project, monkeypatch):
    project.commit({"tracked.txt": "a\n"})
    text = f"{MEGABYTE}{TOKEN}\n<<<<<<< HEAD\n"
    project.write({"tracked.txt": text, "new.txt": text, "yarn.lock": text})
    paths = ("new.txt", "tracked.txt", "yarn.lock")
    expected = {(k, path, n) for path in paths for k, n in (("key", 1001), ("conflict", 1002))}
    whole = await every_item(project, diff="working")
    assert {(x.kind, x.path, x.line) for x in whole if isinstance(x, Hazard)} == expected
    assert [x.path for x in whole if isinstance(x, Piece)] == ["tracked.txt", "new.txt"]

    monkeypatch.delattr(changes, "numbered")  # no piece is made of what cannot fit
    for is_recorded in (False, True):
        found = await project.collect(diff="working")
        assert sorted(hazards(found)) == sorted((*one, is_recorded) for one in expected)
        assert reasons(found) == dict.fromkeys(paths, "size") | {"yarn.lock": "generated"}
        assert TOKEN not in repr(found)
        project.git("add", "-A")


async def test_a_deleted_file_that_cannot_fit_is_not_read_again(project, monkeypatch):
    project.commit({"gone.txt": MEGABYTE})
    project.git("rm", "-q", "gone.txt")
    (piece,) = await every_item(project, diff="staged")
    assert len(piece.lines) == 1000
    monkeypatch.delattr(hunks, "whole_text")
    assert (await project.collect(diff="staged")).omitted == (Omitted("gone.txt", "size"),)


async def test_a_secret_file_that_git_calls_binary_stays_behind_when_moved(project):
    secret = "PIN=1234\nHOST=db\n".encode("utf-16")
    project.commit({".env": secret})
    (project.root / ".env").rename(project.root / "settings.txt")
    found = await project.collect(diff="working")
    assert reasons(found) == {".env": "secret", "settings.txt": "secret"}


async def test_a_patch_is_placed_from_the_callers_folder(project):
    project.commit({"one/a.py": "a\n", "two/a.py": "a\n"})
    selection = Selection(patch="--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n")
    for name in ("one", "two"):
        settings, folder = Settings(project.world.env), project.root / name
        found = await collect_within_budget(settings, project.root, selection, folder=folder)
        assert list(bodies(found)) == [f"{name}/a.py"]
