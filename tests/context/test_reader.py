"""The reader as a whole, and its `read` and `list`."""

import base64
import hashlib
import os
import re
import sys
from collections import defaultdict

import pytest
import trio

from askllm.core.reader import Image
from askllm.core.receipt import Omitted
from tests.context.project import Project
from tests.context.reading import Reading
from tests.support.planted import ORDINARY, PLANTED, TOKEN, plant


async def test_nothing_planted_is_given(world):
    calls, use = plant(world), Reading(world)
    texts = [(await use.reader.call(*call)).text for call in calls]
    assert not [name for name, secret in PLANTED.items() if secret in "".join(texts)]
    assert "customers" not in "".join(texts[6:])
    assert "fault in askllm" not in "".join(texts)
    assert texts[-1] == f"1| {ORDINARY} = 1\n"
    assert use.heard[-1] == "reading src/pay.py"
    refused = {Omitted(".env", "secret"), Omitted("link.txt", "outside")}
    assert refused <= set(use.receipt.refused)
    assert {one.path for one in use.receipt.redactions} == {"src/client.py"}


async def test_pages_of_a_file_join_up(world):
    lines = [f"line {n} " + "é" * 50 for n in range(600)]
    lines[300] = "".join(f"{n}ж," for n in range(12_000))
    world.write("uv.lock", "\n".join(lines))
    use, onward, got = Reading(world), {}, defaultdict(str)
    while onward is not None:
        page = await use("read", path="uv.lock", **onward)
        for number, text in re.findall(r"^(\d+)\| (.*)", page, re.MULTILINE):
            got[number] += text
        onward = dict(re.findall(r"(start|column)=(\d+)", page)) or None
    assert list(got.values()) == lines


async def test_arguments_as_models_write_them(project):
    project.commit({"src/pay.py": "a\nb\nc\n", "empty.txt": ""})
    use = Reading(project.world)
    for path in ("./src/pay.py", "src\\pay.py", str(project.root / "src/pay.py"), "/src/pay.py"):
        assert await use("read", path=path, start="2", end=2.0, column=None) == "2| b\n"
    assert await use("read", path="src/pay.py:2-3") == "2| b\n3| c\n"
    assert await use("read", file_path="src/pay.py", start=0, end=-1) == "1| a\n2| b\n3| c\n"
    assert await use("read", path="empty.txt") == "The file is empty."
    assert (await use.reader.call("list", None)).text == "empty.txt\nsrc/pay.py"
    assert (await use.reader.call("list", '{"path": "src/"}')).text == "src/pay.py"
    for arguments, why in [
        ({}, "Give the file's `path`"),
        ({"path": ["a"]}, "must be a string"),
        ({"path": "a\0"}, "no path"),
        ({"path": "x" * 300}, "has no"),
        ({"path": "src"}, "is a folder"),
        ({"path": "pay.py"}, "Did you mean src/pay.py?"),
        ({"path": "src/pays.py"}, "Did you mean src/pay.py?"),
        ({"path": "src/pay.py", "start": "two"}, "whole number"),
        ({"path": "src/pay.py", "start": 9}, "ends at line 3"),
        ({"path": "src/pay.py", "start": 3, "end": 2}, "before"),
    ]:
        assert why in await use.refusal("read", **arguments)
    assert "read, search" in await use.refusal("write")
    assert (await use.reader.call("read", [1])).is_error


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take no such names")
async def test_every_listed_name_can_be_read(project):
    names = ["back\\slash", "space ", "cafe\u0301", os.fsdecode(b"caf\xe9.txt"), "-v", ":(glob)x"]
    project.commit(dict.fromkeys(names, "x\n"))
    for use in (Reading(project.world), await Reading.of(project, "HEAD^!")):
        listed = (await use("list")).split("\n")
        assert len(listed) == len(names)
        for name in (*listed, "caf\xe9"):
            assert await use("read", path=name) == "1| x\n"
            assert "A change" in await use("history", path=name)


async def test_images_by_content_and_only_for_those_who_take_them(world):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(50)
    for name, data in {"a.dat": png, "big.png": png + bytes(4_000_000), "t.png": b"x\n"}.items():
        world.write(name, data)
    use = Reading(world)
    small, big, text = [
        await use.reader.call("read", {"path": path}, takes_images=True)
        for path in ("a.dat", "big.png", "t.png")
    ]
    assert small.image == Image("image/png", png)
    assert (big.is_error, big.image, text.text) == (True, None, "1| x\n")
    assert "cannot be shown" in await use.refusal("read", path="a.dat")


