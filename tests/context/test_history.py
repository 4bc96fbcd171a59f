"""The reader's `history`."""

import re

from askllm.core.receipt import Sent
from tests.context.reading import Reading
from tests.support.planted import TOKEN


def commit(project, message, files):
    project.commit(files)
    project.git("commit", "-q", "--amend", "--allow-empty", "-m", message)
    return project.git("rev-parse", "HEAD").strip()


def subjects(text):
    return [line.partition(": ")[2] for line in text.split("\n")]


async def test_only_ancestors_of_the_head_under_review(project):
    first = commit(project, "One", {"a.txt": "1\n2\n"})
    second = commit(project, "Two", {"a.txt": "1\nb\n"})
    later = commit(project, "Later", {"a.txt": "later\nb\n"})
    project.write({"a.txt": "stashed\n"})
    project.git("stash")
    use = await Reading.of(project, f"{first}..{second}")
    assert subjects(await use("history")) == ["Two", "One"]
    assert subjects(await use("history", path="a.txt", start=1, end=1)) == ["One"]
    assert (await use("history", commit="HEAD")).endswith("== a.txt\n1| 1\n2|-2\n2|+b")
    ids = project.git("rev-parse", "stash", "HEAD:a.txt").split()
    for revision in (later, *ids, "stash", "main", ":/One", "--all", "HEAD:a.txt", "working"):
        await use.refusal("history", commit=revision)
    assert "no such lines" in await use.refusal("history", path="a.txt", start=9)


async def test_messages_and_names_are_filtered(project):
    text = "".join(f"line {n}\n" for n in range(9))
    commit(project, "Rules", {".askllm.toml": 'exclude = ["private/"]', "old.txt": "kept\n"})
    commit(project, "Only hush", {"private/hush.txt": text})
    project.git("mv", "private/hush.txt", "open.txt")
    project.git("mv", "old.txt", "new.txt")
    (project.root / "link").symlink_to("private/hush.txt")
    moved = commit(project, f"Move private/hush.txt with {TOKEN}.", {})
    commit(project, "Edit", {"open.txt": f"first\n{text}"})
    use, message = Reading(project.world), "Move [REDACTED] with [REDACTED]."
    assert subjects(await use("history")) == ["Edit", message, "Rules"]
    assert subjects(await use("history", path="new.txt")) == [message, "Rules"]
    for lines in ({}, {"start": 1, "end": 5}):
        assert subjects(await use("history", path="open.txt", **lines)) == ["Edit"]
    shown = await use("history", commit=moved)
    assert shown.endswith("withheld.)\n== new.txt (was old.txt)")
    assert "hush" not in shown + await use("history", commit=f"{moved}^")
    assert "no glob" in await use.refusal("history", path="*.txt")
    assert "withheld" in await use.refusal("history", path="private/hush.txt")
    assert {one.path for one in use.receipt.redactions} == {f"<commit {moved[:12]}>"}


async def test_a_commit_obeys_the_rules_of_its_time_and_comes_in_pages(project):
    lines = [f"line {n}" for n in range(1500)]
    files = {"x/.askllm.toml": 'exclude = ["*.csv"]', "x/a.csv": "hush\n", "z": "\n".join(lines)}
    first = project.commit(files)
    project.git("rm", "-qr", "x")
    project.commit()
    use = Reading(project.world)
    pages = [await use("history", commit=first, page=page) for page in (1, 2)]
    assert "page=2" in pages[0]
    assert [row.partition("|+")[2] for p in pages for row in p.split("\n") if "|+l" in row] == lines
    assert "hush" not in "".join(pages) + await use("history", commit="HEAD")


async def test_uncommitted_work(project):
    project.commit({"a.txt": "old\n"})
    project.write({"a.txt": "new\n", "b.txt": "b\n", ".env": "A=1\n"})
    use = Reading(project.world)
    shown = await use("history", commit="working")
    assert shown.endswith("== a.txt\n1|-old\n1|+new\n== b.txt (new file)\n1|+b")
    assert await use("history", commit="staged") == "Nothing there has changed."


async def test_the_past_of_a_file_that_has_since_been_hidden(project):
    files = {name: f"{name} hush\n" * 9 for name in ("plan.md", "local.yml", "vars")}
    first = project.commit(files | {"old.txt": "renamed\n", "gone/a.py": "deleted\n"})
    project.write({".askllm.toml": 'exclude = ["private*"]', ".gitignore": "*.yml\n*.pyc\n"})
    project.git("add", ".")
    project.git("rm", "-q", "gone/a.py")
    project.write({"gone/a.pyc": ""})
    moves = "plan.md draft.md", "draft.md private.md", "vars .env", "old.txt new.txt"
    for move in moves:
        project.git("mv", *move.split())
        project.git("commit", "-qm", "Move")
    project.git("rm", "-q", "--cached", "local.yml")
    assert "hush" not in await Reading(project.world)("history", commit="staged")
    project.git("commit", "-qm", "Untrack")
    for use in (Reading(project.world), await Reading.of(project, f"{first}..HEAD")):
        shown = await use("history", commit=first) + "\n" + await use("history", commit="HEAD")
        assert re.findall(r"\|[+-](.*)", shown) == ["deleted", "renamed"]
        refused = {one.path: one.reason for one in use.receipt.refused}
        assert refused == {"plan.md": "excluded", "vars": "secret", "local.yml": "ignored"}


async def test_names_and_messages_are_on_the_receipt(project):
    commit(project, "One", {"a.txt": "1\n"})
    use = Reading(project.world)
    sizes = [len(await use(tool)) + 1 for tool in ("list", "history")]
    assert use.receipt.read == (Sent("<file names>", sizes[0]), Sent("<commit messages>", sizes[1]))
