"""A fix is whole lines that apply and parse, or there is none."""

import pytest

from askllm.core.panel import Seat
from askllm.features.review.fixes import Fixer
from askllm.features.review.opinion import read_opinion
from askllm.features.review.quotations import Source, cite
from askllm.features.review.result import Wording
from tests.context.made_up_keys import made_up
from tests.features.review.scene import change, commit, finding, git, payload, script

PYTHON = """\
def mean(xs, key="[REDACTED]"):
    total = sum(xs)  # all
    if total > len(xs):
        log(round(total))
    log(total, total)
    return total / len(xs)


def again(xs):
    total = sum(xs)  # all
"""
LAST = "return total / len(xs)"
GUARDED = f"    if not xs:\n        return 0\n    {LAST}"
GO = "package a\n\nfunc f(n int) int {\n\treturn 1 / n\n}\n"


def fixed(evidence, fix, text=PYTHON, path="a.py", line=None):
    source = Source.of_text(path, text)
    _, place = cite(evidence, line, [source])
    said = {"severity": "high", "confidence": 90, "title": "t", "recommendation": ""}
    wording = Wording(seat=Seat("a"), evidence=evidence, line=line, fix=fix, **said)
    return Fixer(source).checked(wording, place)


@pytest.mark.parametrize("evidence", [LAST, f"    {LAST}", f"6|+    {LAST}", f"```\n{LAST}\n```"])
@pytest.mark.parametrize(
    "fix",
    [
        GUARDED,
        GUARDED.lstrip(),
        f"if not xs:\n    return 0\n{LAST}\n",
        f"if not xs:\r\n\treturn 0\r\n{LAST}",
        f"```python\n{GUARDED}\n```",
        f"6|+    if not xs:\n7|+        return 0\n8|     {LAST}",
        f"```diff\n@@ -6 +6,3 @@\n+    if not xs:\n+        return 0\n     {LAST}\n```",
        f"-    {LAST}\n+    if not xs:\n+        return 0\n+    {LAST}",
    ],
)
def test_however_it_is_written_it_becomes_the_same_lines(evidence, fix):
    assert fixed(evidence, fix) == GUARDED


@pytest.mark.parametrize(
    ("evidence", "fix", "lines"),
    [
        ("total > len(xs)", "total >= len(xs)", "    if total >= len(xs):"),
        ("total > len(xs)", "if total >= len(xs):", "    if total >= len(xs):"),
        ("total > len(xs)", "total >= len(xs):", "    if total >= len(xs):"),
        ("round(total)", "abs(round(total))", "        log(abs(round(total)))"),
        ("round(total)", "log(abs(total))", "        log(abs(total))"),
        ("total / len(xs)", f"if not xs:\n    return 0\n{LAST}", GUARDED),
        ("total / len(xs)", "`total // len(xs)`", "    return total // len(xs)"),
        ("6: return total / len(xs)", "6: return total", "    return total"),
        ("        log(round(total))", "        log(total)", "        log(total)"),
        ("    log(total, total)", "        log(total, total)", "        log(total, total)"),
        (
            "if total > len(xs):\n        log(round(total))",
            "if total:\n        log(total)",
            "    if total:\n        log(total)",
        ),
    ],
)
def test_the_rest_of_the_line_stays_once(evidence, fix, lines):
    assert fixed(evidence, fix) == lines


@pytest.mark.parametrize(
    ("evidence", "fix"),
    [
        (LAST, LAST),
        (LAST, "return total / len(xs"),
        (LAST, "if not xs:\nreturn 0"),
        (LAST, "-    return sum(xs)\n+    return 0"),
        (LAST, "if not xs:\n    return 0\n..."),
        (LAST, "check(xs)\n# ... as before"),
        (LAST, 'return "[REDACTED]"'),
        (LAST, 'return "\x1b[2J\u202e"'),
        (LAST, f'return "sk-ant-api03-{made_up()[0][2]}"'),
        ("def mean(xs,", "def mean(xs, n,"),
        (f"if total > len(xs):\n...\n{LAST}", "return 0"),
        ("total = sum(xs)", "total = fsum(xs)"),
    ],
)
def test_a_doubtful_fix_is_dropped(evidence, fix):
    assert fixed(evidence, fix) is None


@pytest.mark.parametrize(
    ("path", "text", "evidence", "fix"),
    [
        ("a.py", "total -= the_price\n", "-= the_price", "+= the_price"),
        ("a.js", "let due = price\n  - tax\n", "- tax", "+ tax"),
        ("a.js", "let due = price\n  -tax\n", "-tax", "+tax"),
        ("a.js", "let due = price\n  + tax\n", "+ tax", "+ tax * rate"),
        ("a.c", "void f() {\n  count++;\n}\n", "count++;", "++count;"),
    ],
)
def test_a_plus_that_may_be_code_is_not_taken_for_a_mark(path, text, evidence, fix):
    assert fixed(evidence, fix, text, path) is None


def test_a_notebook_must_still_be_json():
    text, path = '{"cells": [{"source": [\n "plot(x)"\n]}]}\n', "a.ipynb"
    assert fixed("plot(x)", "plot(y)", text, path, 2) == ' "plot(y)"'
    assert fixed("plot(x)", "if x:\n    plot(x)", text, path, 2) is None


