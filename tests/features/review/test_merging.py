"""One defect is one finding, and two defects stay two. The pairs are model-labelled."""

import random

import pytest
from attrs import evolve

from askllm.core.panel import Seat
from askllm.features.review.matching import Vocabulary, likeness
from askllm.features.review.merging import merge
from askllm.features.review.result import Place, ReviewFinding, Wording

QUERY = 'rows = db.execute(f"SELECT * FROM orders WHERE user = {user_id} LIMIT {total / pages}")'
INJECTION = ("SQL injection through user_id", "Pass user_id as a bound parameter.")
DIVISION = ("Division by zero when pages is 0", "Return early if there are no pages.")


def finding(seat, words, *, lines=(5, 5), file="orders.py", severity="high", found=True, part=0):
    title, advice = words
    wording = Wording(
        seat=Seat(seat),
        severity=severity,
        confidence=80,
        title=title,
        evidence=QUERY,
        recommendation=advice,
        part=part,
    )
    if not found:
        return ReviewFinding(wordings=(wording,), citation="not-found", place=None)
    return ReviewFinding(wordings=(wording,), citation="verified", place=Place(file, *lines))


ALIKE = [
    (INJECTION, ("Unescaped user_id allows SQL injection", "Use a parameterized query.")),
    (INJECTION, ("Possible SQL injection vulnerability", "Bind the parameter.")),
    (DIVISION, ("ZeroDivisionError for an empty result", "Guard against pages == 0.")),
    (
        ("Cursor is never closed", "It leaks on each call; close it in a with block."),
        ("Leaked cursor", "Use a with block so that the cursor is closed."),
    ),
    (
        ("Blocking call in an async handler", "Run it in a thread."),
        ("Synchronous query blocks the event loop", "Run the blocking query in a thread."),
    ),
    (("页数为零时发生除零错误", ""), ("页数为零会导致除零异常", "")),
]
DIFFERENT = [
    (INJECTION, DIVISION),
    (("user_id is not validated", "Check that it is a number."), ("user_id may be None", "Skip.")),
    (("Missing check on pages", "Reject 0."), ("Missing check on user_id", "Reject strangers.")),
    (("SQL injection", "Bind it."), ("SQL selects every column", "Name the columns.")),
    (("Null check lacking on total", ""), ("Null check lacking on pages", "")),
    (("RetryPolicyFactory leaks", ""), ("RetryPolicyFactory hangs", "")),
    (("LIMIT gets a float", "Use integer division."), DIVISION),
    (("Query has no ORDER BY", "Sort the query."), ("Query has no index", "Index the query.")),
]


@pytest.mark.parametrize(("one", "other"), ALIKE)
def test_two_seats_that_say_the_same_give_one_finding(one, other):
    [merged] = merge(
        [finding("codex", one, severity="low"), finding("claude", other, lines=(4, 6))]
    )
    assert merged.reported_by == (Seat("claude"), Seat("codex"))
    assert merged.severity == "high"
    assert [wording.title for wording in merged.wordings] == [other[0], one[0]]


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_two_defects_on_one_line_stay_two(one, other):
    assert len(merge([finding("codex", one), finding("claude", other)])) == 2


@pytest.mark.parametrize(
    "other",
    [
        finding("claude", INJECTION, lines=(16, 19)),
        finding("claude", INJECTION, file="users.py"),
        finding("claude", INJECTION, found=False),
        finding("codex", INJECTION, lines=(6, 6)),
    ],
)
def test_the_same_words_are_not_enough(other):
    assert len(merge([finding("codex", INJECTION), other])) == 2


def test_a_finding_that_names_two_defects_does_not_join_them():
    both = ("SQL injection and division by zero", "")
    merged = merge([finding("a", INJECTION), finding("b", both), finding("c", DIVISION)])
    assert sorted(len(each.wordings) for each in merged) == [1, 2]


def test_the_most_severe_come_first_and_the_not_found_last():
    merged = merge(
        [
            finding("a", ("invented", ""), severity="critical", found=False),
            finding("a", ("minor", ""), severity="low"),
            finding("a", ("alone", "")),
            finding("a", ("agreed", "")),
            finding("b", ("agreed", "")),
        ]
    )
    assert [each.title for each in merged] == ["agreed", "alone", "minor", "invented"]


def test_near_lines_need_closer_words():
    loose = ("Stale totals survive a refund in the nightly export", "")
    other = ("Refund leaves stale figures for accountants downstream", "")
    assert len(merge([finding("a", loose), finding("b", other)])) == 1
    assert len(merge([finding("a", loose), finding("b", other, lines=(11, 11))])) == 2
    assert len(merge([finding("a", loose), finding("b", loose, lines=(11, 11))])) == 1


def test_the_same_defect_on_two_lines_is_paired_line_by_line():
    merged = merge([finding(seat, INJECTION, lines=(n, n)) for seat in "ab" for n in (5, 6)])
    assert [(each.place.line, each.support) for each in merged] == [(5, "agreed"), (6, "agreed")]


def test_a_seat_that_repeats_itself_in_another_part_is_no_agreement():
    reworded = ("Possible SQL injection", "Use a bound parameter.")
    said = [finding("a", INJECTION), finding("a", INJECTION, part=1)]
    [once] = merge([*said, finding("a", reworded, part=2)])
    assert (once.reported_by, once.support) == ((Seat("a"),), "single")
    assert [each.title for each in once.wordings] == [INJECTION[0], reworded[0]]
    assert len(merge([finding("a", INJECTION), finding("a", reworded)])) == 2
    assert len(merge([finding("a", INJECTION, found=False, part=n) for n in (0, 1)])) == 1


def test_a_fix_keeps_its_own_lines():
    fixed = evolve(finding("b", INJECTION, lines=(4, 6), severity="low"), fix="pass")
    [merged] = merge([finding("a", INJECTION), fixed])
    assert (merged.severity, merged.fix, merged.place.line) == ("high", "pass", 4)


def test_a_later_review_recognises_a_finding_whose_lines_moved():
    def seen(line, words, code=QUERY):
        return Vocabulary().sighting(Place("orders.py", line, line, code=((line, code),)), *words)

    first, reworded = seen(5, INJECTION), ALIKE[0][1]
    assert likeness(first, seen(90, reworded), lines_moved=True) >= 1
    assert likeness(first, seen(90, reworded)) == 0
    assert likeness(first, seen(90, DIVISION), lines_moved=True) < 1
    assert likeness(first, seen(90, reworded, "run(query)"), lines_moved=True) == 0


def test_in_a_crowd_on_one_line_each_finds_its_twin():
    dice = random.Random(1)
    words = [["".join(dice.choices("bcdfhkmptvw", k=8)) for _ in range(6)] for _ in range(60)]
    said = [finding(seat, (" ".join(dice.sample(own, 5)), "")) for seat in "abc" for own in words]
    assert [len(each.reported_by) for each in merge(said)] == [3] * 60
