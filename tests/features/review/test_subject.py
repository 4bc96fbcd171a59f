"""What of a change needs reading, and by which defaults. Git is real."""

import json

import pytest
import trio

from askllm.context.collect import collect
from askllm.context.selection import Selection
from askllm.context.sifting import sift
from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.receipts import compared_text
from askllm.features.review.subject import subject_in
from tests.context.project import Project, bodies, reasons
from tests.context.test_nothing_slips import TOKEN
from tests.features.review.scene import script

POEM = "".join(f"line {number}\n" for number in range(30))
PLOT = "iVBORw0K" + "AAAA" * 50_000


@pytest.fixture
def project(world):
    return Project(world)


async def subject(project, **given):
    return await subject_in(Settings(project.world.env), project.root, ReviewRequest(**given))


def trivial(found):
    return {one.path: one.why for one in found.trivial}


async def every_way(project):
    """One change: on disk, staged, as a commit, and as a patch that is applied already."""
    yield await subject(project)
    project.git("add", "-A")
    yield await subject(project, diff="staged")
    project.commit()
    yield await subject(project, diff="HEAD^!")
    yield await subject(project, patch=project.git("diff", "HEAD^", "HEAD"))


async def test_a_pure_rename_needs_no_reading_unless_its_mode_changes(project):
    project.commit({name: f"{name}\n{POEM}" for name in ("a.py", "b.sh", "c.py", "d.sh")})
    for old, new in (("a.py", "x.py"), ("b.sh", "y.sh"), ("c.py", "z.py")):
        project.git("mv", old, new)
    project.write({"z.py": f"c.py\n{POEM}more\n"})
    for name in ("y.sh", "d.sh"):
        (project.root / name).chmod(0o755)
    async for found in every_way(project):
        assert [(one.path, one.why, one.was) for one in found.trivial] == [
            ("x.py", "rename", "a.py")
        ]
        assert set(bodies(found.code)) == {"y.sh", "z.py", "d.sh"}


async def test_a_file_that_was_moved_without_git_is_a_rename_too(project):
    project.write({".env": "A=1\n"})
    project.commit({name: f"{name}\n{POEM}" for name in ("a.py", "b.sh", "c.py")})
    for old, new in (("a.py", "x.py"), ("b.sh", "y.sh"), ("c.py", "z.py"), (".env", "e.txt")):
        (project.root / old).rename(project.root / new)
    (project.root / "y.sh").chmod(0o755)
    project.write({"z.py": f"c.py\n{POEM}more\n"})
    found = await subject(project)
    assert [(one.was, one.path) for one in found.trivial if one.was] == [("a.py", "x.py")]
    assert set(bodies(found.code)) == {"b.sh", "y.sh", "c.py", "z.py"}
    assert reasons(found.code) == {".env": "secret", "e.txt": "secret"}


async def test_a_rename_that_may_turn_a_file_on_or_off_is_read(project):
    moves = {
        "notes.txt": "setup.py",
        ".github/workflows/ci.yml": "old/ci.yml",
        "hints.md": "REVIEW.md",
        "Dockerfile": "old/Dockerfile",
        ".askllm.toml": "old/gate.toml",
    }
    gate = '[review]\nfail_on = "low"\n'
    project.commit({name: f"{name}\n{POEM}" for name in moves} | {".askllm.toml": gate})
    (project.root / "old").mkdir()
    for old, new in moves.items():
        project.git("mv", old, new)
    async for found in every_way(project):
        notes = {one.path: one.note for one in found.code.pieces}
        assert (notes, found.trivial) == ({new: f"was {old}" for old, new in moves.items()}, ())
        assert found.request.fail_on == "low"

    project.git("mv", "old/gate.toml", ".askllm.toml")
    async for found in every_way(project):
        assert found.request.fail_on is None


async def test_a_file_that_leaves_a_folder_goes_by_that_folders_rules_too(project, world, mock):
    project.commit({"vault/.askllm.toml": 'providers = ["ollama"]\n', "vault/a.py": f"{POEM}was\n"})
    project.git("mv", "vault/a.py", "a.py")
    project.write({"a.py": POEM, "b.py": "b = 1\n"})
    script(world)
    async with world.connect() as llm:
        done = await llm.review(providers="grok@xai-api,ollama")
    assert ["|-was" in mock.asked(one)[0].prompt for one in ("xai", "ollama")] == [False, True]
    assert (done.status, [one.path for one in done.seats[0].missed]) == ("partial", ["a.py"])


