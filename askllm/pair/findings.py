"""A reviewer's claims, looked up in the file and given ids that outlast their wording."""

from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.hazards import hazards_in
from askllm.context.patch import Change
from askllm.context.secrets import redact
from askllm.core.text import inert, shortened
from askllm.features.review.citations import Source, cite
from askllm.features.review.prompt import Claim
from askllm.features.review.verdict import own_finding
from askllm.pair.records import h16
from askllm.pair.settings import SEVERITIES

_SEVERITY = {"critical": "high", "high": "high", "medium": "med", "low": "low"}
_TELLING = 8  # characters; a shorter line, such as `else:`, says little about where it is


@frozen(kw_only=True)
class Finding:
    severity: str  # one of SEVERITIES
    text: str  # title, place and recommendation, a line each
    hash: str
    # One for each quoted line, so that an ack holds when the next review quotes more.
    anchors: tuple[str, ...] = ()


def own_claims(piece: Piece, rows: Sequence[Line], *, is_new: bool) -> list[Claim]:
    """The secrets that the file gains, which no reviewer sees, and its conflict markers."""
    marked = [row._replace(mark="+") for row in rows] if is_new else rows
    hazards = hazards_in(evolve(piece, body=numbered(marked)), Change(piece.path, piece.path))
    said = (own_finding(evolve(hazard, recorded=False)).lead for hazard in hazards)
    return [
        Claim(
            one.severity, one.confidence, one.title, one.evidence, one.recommendation, line=one.line
        )
        for one in said
    ]


def findings_of(claims: Iterable[Claim], path: str, rows: Sequence[Line]) -> tuple[Finding, ...]:
    """`rows` are the whole file with its changes, and `path` is relative to the root."""
    sides = {
        removed: [(row.number, row.text) for row in rows if (row.mark == "-") == removed]
        for removed in (False, True)
    }
    sources = [Source(path, lines, removed) for removed, lines in sides.items() if lines]
    found = []
    for claim in dict.fromkeys(claims):
        _, place = cite(claim.evidence, claim.line, sources)
        if place:
            anchors = _anchors(path, sides[place.removed], place.line, place.end_line)
            quoted = f"{'removed: ' * place.removed}{_one_line(place.quoted, 200)}"
            where = f"{path}:{place.line}: {quoted}"
        else:
            anchors = (h16(f"{path}:{_squeezed(claim.evidence) or claim.title}"),)
            where = f"{path}: the code that the reviewer quotes is not in this file"
        lines = (_one_line(claim.title, 200), where, _one_line(claim.recommendation, 1000))
        text, severity = "\n".join(filter(None, lines)), _SEVERITY[claim.severity]
        found.append(Finding(severity=severity, text=text, hash=anchors[0], anchors=anchors))
    return tuple(sorted(found, key=lambda finding: SEVERITIES.index(finding.severity)))


def _anchors(path: str, lines: list[tuple[int, str]], first: int, last: int) -> tuple[str, ...]:
    """A line is known by its text, and by how many lines with that text come before it."""
    seen: Counter[str] = Counter()
    quoted = []
    for number, text in lines:
        code = _squeezed(text)
        if first <= number <= last:
            quoted.append((len(code) >= _TELLING, h16(f"{path}:{seen[code]}:{code}")))
        seen[code] += 1
    return tuple(anchor for telling, anchor in quoted if telling) or (quoted[0][1],)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _one_line(text: str, limit: int) -> str:
    """So that no words of a model's can pass for a line of the verdict around them."""
    return shortened(" ".join(inert(redact(text).text).split()), limit)