def test_the_line_tells_twins_apart_but_not_within_it():
    assert fixed("total = sum(xs)", "total = 0", line=10) == "    total = 0  # all"
    assert fixed("total = sum(xs)", "total = 0", line=8) is None
    assert fixed("total", "xs", line=5) is None


@pytest.mark.parametrize(
    ("path", "text", "evidence", "good", "bad", "lines"),
    [
        (
            "a.go",
            GO,
            "return 1 / n",
            "if n == 0 {\n    return 0\n}\nreturn 1 / n",
            "return 1 / / n",
            "\tif n == 0 {\n\t\treturn 0\n\t}\n\treturn 1 / n",
        ),
        ("a.json", '{\n  "port": 80,\n  "a": 1\n}', '"port": 80', '"port": 8', '"port": NaN', None),
        ("a.toml", "a = 1\nport = 8080\n", "port = 8080", "port = 8", "a = 2", "port = 8"),
        ("a.yml", "a:\n  - run: make\n", "- run: make", "- run: test", "- run: [", "  - run: test"),
        ("a.sh", "rm -rf $DIR/x\n", "-rf $DIR/x", '-rf "$DIR"/x', '-rf "$DIR/x', 'rm -rf "$DIR"/x'),
        ("a.rb", "save(order)\n", "save(order)", "save!(order)", "whatever", "save!(order)"),
        # It did not parse before, and must afterwards.
        ("a.py", "print(total\n", "print(total", "print(total)", "print(sum", "print(total)"),
    ],
)
def test_each_kind_of_file_is_checked_as_far_as_it_can_be(path, text, evidence, good, bad, lines):
    assert fixed(evidence, good, text, path) == (lines or '  "port": 8,')
    assert fixed(evidence, bad, text, path) is None


def claim(**changes):
    return read_opinion(payload(finding(**changes))).value.findings[0]


@pytest.mark.parametrize(
    "advice",
    [
        "Use a bound parameter",
        "Use db.execute(sql, [order_id])",
        "validate the id first",
        "Remove",
        "Bind it:\n```\ndb.execute(sql, [order_id])\n```",
        {"old": "a", "new": "b"},
    ],
)
def test_advice_under_fix_is_kept_as_advice(advice):
    text = advice if isinstance(advice, str) else "a\nb"
    alone, beside = claim(fix=advice, recommendation=None), claim(fix=advice, recommendation="So.")
    assert (alone.fix, alone.recommendation) == (None, text)
    assert (beside.fix, beside.recommendation) == (None, f"So.\n{text}")


@pytest.mark.parametrize(
    "code",
    [
        'String name = find("the order.");',
        "return None  # the caller checks it.",
        "SELECT id FROM orders",
        "use std::io;",
        "Order order = null",
    ],
)
def test_code_under_fix_is_a_fix(code):
    assert (claim(fix=code).fix, claim(fix=code).recommendation) == (code, claim().recommendation)
    assert claim(fix=code, recommendation=None).recommendation == code


@pytest.mark.parametrize("nothing", [None, "", " ", "null", "None", "N/A", False])
def test_there_are_many_ways_to_give_no_fix(nothing):
    assert claim(fix=nothing) == claim()


async def reviewed(world, **arguments):
    async with world.connect() as llm:
        return (await llm.review(providers="ollama", **arguments)).findings


async def test_a_fix_is_checked_against_the_tree_under_review_and_never_applied(world):
    change(world, **{"report.py": "print(average([]))\r\n"})
    git(world, "add", ".")
    later = world.write("shop/orders.py", "def broken(:\n")
    bound = 'db.execute("SELECT * FROM orders WHERE id = ?", [order_id])'
    caller = {"evidence": "print(average([]))", "file": "report.py", "line": 1}
    script(
        world,
        ollama=[
            finding(fix=bound),
            finding(title="Guard gone", evidence="if not prices:", line=2, fix="if prices == []:"),
            finding(title="Empty list", evidence="sum(prices) / len(prices)", line=2),
            finding(title="Stale caller", fix="print(average([1]))", **caller),
            finding(title="Old name", evidence="def find_order(db, order_id):", line=5),
        ],
    )
    found = await reviewed(world, diff="staged")
    assert [(one.fix, one.in_change, one.place.newline) for one in found] == [
        (f"    return {bound}", True, "\n"),
        (None, True, "\n"),
        (None, True, "\n"),
        ("print(average([1]))", False, "\r\n"),
        (None, False, "\n"),
    ]
    assert later.read_text() == "def broken(:\n"


async def test_without_a_file_name_a_quotation_in_two_files_has_no_fix(world):
    commit(world, {"a.py": "total = 1 / count\n", "b.py": "total = 1 / count\nshare = total\n"})
    unnamed = {"file": None, "line": None}
    script(
        world,
        ollama=[
            finding(evidence="total = 1 / count", fix="total = 0", **unnamed),
            finding(title="Other", evidence="share = total", fix="share = 0", **unnamed),
        ],
    )
    found = await reviewed(world, files=["a.py", "b.py"])
    assert [(one.fix, one.in_change) for one in found] == [(None, None), ("share = 0", None)]