async def test_renames_alone_are_read_if_the_search_for_old_names_fails(
    project, world, monkeypatch
):
    async def too_slow(tree, needs, changed, limit):
        with limit.until(0):
            await trio.sleep_forever()
        return [[] for _ in needs]

    monkeypatch.setattr("askllm.features.review.related.find_uses", too_slow)
    project.commit({"cart.py": "a = 1\n", "shop.py": "import cart\n"})
    project.git("mv", "cart.py", "basket.py")
    script(world)
    async with world.connect() as llm:
        done = await llm.review(providers="grok@xai-api")
    assert ([one.path for one in done.context.code], done.trivial) == (["basket.py"], ())


async def test_renames_alone_cost_a_call_only_if_an_old_name_is_in_use(project, world, mock):
    project.commit({"cart.py": "a = 1\n", "spare.py": "b = 2\n", "shop.py": "import cart\n"})
    script(world)
    async with world.connect() as llm:
        project.git("mv", "spare.py", "unused.py")
        done = await llm.review(providers="grok@xai-api")
        assert (done.status, trivial(done), mock.requests) == (
            "complete",
            {"unused.py": "rename"},
            [],
        )
        project.git("mv", "cart.py", "basket.py")
        done = await llm.review(providers="grok@xai-api")
    assert (done.status, trivial(done)) == ("complete", {"unused.py": "rename"})
    sent = [(one.path, one.related) for one in done.context.sent]
    assert sent == [("basket.py", None), ("shop.py", "uses")]


