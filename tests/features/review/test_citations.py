"""A quotation is found however a model dressed it, and an invented one never is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.features.review.quotations import Source, cite

CODE = """\
def total(items, limit):
    result = 0
    for item in items:
        if item.count > 10:
            result += item.price * item.count
    return result


def first(items):
    if not items:
        return None
    result = 0
    return items[0]
"""
CART = [Source.of_text("cart.py", CODE)]


def located(evidence, line, sources=CART):
    citation, place = cite(evidence, line, sources)
    return citation, place and (place.line, place.end_line)


@pytest.mark.parametrize(
    "evidence",
    [
        "        if item.count > 10:\n            result += item.price * item.count",
        "if item.count>10: result+=item.price*item.count",
        "\tif item.count > 10:\r\n\t\tresult += item.price * item.count\r\n",
        "+        if item.count > 10:\n+            result += item.price * item.count",
        " if item.count > 10:\n-    result += item.price\n+    result += item.price * item.count",
        "4:         if item.count > 10:\n5:             result += item.price * item.count",
        "   4 | if item.count > 10:\n   5 |     result += item.price * item.count",
        "4\t+if item.count > 10:\n5\t+    result += item.price * item.count",
        "| if item.count > 10:\n|+    result += item.price * item.count",
        "+4 if item.count > 10:\n+5     result += item.price * item.count",
        "cart.py:4: if item.count > 10:\ncart.py:5: result += item.price * item.count",
        "See:\n```python\nif item.count > 10:\n    result += item.price * item.count\n```\nBad.",
        "The `total` loop has `if item.count > 10: result += item.price`, which is wrong.",
        "if item.count > 10:\\n    result += item.price * item.count",
    ],
)
def test_a_real_quotation_is_verified_or_moved(evidence):
    assert located(evidence, 4) == ("verified", (4, 5))
    assert located(evidence, 5) == ("verified", (4, 5))
    assert located(evidence, None) == ("verified", (4, 5))
    assert located(evidence, 3) == ("moved", (4, 5))
    assert located(evidence, 400) == ("moved", (4, 5))


@pytest.mark.parametrize(
    "evidence",
    [
        "result -= item.price * item.count",
        "if item.count > 1",
        "if item.count >= 10:",
        "for item in items:\n    os.system(item)",
        "return result\n...\nfor item in items:",
        "The function `total` ignores `limit`.",
        "item",
        "...",
        ":",
        "",
    ],
)
def test_an_invented_or_empty_quotation_is_not_found(evidence):
    assert located(evidence, 7) == ("not-found", None)


def test_an_ellipsis_stands_for_lines_left_out():
    assert located("for item in items:\n    # ...\nreturn result", 3) == ("verified", (3, 6))


def test_repeated_code_is_placed_nearest_to_the_claim():
    assert located("result = 0", 1) == ("moved", (2, 2))
    assert located("result = 0", 10) == ("moved", (12, 12))


def test_a_short_quotation_counts_at_its_own_line():
    assert located("limit", 1) == ("verified", (1, 1))


def test_a_quotation_does_not_span_the_gap_between_hunks():
    hunks = [Source("a.py", [(1, "open_file()"), (40, "close_file()")])]
    assert located("open_file()\nclose_file()", 1, hunks) == ("not-found", None)
    assert cite("close_file()", 40, hunks)[1].code == ((40, "close_file()"),)


def test_code_counts_as_removed_only_if_it_is_gone():
    new = Source("a.py", [(7, "delete_account(user)")])
    old = Source("a.py", [(3, "check_owner(user)"), (4, "delete_account(user)")], removed=True)
    assert cite("-check_owner(user)", 3, [new, old])[1].removed
    citation, place = cite("delete_account(user)", 4, [new, old])
    assert (citation, place.line, place.removed) == ("moved", 7, False)


@given(st.lists(st.text("ab1 \t(+-.é`", max_size=12), min_size=1, max_size=8), st.data())
def test_any_line_with_a_word_is_verified_where_it_stands(lines, data):
    number = data.draw(st.integers(1, len(lines)))
    quoted = lines[number - 1]
    if any(map(str.isalnum, quoted)):
        citation, place = cite(quoted, number, [Source.of_text("f", "\n".join(lines))])
        assert citation == "verified"
        assert place.line <= number <= place.end_line
