"""Findings as commands in the log of GitHub Actions, for a run that could not post them."""

from askllm.core.text import inert, shortened
from askllm.features.review.memory import filtered
from askllm.features.review.posting import for_printing
from askllm.features.review.result import Review

_MOST = 10  # of each level; GitHub shows no more for one step
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def annotations(review: Review) -> list[str]:
    """One line each. Those that fail the gate are errors."""
    review = for_printing(review)
    levels: dict[str, list[str]] = {"error": [], "warning": []}
    blocking = set(map(id, review.blocking))
    for one in (*review.findings, *review.not_repeated):
        level, finding = "error" if id(one) in blocking else "warning", filtered(one)
        fields: dict[str, object] = {}
        if place := finding.place:
            line = place.line_now or place.line
            fields = {"file": place.file, "line": line}
            fields["endLine"] = line if place.removed else place.end_line
        fields["title"] = f"{finding.severity.capitalize()}: {shortened(finding.title, 200)}"
        properties = ",".join(f"{k}={_escaped(str(v), _IN_PROPERTY)}" for k, v in fields.items())
        message = _escaped(finding.lead.recommendation or finding.title, _IN_MESSAGE)
        levels[level].append(f"::{level} {properties}::{message}")
    return [line for lines in levels.values() for line in lines[:_MOST]]


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return inert(text).translate(str.maketrans(escapes))