FAR = "a\n" * 9  # so that a hunk does not show where the string begins
IDLE = {
    "ends.py": (
        '"""Doc\nmore."""\nx = 1  \n"""a\nb"""\n',
        '"""Doc\nmore."""\n\nx = 1\n"""a\nb"""\n',
    ),
    "indent.c": ("int f() {\nreturn  1;\n}", "int f() {\n\treturn 1;\n}\n"),
    "indent.js": ("if (a) {\nb('x');\n}\nc = `\n`;\n", "if (a) {\n  b('x');\n}\nc = `\n`;\n"),
    "indent.json": ('{\n"a": 1\n}\n', '{\n  "a": 1\n}\n'),
    "endings.java": ("class A {\n}\n", "class A {\r\n}\r\n"),
}
TELLING = {
    "indent.py": ("if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
    "return.py": ("# a\nif a:\r  b()\r  c()\n", "# a\nif a:\r  b()\r    c()\n"),
    "string.py": ('x = "a b"\n', 'x = "a  b"\n'),
    "long.py": (f"# '''\nx = '''\n{FAR}b\n{FAR}'''\n", f"# '''\nx = '''\n{FAR}b \n{FAR}'''\n"),
    "empty.py": (f'x = """\n{FAR}{FAR}"""\n', f'x = """\n{FAR}\n{FAR}"""\n'),
    "long.js": (f"x = `\n{FAR}b\n{FAR}`\n", f"x = `\n{FAR}  b\n{FAR}`\n"),
    "long.rs": (f'let x = "\n{FAR}b\n{FAR}";\n', f'let x = "\n{FAR} b\n{FAR}";\n'),
    "long.cpp": (f'x = R"(\n{FAR}b\n{FAR})";\n', f'x = R"(\n{FAR} b\n{FAR})";\n'),
    "return.js": ("return x;\n", "return\nx;\n"),
    "pattern.js": ("x = /a b/;\n", "x = /a  b/;\n"),
    "markup.js": ("<p>\na b\n</p>\n", "<p>\na  b\n</p>\n"),
    "signs.c": ("a - -b;\n", "a --b;\n"),
    "macro.c": ("#define A \\\n 1\n", "#define A \\ \n 1\n"),
    "macro.h": ("#define A \\\n 1\n", "#define A \\\n\n 1\n"),
    "cgo.go": ('// int a;\nimport "C"\n', '// int a;\n\nimport "C"\n'),
    "child.css": ("a :hover {}\n", "a:hover {}\n"),
    "first.py": ("#!/bin/python\n", "\n#!/bin/python\n"),
    "script.py": ("#!/bin/python\na\n", "#!/bin/python\r\na\r\n"),
    "a.yaml": ("a:\n  b: 1\n", "a:\nb: 1\n"),
    "Makefile": ("a:\n\tb\n", "a:\n    b\n"),
    "a.md": ("a  \nb\n", "a\nb\n"),
    "a.sh": ("a \\\n b\n", "a \\ \n b\n"),
    "unknown.xyz": ("a\n", "a \n"),
}


async def test_white_space_is_passed_over_only_where_it_cannot_matter(project):
    project.commit({path: old.encode() for path, (old, _) in (IDLE | TELLING).items()})
    project.write({path: new.encode() for path, (_, new) in (IDLE | TELLING).items()})
    async for found in every_way(project):
        assert trivial(found) == dict.fromkeys(IDLE, "white-space")
        assert set(bodies(found.code)) == set(TELLING)

    # Without the files, nothing says whether a hunk lies in a string.
    patch = project.git("diff", "HEAD^", "HEAD")
    project.git("rm", "-rq", ".")
    assert trivial(await subject(project, patch=patch)) == {"indent.json": "white-space"}


async def test_of_a_deleted_file_only_the_definitions_are_read(project):
    code = "import os\n\nclass Cart:\n    def total(self):\n        n = 1\n        return n\n"
    project.commit({"cart.py": code, "notes.txt": POEM})
    project.git("rm", "-q", "cart.py", "notes.txt")
    async for found in every_way(project):
        assert bodies(found.code) == {
            "cart.py": "3|-class Cart:\n4|-    def total(self):\n",
            "notes.txt": "",
        }
        assert trivial(found) == {"cart.py": "deleted", "notes.txt": "deleted"}


def notebook(source, printed=None, indent=1):
    outputs = [{"data": {"image/png": PLOT + printed, "text/plain": [printed]}}] if printed else []
    cell = {"execution_count": printed and len(printed), "outputs": outputs, "source": source}
    return json.dumps({"cells": [cell], "metadata": {"outputs": []}}, indent=indent) + "\n"


async def test_a_notebook_is_read_without_its_outputs_and_keeps_its_line_numbers(project):
    old, new = ['x = {"outputs": [1]}\n', "plot(x)"], ['x = {"outputs": [1]}\n', "plot(y)"]
    project.commit(
        {
            "rerun.ipynb": notebook(old),
            "edited.ipynb": notebook(old, "result1"),
            "flat.ipynb": notebook(old, "result1", None),
            "flat-rerun.ipynb": notebook(old, "result1", None),
        }
    )
    files = {
        "rerun.ipynb": notebook(old, f"result {TOKEN}"),
        "edited.ipynb": notebook(new, "result22"),
        "flat.ipynb": notebook(new, "result22", None),
        "flat-rerun.ipynb": notebook(old, "result22", None),
        "new.ipynb": notebook(new, "result333", 2),
    }
    project.write(files)
    read = ["edited.ipynb", "flat.ipynb", "new.ipynb"]

    def check(found):
        assert sorted(bodies(found.code)) == read
        for piece in found.code.pieces:
            assert piece.size < 600
            assert "result" not in piece.body
            (line,) = (one for one in piece.lines if "plot(y)" in one.text)
            assert "plot(y)" in files[piece.path].split("\n")[line.number - 1]

    check(await subject(project, files=read))
    async for found in every_way(project):
        check(found)
        assert trivial(found) == dict.fromkeys(files, "notebook-outputs")
        assert {(one.kind, one.path) for one in found.code.hazards} == {("key", "rerun.ipynb")}

    patch = project.git("diff", "HEAD^", "HEAD", "--", "edited.ipynb")
    (project.root / "edited.ipynb").unlink()
    (piece,) = (await subject(project, patch=patch)).code.pieces
    assert piece.size < 600
    assert "plot(y)" in piece.body


async def test_the_base_says_what_is_generated_or_vendored_and_hazards_there_are_found(project):
    marks = "gen/** linguist-generated\ngen/own.py -linguist-generated\n"
    project.commit(
        {".gitattributes": marks, "lib/.gitattributes": "*.js linguist-vendored=true\r\n"}
        | {name: f"{name}\n{POEM}" for name in ("gen/a.py", "gen/own.py", "gen/b.sh", "mine.py")}
    )
    project.git("mv", "mine.py", "gen/mine.py")
    project.write(dict.fromkeys(("gen/own.py", "gen/mine.py", "gen/b.sh"), f"{POEM}x\n"))
    project.write({"gen/a.py": f"key = '{TOKEN}'\n", "lib/new.js": "<<<<<<< HEAD\n"})
    (project.root / "gen/b.sh").chmod(0o755)
    untouched = project.snapshot()
    await subject(project)
    assert project.snapshot() == untouched
    async for found in every_way(project):
        marked = {"gen/a.py": "generated", "gen/b.sh": "generated", "lib/new.js": "vendored"}
        assert trivial(found) == marked
        assert set(bodies(found.code)) == {"gen/own.py", "gen/mine.py", "gen/b.sh"}
        assert bodies(found.code)["gen/b.sh"] == ""
        assert {one.kind for one in found.code.hazards} == {"key", "conflict"}
    assert bodies((await subject(project, files="lib/new.js")).code)


async def test_a_change_can_neither_mark_its_own_files_nor_loosen_its_own_gate(project):
    gate = '[review]\nfail_on = "medium"\nignore = ["disputed"]\nfocus = "Money"\nmax_parts = 5\n'
    project.commit({"a.py": "a\n", ".askllm.toml": gate})
    loose = '[review]\nfail_on = "critical"\nmin_confidence = 100\n'
    project.write(
        {"a.py": "b\n", ".gitattributes": "* linguist-generated\n", ".askllm.toml": loose}
    )
    named = await subject(project, files="a.py")
    assert "as it was before this change" in named.code.warnings[0]
    for found in [named, *[one async for one in every_way(project)]]:
        assert "a.py" in bodies(found.code)
        request = found.request
        assert (request.fail_on, request.ignore, request.focus) == (
            "medium",
            ("disputed",),
            "Money",
        )
        assert (request.min_confidence, request.max_parts) == (0, 5)

    given = {"ignore": (), "min_confidence": 5, "max_parts": 1, "focus": "Speed"}
    request = (await subject(project, diff="HEAD^!", fail_on="never", **given)).request
    assert request == ReviewRequest(diff="HEAD^!", **given)


async def test_a_follow_up_gets_what_the_review_got(project):
    async def check(found):
        selection = Selection(pin=found.code.pin)
        async with collect(Settings(project.world.env), project.root, selection) as again:
            assert (await sift(again)).code.inventory.digests == found.code.inventory.digests

    rules = {".gitattributes": "made.sh linguist-generated\n", "made.sh": "a\n", "run.py": "a \n"}
    project.commit(rules | {"a.py": "def f():\n    pass\n", "a.ipynb": notebook(["a"], "1")})
    project.git("rm", "-q", "a.py")
    project.write({"a.ipynb": notebook(["b"], "22"), "b.ipynb": notebook(["c"], "3")})
    for name in ("made.sh", "run.py"):
        project.write({name: "a\n" if name == "run.py" else "b\n"})
        (project.root / name).chmod(0o755)
    found = await subject(project)
    assert len(found.code.pieces) == 5
    await check(found)
    project.commit()
    project.write({"go.sum": "example.test/a v1.0.0 h1:x\n"})
    await check(await subject(project))


async def test_without_a_commit_or_git_the_defaults_are_those_on_disk(world):
    world.write("a.py", "a\n")
    world.write(".askllm.toml", '[review]\r\nfail_on = "low"\r\n'.encode("utf-16"))
    found = await subject_in(Settings(world.env), world.project, ReviewRequest(files="a.py"))
    assert (found.request.fail_on, found.request.max_parts) == ("low", 20)
    assert (await subject(Project(world))).request.fail_on == "low"


async def test_mistakes_name_the_key_and_the_remedy(project):
    project.commit({"a.py": "a\n"})
    for line, words in {
        'fail_on = "hgih"': "`fail_on`.*critical, high",
        "min_confidence = 0.8": "`min_confidence`.*0 to 100",
        "max_parts = true": "`max_parts`.*from 1 up",
        'ignore = "single"': "`ignore`.*a list",
        "focus = 1": "`focus`.*quotes",
        'failOn = "high"': "'failOn'.*takes fail_on",
        'exclude = ["a.py"]': "`exclude` below.*above",
        'providers = ["grok"]': "`providers` below",
    }.items():
        project.write({".askllm.toml": f"[review]\n{line}\n"})
        with pytest.raises(InvalidInputError, match=words):
            await subject(project)

    # A mistake does not stop the review of its fix, which cannot loosen the other keys.
    project.commit({".askllm.toml": '[review]\nfail_on = "low"\nmax_parts = 0\n'})
    project.write({".askllm.toml": '[review]\nfail_on = "critical"\nmax_parts = 3\n'})
    request = (await subject(project)).request
    assert (request.fail_on, request.max_parts) == ("low", 3)

    for given in {"max_parts": 0}, {"fail_on": "x"}, {"ignore": ["x"]}, {"min_confidence": 0.8}:
        with pytest.raises(InvalidInputError, match="must be"):
            await subject(project, **given)


async def test_paths_narrow_a_diff(project):
    names = ["src/a.py", "src/deep/b.ts", "srcs/c.py", "app/[id]/d.ts"]
    project.commit(dict.fromkeys([*names, "same.py"], "1\n") | {"old.py": POEM})
    project.git("mv", "old.py", "moved.py")
    project.write(dict.fromkeys(names, "2\n") | {"moved.py": POEM + "x\n", "new.md": TOKEN})
    patch = project.git("diff", "HEAD")
    for paths, expected in {
        ("src",): names[:2],
        ("./src/", "srcs/c.py"): names[:3],
        ("src/*",): names[:2],
        ("*.{ts,tsx}",): [names[1], names[3]],
        ("app/[id]",): names[3:],
        (str(project.root / "src/a.py"),): names[:1],
        ("old.py",): ["moved.py"],
        ("moved.py",): ["moved.py"],
    }.items():
        for found in (
            await subject(project, paths=paths),
            await subject(project, paths=paths, patch=patch),
        ):
            assert (set(bodies(found.code)), found.code.hazards) == (set(expected), ())
    assert set(bodies((await subject(project, paths="*.md")).code)) == {"new.md"}
    for wrong in ("same.py", "sr", "../elsewhere", "*.rs", "a\0"):
        with pytest.raises(InvalidInputError, match=r"matches no changed file.*src/a\.py|app/"):
            await subject(project, paths=("src", wrong))
    with pytest.raises(InvalidInputError, match="narrows a diff"):
        await subject(project, paths="src", files="src")


async def test_nothing_is_cut_short_of_the_limit_and_hazards_are_found_past_it(
    project, monkeypatch
):
    large = ("word " * 200 + "\n") * 600
    project.commit()
    project.write({"a.txt": large, "b.txt": large + TOKEN})
    assert [len(one.lines) for one in (await subject(project)).code.pieces] == [600, 601]
    monkeypatch.setattr(limits, "REVIEW_BYTES", 1_000_000)
    code = (await subject(project)).code
    assert (reasons(code), [one.path for one in code.hazards]) == ({"b.txt": "size"}, ["b.txt"])
    project.write({"c.py": large, "d.py": large})
    code = (await subject(project)).code
    assert (list(bodies(code)), set(reasons(code))) == (["c.py"], {"a.txt", "b.txt", "d.py"})


async def test_it_is_known_whether_uncommitted_work_is_in(project):
    async def said():
        return compared_text((await subject(project, diff="HEAD~1")).code.compared)

    project.commit({"a.py": "a\n", "b.py": "b\n"})
    project.commit({"a.py": "aa\n"})
    project.write({"a.py": "aa\n", "b.py": "b\n"})  # only their dates change
    assert (await said()).endswith("1 commit, without uncommitted work")
    for work in {"b.py": "bb\n"}, {"a.py": "a\n"}, {"c.py": "c\n"}:
        project.write(work)
        assert (await said()).endswith("1 commit, with uncommitted work")
        project.git("reset", "-q", "--hard")


async def test_lock_files_are_summed_up_and_are_the_code_if_nothing_else_has_changed(project):
    def lock(version):
        return f'[[package]]\nname = "serde"\nversion = "{version}"\n'

    rules = {".gitattributes": "*.lock linguist-generated\n", ".askllm.toml": 'exclude = ["x/"]'}
    project.commit(rules | dict.fromkeys(("Cargo.lock", "x/Cargo.lock"), lock(1)))
    project.write(dict.fromkeys(("Cargo.lock", "x/Cargo.lock", "uv.lock"), lock(2)))
    expected = {"Cargo.lock": "2|+moved: serde 1 -> 2\n", "uv.lock": "2|+added: serde 2\n"}
    async for found in every_way(project):
        assert (bodies(found.code), found.lock_files) == (expected, ())
        assert len(found.code.receipt.code) == 2
    project.write({"a.rs": "fn main() {}\n"})
    found = await subject(project, diff="HEAD^")
    assert list(bodies(found.code)) == ["a.rs"]
    assert {
        one.path: one.body for one in found.lock_files if one.related == "lock-file"
    } == expected
