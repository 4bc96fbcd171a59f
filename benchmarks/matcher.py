"""How well the matcher tells one defect from two, and how merging grows with the findings.

    python -m benchmarks matcher --matcher-data martian.jsonl

The data is from Martian's code-review benchmark (MIT licence, copyright 2025 Martian,
github.com/withmartian/code-review-benchmark): review tools' comments on real pull requests, which
a judge model matched to the defects that its authors listed. It is not in this repository. Each
line of the file is `{"pr": URL, "tools": {TOOL: [[COMMENT, [DEFECT, ...]], ...]}}`.

Comments that match exactly one defect are paired, of different tools on one pull request, and each
pair is merged as if both quoted one line. The threshold is tuned on the file's first project alone.
"""

import gc
import json
import random
import re
import time
from collections import Counter, defaultdict
from itertools import combinations

from askllm.core.panel import Seat
from askllm.features.review import matching
from askllm.features.review.merging import merge
from askllm.features.review.result import Place, ReviewFinding, Wording
from benchmarks import measure
from benchmarks.measure import report

_PRECISION, _RECALL, _GROWTH = 0.9, 0.8, 12
_SEATS = ("one", "two", "three")


def _finding(seat, title, advice="", file="a.py", line=1):
    said = Wording(
        seat=Seat(seat),
        severity="high",
        confidence=80,
        title=title,
        evidence="...",
        recommendation=advice,
    )
    return ReviewFinding(wordings=(said,), citation="verified", place=Place(file, line, line))


def _pairs(path):
    """By project: two comments, and whether they are about one defect."""
    projects = defaultdict(list)
    for record in map(json.loads, path.read_text("utf-8").splitlines()):
        if "tools" in record:
            comments = [
                (tool, text, defects)
                for tool, made in record["tools"].items()
                for text, defects in made
                if len(defects or ()) == 1
            ]
            project = re.match(r"[^-]*", record["pr"].split("/")[-3])[0]  # a fork has a suffix
            projects[project] += [
                (_finding(a[0], a[1]), _finding(b[0], b[1]), a[2] == b[2])
                for a, b in combinations(comments, 2)
                if a[0] != b[0]
            ]
    return projects


def _scores(judged):
    """Precision and recall, from whether each pair was merged and whether it should have been."""
    counts = Counter(judged)
    right = counts[True, True]
    return tuple(right / max(1, right + counts[wrong]) for wrong in ((True, False), (False, True)))


def _best_threshold(pairs):
    """By F-0.5: to join two defects is worse than to list one twice."""
    sighting = matching.Vocabulary().sighting
    alike = [
        (matching.likeness(*(sighting(it.place, it.title) for it in both)), same)
        for *both, same in pairs
    ]

    def merit(threshold):
        precision, recall = _scores((s * matching.ALIKE >= threshold, same) for s, same in alike)
        return precision * recall / (precision / 4 + recall or 1)

    return max((step / 100 for step in range(10, 60)), key=merit)


def _merged(pairs):
    return _scores((len(merge(both)) == 1, same) for *both, same in pairs)


def _accuracy(path):
    (first, tuning), *rest = _pairs(path).items()
    found = f"{matching.ALIKE} in use; the best is {_best_threshold(tuning)}"
    report(f"Matcher, threshold tuned on {first}", found, detail=True)
    for name, pairs in [(first, tuning), *rest]:
        shown = "precision {:.1%}, recall {:.1%}".format(*_merged(pairs))
        report(f"Matcher on {name}, {len(pairs):,} pairs", shown, detail=True)
    held_out = [pair for _, pairs in rest for pair in pairs]
    where = f"on {len(held_out):,} pairs of Martian's data that it was not tuned on"
    precision, recall = _merged(held_out)
    report(f"Matcher's precision {where}", f"{precision:.1%}", "90%", precision >= _PRECISION)
    report(f"Matcher's recall {where}", f"{recall:.1%}", "80%", recall >= _RECALL)


def _panel(count, place):
    """Each seat words each of `count` defects in its own way, from a small vocabulary."""
    dice = random.Random(count)
    words = ["".join(dice.choices("bcdfhkmptvw", k=7)) for _ in range(1500)]
    defects = [dice.sample(words, 12) for _ in range(count)]
    return [
        _finding(seat, *(" ".join(dice.sample(own, 7)) for _ in "ab"), *place(number))
        for seat in _SEATS
        for number, own in enumerate(defects)
    ]


def _milliseconds(findings, times):
    """Of CPU. Both sizes run for as long, or the short one would dodge collections and noise."""
    gc.collect()
    started = time.process_time()
    for _ in range(times):
        merge(findings)
    return (time.process_time() - started) * 1000 / times


def _growth(where, place):
    few, many = _panel(100, place), _panel(1000, place)
    rounds = [(_milliseconds(few, 10), _milliseconds(many, 1)) for _ in range(measure.samples(3))]
    small, large = map(min, zip(*rounds, strict=True))
    label = f"Merging 3 seats' findings, 1,000 each against 100, {where}"
    shown = f"{large / small:.1f}× ({large:,.0f} ms, {len(merge(many)):,} listed)"
    report(label, shown, f"{_GROWTH}×", large / small <= _GROWTH)


async def main():
    if measure.MATCHER_DATA:
        _accuracy(measure.MATCHER_DATA)
    else:
        print("Precision and recall are skipped: give the data's path with --matcher-data.")
    _growth("in 10 files", lambda number: (f"{number % 10}.py", 1 + number // 10 * 7))
    _growth("in one file", lambda number: ("a.py", 1 + number * 3))
    _growth("on one line", lambda number: ("a.py", 1))
