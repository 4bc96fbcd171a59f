import random
from collections import Counter

import pytest

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.secrets import Found
from askllm.features.review.split import split


def piece(path, texts, **more):
    lines = (Line(number, "+", text) for number, text in enumerate(texts, 1))
    return Piece(path=path, kind="diff", body=numbered(lines), **more)


def sized(path, size):
    return piece(path, ["x" * 45] * (size // 50))


def paths(parts):
    return [[one.path for one in part] for part in parts]


def test_a_small_change_is_one_part_in_its_own_order_and_nothing_is_none():
    pieces = [sized("z.py", 500), sized("a.py", 500)]
    assert paths(split(pieces, 60_000, 20).parts) == [["z.py", "a.py"]]
    assert split([], 60_000, 20).parts == ()


def test_a_source_goes_with_its_test_and_a_folder_stays_together():
    pairs = [
        ["app/cart.py", "tests/test_cart.py"],
        ["app/users/login.py", "tests/users/test_login.py"],
        ["lib/one.go", "lib/two.go"],
        ["src/main/java/Bill.java", "src/test/java/BillTest.java"],
        ["web/menu.ts", "web/__tests__/menu.spec.ts"],
    ]
    pieces = [sized(path, 2000) for path in sorted(path for pair in pairs for path in pair)]
    assert paths(split(pieces, 5000, 20).parts) == pairs


def test_one_huge_hunk_is_cut_between_definitions_and_each_secret_stays_with_its_line():
    def function(n):
        body = [f"    step({n}, {step})" if step % 5 else "" for step in range(1, 9 + n % 23)]
        return ["# Why.", "@cached", f"def function_{n}(", "    a,", "):", *body, "    pass", ""]

    texts = [text for n in range(200) for text in function(n)]
    whole = piece("big.py", texts, note="new file", secrets=(Found("password", 3000),))
    sections = [one for part in split([whole], 6000, 100).parts for one in part]
    assert len(sections) > 10
    assert {one.lines[0].text for one in sections} == {"# Why."}
    assert {one.note for one in sections} == {"new file, one section of several"}
    (holder,) = (one for one in sections if one.redactions)
    assert holder.lines[0].number <= 3000 <= holder.lines[-1].number


@pytest.mark.parametrize("seed", range(8))
def test_every_character_is_in_one_part_and_no_part_is_too_large(seed):
    dice = random.Random(seed)

    def made(n):
        lengths = dice.choices([0, 30, 90, 9000], [20, 60, 20, 0.3], k=dice.choice([0, 3, 300]))
        lines = [
            Line(at, dice.choice(" +-"), dice.choice("aé漢😀") * k) for at, k in enumerate(lengths)
        ]
        runs = [lines[at : at + 7] for at in range(0, len(lines), 7)]
        return Piece(path=f"d{n % 4}/f{n}.py", kind="diff", body=numbered(*runs))

    def content(pieces):
        found = Counter()
        for one in pieces:
            found[one.path] = 1
            for line in one.lines:
                found[one.path, line.number, line.mark] += len(line.text)
        return dict(found)

    pieces, size, most = (
        list(map(made, range(15))),
        dice.choice([1500, 8000]),
        dice.choice([3, 999]),
    )
    done = split(pieces, size, most)
    assert len(done.parts) <= most
    assert all(0 < sum(one.cost for one in part) <= size for part in done.parts)
    assert content([*(one for part in done.parts for one in part), *done.rest]) == content(pieces)


def test_editing_one_file_changes_few_parts():
    dice = random.Random(1)
    pieces = [sized(f"d{n // 40}/f{n}.py", dice.randrange(500, 9000)) for n in range(200)]
    before = split(pieces, 60_000, 100).parts
    assert 16 < len(before) < 28
    for at in range(0, 200, 9):
        edited = [*pieces[:at], sized(pieces[at].path, pieces[at].size + 6000), *pieces[at + 1 :]]
        known = {tuple(one.digest for one in part) for part in before}
        after = split(edited, 60_000, 100).parts
        assert 1 <= sum(tuple(one.digest for one in part) not in known for part in after) <= 3


def test_past_the_most_parts_source_goes_first_and_docs_last():
    names = ["a/guide.md", "a/test_b.py", "a/values.yaml", "b.py", "z.py"]
    done = split([sized(name, 3000) for name in names], 4000, 3)
    assert paths(done.parts) == [["b.py"], ["z.py"], ["a/values.yaml"]]
    assert [one.path for one in done.rest] == ["a/test_b.py", "a/guide.md"]


def test_parts_are_filled_up_rather_than_leave_files_unread():
    pieces = [sized(path, 2000) for path in ("a/1.py", "b/1.py", "b/2.py", "c/1.py")]
    assert len(split(pieces, 5000, 3).parts) == 3
    done = split(pieces, 5000, 2)
    assert (len(done.parts), done.rest) == (2, ())