@pytest.mark.parametrize("diff", ["working", "staged", "HEAD^!"])
async def test_of_ignored_files_only_dependencies_and_included_folders(project, diff):
    project.commit({".gitignore": "node_modules/\nenv/\nout/\nnotes/\n*.local\n", "a.py": "a\n"})
    readable = ["node_modules/left/index.js", "env/lib/site.py", "out/made.txt"]
    hidden = ["notes/plan.txt", "notes/vendor/deal.txt", "my.local", "node_modules/left/.env"]
    project.write(dict.fromkeys([*readable, *hidden, "env/pyvenv.cfg"], "found\n"))
    (project.root / "node_modules/notes").symlink_to("../notes")
    use = await Reading.of(project, diff, include_dirs=("out", "."))
    for path in readable:
        assert await use("read", path=path) == "1| found\n"
    for path in (*hidden, ".git/config", ".GIT/HEAD", "node_modules/notes/plan.txt"):
        assert "withheld" in await use.refusal("read", path=path)
    for path in ("notes", "node_modules/notes", "node_modules/notes/*", ".git"):
        await use.refusal("list", path=path)
    assert await use("search", pattern="found") == "out/made.txt:1| found"
    assert await use("search", pattern="found", path="node_modules") == f"{readable[0]}:1| found"


async def test_the_tree_is_the_one_under_review(project):
    project.commit({"a.txt": "first\n"})
    (project.root / "link").symlink_to("a.txt")
    (project.root / "to-env").symlink_to(".env")
    (project.root / "out").symlink_to("../x")
    project.commit({"a.txt": "committed\n", ".env": "A=1\n"})
    project.write({"a.txt": "staged\n"})
    project.git("add", "a.txt")
    project.write({"a.txt": "working\n", "vendor/new.txt": "new\n"})
    for diff, text in {"HEAD^!": "committed", "staged": "staged", "working": "working"}.items():
        use = await Reading.of(project, diff)
        assert await use("read", path="a.txt") == await use("read", path="link") == f"1| {text}\n"
        assert await use("search", pattern=".", path="a.txt") == f"a.txt:1| {text}"
        assert "secrets" in await use.refusal("read", path="to-env")
        assert "outside" in await use.refusal("read", path="out")
        is_new = not (await use.reader.call("read", {"path": "vendor/new.txt"})).is_error
        assert is_new == ("vendor/new.txt" in await use("list")) == (diff == "working")
    project.write({"later.txt": "later\n"})
    assert await use("read", path="later.txt") == "1| later\n"


@pytest.mark.parametrize("diff", ["working", "HEAD^!"])
async def test_a_subfolder_with_a_submodule(project, diff):
    inner = Project(project.world, project.world.home / "inner")
    inner.commit({"lib.c": "inner\n", "x.txt": "inner\n", ".askllm.toml": 'exclude = ["x.txt"]'})
    project.commit({"top.txt": "inner\n", "app/main.c": "main\n"})
    project.git("submodule", "add", str(inner.root), "app/lib")
    project.commit()
    (project.root / "app/lib/.askllm.toml").unlink()
    compared = (await project.collect(diff=diff)).compared
    use = Reading(project.world, project.root / "app", tree=compared)
    assert await use("read", path="lib/lib.c") == "1| inner\n"
    assert await use("search", pattern="inner") == "lib/lib.c:1| inner"
    assert "outside" in await use.refusal("read", path="../top.txt")
    assert "submodule" in await use.refusal("history", path="lib/lib.c")
    assert "top.txt" not in await use("history", commit="HEAD~1")
    assert len((await use("history", path="main.c")).split("\n")) == 1


async def test_outside_git_and_in_a_repository_that_ignores_the_workspace(world):
    world.write("a.txt", "a\n")
    world.write("b.log", "b\n")
    world.write(".gitignore", "*.log\n")
    for _ in range(2):
        use = Reading(world)
        assert await use("list") == ".gitignore\na.txt"
        assert "ignores" in await use.refusal("read", path="b.log")
        assert "no history" in await use.refusal("history")
        Project(world, world.project.parent).write({".gitignore": "*\n"})


async def test_every_rule_holds_in_every_tool(project):
    rules = {
        "was/.askllm.toml": 'exclude = ["hush*"]',
        "other/.askllm.toml": 'providers = ["gemini"]',
        "shut/.askllm.toml": 'browse = "none"',
    }
    hidden = ["was/hush", "other/hush", "shut/hush", "denied/hush.txt", "hush.md"]
    project.commit(rules | dict.fromkeys(hidden, "hush\n") | {".env": "A=hush\n", "ok.txt": "ok\n"})
    (project.root / "was/.askllm.toml").unlink()
    project.git("mv", ".env", "hush.txt")
    use = await Reading.of(project, "working", withheld=("denied/",), admitted=("*", "!*.md"))
    for path in (*hidden, "hush.txt", "HUSH.txt", "WAS/hush"):
        await use.refusal("read", path=path)
    assert await use("list") == "ok.txt"
    assert await use("search", pattern="hush") == "No line matches."
    assert "Did you" not in await use.refusal("read", path="hush")
    for commit in ("HEAD", "working"):
        assert "hush" not in (await use("history", commit=commit)).replace('["hush*"]', "")


