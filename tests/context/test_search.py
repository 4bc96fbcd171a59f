"""The reader's `search`."""

import random
import re

import pytest

from askllm.context.matcher import needles
from tests.context.reading import Reading
from tests.support.planted import TOKEN

PADDING = {f"pad/{n}": "" for n in range(110)}  # enough for git to be asked first


@pytest.mark.parametrize("diff", ["working", "staged", "HEAD^!"])
async def test_patterns_and_encodings(project, diff):
    text = "# Привет, это обычный комментарий на русском языке\r\ndef pay_now(x): return 42\r\n"
    files = {f"{name}.py": text.encode(name) for name in ("cp1251", "utf-16", "utf-32", "utf-8")}
    project.commit(PADDING | files | {"blob.bin": b"\0\0\0\0pay_now", "no.py": "repay_nowhere\n"})
    use = await Reading.of(project, diff)
    expected = "\n".join(f"{name}:2| def pay_now(x): return 42" for name in files)
    for pattern in (r"\bpay_now\b", r"(?i)DEF\s+PAY|nothing", r"\s\d\d$", "[[:digit:]]{2}"):
        assert await use("search", pattern=pattern) == expected
    assert (await use("search", pattern="(?i)привет")).count("Привет") == 4
    assert {one.path for one in use.receipt.read} == set(files)
    assert "missing )" in await use.refusal("search", pattern="pay_now(")


async def test_files_that_git_does_not_watch_are_searched(project):
    project.commit(PADDING | {"assumed": "old\n"})
    project.git("update-index", "--assume-unchanged", "assumed")
    project.write({"assumed": "needle\n", "untracked": "needle\n"})
    found = await Reading(project.world)("search", pattern="needle")
    assert found == "assumed:1| needle\nuntracked:1| needle"


async def test_a_git_that_rejects_the_pattern_only_costs_time(project, monkeypatch):
    monkeypatch.setattr("askllm.context.listing.Needles.for_git", "(")
    project.commit(PADDING | {"a.txt": "needle\n"})
    assert await Reading(project.world)("search", pattern="needle") == "a.txt:1| needle"


async def test_a_right_guess_and_a_wrong_one_get_one_answer(project):
    project.commit(PADDING | {"a.py": f'token = "{TOKEN}"\n', "b.txt": f"{TOKEN} a\0b " * 9})
    use = Reading(project.world)
    for form in ("{}", "{}|REDACTED", "{}|DACT", r"{}|\]", '{}|= "[^g]', "{}|x00b", "(?!{})token"):
        right, wrong = [
            await use("search", pattern=form.format(g)) for g in (TOKEN[:9], "ghp_Zq8mX")
        ]
        assert right == wrong
        assert (right == "No line matches.") == (form == "{}")


async def test_a_guess_cannot_decide_whether_a_pattern_runs_for_ever(project, monkeypatch):
    monkeypatch.setattr("askllm.context.search.SECONDS", 1)
    project.commit(PADDING | {"a.py": f'{"a" * 60} token = "{TOKEN}"\n'})
    use = Reading(project.world)
    assert await use("search", pattern=f"(a+)+({TOKEN[:9]}|TOKEN)") == "No line matches."
    assert "limit of 1 s" in await use.refusal("search", pattern="(a+)+token")


async def test_pages_and_long_lines(world):
    world.write("many.txt", "x\n" * 150)
    world.write("min.js", "a" * 5000 + "needle" + "b" * 5000)
    use = Reading(world)
    *first, onward = (await use("search", pattern="^x")).split("\n")
    rest = (await use("search", pattern="^x", page=2)).split("\n")
    assert "page=2" in onward
    assert first + rest == [f"many.txt:{n}| x" for n in range(1, 151)]
    found = await use("search", pattern="needle", path="*.js")
    assert found == f"min.js:1| [from column 4901] {'a' * 100}needle{'b' * 194} [...]"


def test_every_match_holds_a_needle():
    chance, checked = random.Random(1), 0
    parts = ["b", "f", "bf", "g?", "(b|fg)", "(gb)*", "(fb)+", "|", ".", "[bf]", "(?!f)", "(b|)"]
    for _ in range(2000):
        pattern = "".join(chance.choices(parts, k=4))
        text = "".join(chance.choices("bfg", k=6))
        if (words := needles(re._parser.parse(pattern))) and re.search(pattern, text):
            assert any(word in text for word in words), pattern
            checked += 1
    assert checked > 200


async def test_a_search_that_runs_out_of_time_gives_what_it_has_found(project, monkeypatch):
    monkeypatch.setattr("askllm.context.search.SECONDS", 3)
    project.write(PADDING | {"a.txt": "aa\n", "z.txt": "a" * 80 + "!\n"})
    found, stopped = (await Reading(project.world)("search", pattern="([ab]+)+$")).split("\n")
    assert found == "a.txt:1| aa"
    assert stopped.startswith("[There may be more. The search was stopped")
