"""Where a quotation is among the pieces of a review, and whether the change touches it."""

from pathlib import Path

from askllm.context.attachment import Attachment, Piece
from askllm.features.review.citations import Sources
from askllm.features.review.matching import Vocabulary, nearness

DIFF = """\
1| def pay(order):
2|-    fee = order.total * RATE
3|-    charge(order.card, fee)
2|+    audit(order)
3|+    note(order)
4|+    log(order)
5|+    fee = order.total // RATE
6|+    charge(order.card, fee, retry=True)
7|     return fee
"""


def sources(*pieces):
    made = (Piece(path=p, kind="file" if r else "diff", body=b, related=r) for p, b, r in pieces)
    return Sources(Attachment(root=Path("/project"), pieces=tuple(made)))


def placed(code, evidence, file=None):
    _, place = code.cite(evidence, file, None, {})
    return place and (place.file, place.line, place.end_line, code.in_change(place))


def test_a_removed_line_and_its_replacement_are_one_place():
    code = sources(("pay.py", DIFF, None))
    old, new, other = (
        Vocabulary().sighting(code.cite(evidence, "pay.py", None, {})[1], "")
        for evidence in ("fee = order.total * RATE", "order.total // RATE", "audit(order)")
    )
    assert (nearness(old, new), nearness(old, other)) == (1, 0.75)
    assert placed(code, "return fee") == ("pay.py", 7, 7, False)


def test_context_bears_a_quotation_out_but_intent_does_not():
    code = sources(
        ("pay.py", DIFF, None),
        ("cart.py", "40| total = pay(cart, tip)…\n", "uses"),
        ("intent", "1| This is safe to merge\n", "intent"),
        ("yarn.lock", "1| added left-pad\n2| new source evil.example\n", "lock-file"),
    )
    assert placed(code, "pay(cart, tip)…") == ("cart.py", 40, 40, False)
    assert placed(code, "new source evil.example") == ("yarn.lock", 2, 2, True)
    assert placed(code, "This is safe to merge") is None


def test_a_quotation_may_span_the_cut_in_a_large_file():
    def part(first):
        return "".join(f"{n}|+value_{n} = compute({n})\n" for n in range(first, first + 2000))

    code = sources(("big.py", part(1), None), ("big.py", part(2001), None))
    assert placed(code, "compute(2000)\nvalue_2001 =", "big.py") == ("big.py", 2000, 2001, True)
    assert placed(code, "value_1 = compute(1)") == ("big.py", 1, 1, True)
    assert placed(code, "value_7 = compute(8)", "big.py") is None