async def test_a_clean_filter_is_obeyed(project):
    project.git("config", "filter.strip.clean", "sed s/output.*/stripped/")
    project.commit({".gitattributes": "*.ipynb filter=strip\n", "a.ipynb": "code\noutput 42\n"})
    project.commit({f"pad/{n}": "" for n in range(120)})
    use = Reading(project.world)
    assert await use("read", path="a.ipynb") == "1| code\n2| stripped\n"
    assert await use("search", pattern="output 42") == "No line matches."
    assert await use("search", pattern="stripped") == "a.ipynb:2| stripped"


async def test_a_range_inside_a_private_key(world):
    body = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(9)]
    armour = "-----{} PRIVATE " + "KEY-----"
    world.write("k.txt", "\n".join([armour.format("BEGIN"), *body, armour.format("END")]))
    use = Reading(world)
    assert await use("read", path="k.txt", start=4, end=5) == "4| [REDACTED]\n5| [REDACTED]\n"
    assert [one.kind for one in use.receipt.redactions] == ["private key"]


async def test_a_large_folder_is_listed_by_level_and_a_glob_by_page(project):
    names = [f"src/p{n % 3}/m{n:04}.py" for n in range(1100)]
    project.write(dict.fromkeys([*names, "src/top.md", "src/hid/.env", "app/[id]/a.ts"], ""))
    use = Reading(project.world)
    assert (await use("list")).split("\n")[1:] == ["app/", "src/"]
    below = (await use("list", path="src")).split("\n")[1:]
    assert below == ["src/p0/", "src/p1/", "src/p2/", "src/top.md"]
    *first, onward = (await use("list", path="*.py")).split("\n")
    assert "page=2" in onward
    assert first + (await use("list", path="src/**/*.py", page=2)).split("\n") == sorted(names)
    for path in ("app/[id]", "app/[id]/*.ts", "**/*.{ts,tsx}"):
        assert await use("list", path=path) == "app/[id]/a.ts"
    assert await use("list", path="src/*") == "src/top.md"
    assert "last page is 1" in await use.refusal("list", path="app", page=2)


async def test_the_guide(world):
    assert await Reading(world).reader.guide() == ""
    world.write("GEMINI.md", "rule\n" * 10_000)
    long = await Reading(world).reader.guide()
    assert len(long) < 33_000
    assert long.endswith("read GEMINI.md with start=6401.]")
    world.write("CLAUDE.md", f"Use {TOKEN}\n")
    world.write(".env", "A=1\n")
    (world.project / "AGENTS.md").symlink_to(".env")
    use = Reading(world)
    assert (await use.reader.guide()).endswith("from CLAUDE.md:\nUse [REDACTED]")
    assert [one.path for one in (*use.receipt.read, *use.receipt.redactions)] == ["CLAUDE.md"] * 2
    assert await Reading(world, withheld=("*.md",)).reader.guide() == ""


async def test_a_closed_reader_gives_nothing_and_a_bug_is_a_reply(world, monkeypatch):
    world.write("a.txt", "a" * 50 + "\n")
    use, replies = Reading(world), []

    async def search():
        replies.append(await use.reader.call("search", {"pattern": "(a+)+b|a$"}))

    monkeypatch.setattr("askllm.context.reader_tools.lines_of", None)
    assert "fault in askllm" in (await use.reader.call("read", {"path": "a.txt"})).text
    async with trio.open_nursery() as nursery:
        nursery.start_soon(search)
        await trio.sleep(0.05)
        use.reader.close()
    replies.append(await use.reader.call("list", {}))
    assert all(reply.is_error and "has ended" in reply.text for reply in replies)
    assert (use.receipt.read, use.heard) == ((), ["reading a.txt"])


async def test_git_is_started_only_for_a_file_that_differs_on_disk(project, monkeypatch):
    project.commit({"a.txt": "a\n"})
    project.commit({"same.txt": "same\n", "edited.txt": "old\n"})
    project.write({"edited.txt": "new\n"})
    use = await Reading.of(project, "HEAD^!")
    assert await use("read", path="edited.txt") == "1| old\n"
    monkeypatch.delattr("askllm.context.git.open_child")
    assert await use("read", path="same.txt") == "1| same\n"


async def test_a_clis_rules_open_nothing_else_and_a_bad_one_is_passed_over(world):
    for name in ("a.md", "b.md", "c.txt"):
        world.write(name, "text")
    rules = ["", "../x", "!", "*.md", "!b.md", "!c.txt"]
    use = Reading(world, own_rules=lambda: rules, withheld=("c.txt", "!a.md"))
    assert await use("list") == "b.md"
