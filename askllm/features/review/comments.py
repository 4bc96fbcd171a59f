"""The Markdown of a pull request's comments. All that a model or a file supplies stays text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from askllm.context.secrets import redact
from askllm.core import markdown
from askllm.core.text import counted, shortened, well_formed
from askllm.features.review import wording as words
from askllm.features.review.memory import filtered
from askllm.features.review.result import Review, ReviewFinding

_TITLE_CHARS, _SENTENCE_CHARS, _CODE_CHARS = 300, 500, 2000
_MOST_NOTES = 12
_LIKE_A_MARKER = re.compile(r"(?<=<!--)(?=\s*askllm)")
_URL = re.compile(r"https?://[\w.:/#%-]+")
_TO_DISMISS = "<sub>To dismiss {}, a maintainer replies `/askllm dismiss {}REASON`.</sub>"


class _Entry(NamedTuple):
    brief: str
    details: str = ""  # shown if there is room


def inline_text(
    review: Review, finding: ReviewFinding, suggest: Callable[[str], str] | None
) -> str:
    """With `suggest`, the comment is on exactly the lines that a fix replaces."""
    blocks = [_heading(finding), _facts(review, finding), *_advice(finding)]
    fix = finding.fix
    if fix and suggest and _is_harmless(fix):
        return _joined([_text(blocks), suggest(fix), _TO_DISMISS.format("this", "")])
    return _joined([_text([*blocks, *_fix(finding)]), _TO_DISMISS.format("this", "")])


def review_text(count: int) -> str:
    return f"askllm has {counted(count, 'new finding')} here. Its summary lists all that are open."


def summary_text(
    review: Review,
    links: Mapping[str, str],
    *,
    elsewhere: Sequence[ReviewFinding],
    reasons: Mapping[str, str],
    is_narrowed: bool,
    room: int,
) -> str:
    """In at most `room` bytes. `links` and `reasons` are by fingerprint.

    `elsewhere` is earlier findings that this review says nothing about.
    """

    numbers = {one.fingerprint: number for number, one in words.numbered(review).items()}

    def entries(title: str, findings: Iterable[ReviewFinding], *, whole: bool) -> list[_Entry]:
        found = [_entry(review, one, numbers, links, reasons, whole=whole) for one in findings]
        return [_Entry(f"### {title}"), *found] if found else []

    unrepeated = "Not repeated, though the code is the same"
    dismissed = (one for one in review.dismissed if one.fingerprint in reasons)
    listed = [
        *entries("Findings", review.findings, whole=True),
        *entries(unrepeated, review.not_repeated, whole=True),
        *entries("Still open, and not reviewed this time", elsewhere, whole=True),
        *entries("Fixed", review.fixed, whole=False),
        *entries("Dismissed", dismissed, whole=False),
    ]
    top, end = _top(review, is_narrowed), _end(review, has_open=bool(listed))
    while _size(top) + _size(end) > room // 2 and (end or top[3:]):
        (end or top).pop()
    return _joined([*top, *_fitted(listed, room - _size(top) - _size(end)), *end])


def _fitted(entries: Sequence[_Entry], room: int) -> list[str]:
    """Every finding is named before any is explained."""
    more = "There is no room here for {}: the review's own output has all."
    room -= len(more) + 50
    blocks: list[str] = []
    for entry in entries:
        if (room := room - _size([entry.brief])) < 0:
            return [*blocks, more.format(f"{len(entries) - len(blocks):,} more entries")]
        blocks.append(entry.brief)
    unexplained = 0
    for at, entry in enumerate(entries):
        if entry.details and _size([entry.details]) <= room:
            room -= _size([entry.details])
            blocks[at] = _joined([entry.brief, entry.details])
        elif entry.details:
            unexplained += 1
    return [*blocks, more.format(f"the details of {unexplained:,}")] if unexplained else blocks


def _top(review: Review, is_narrowed: bool) -> list[str]:
    gate, only = words.gate(review), " `--path` narrowed it to some files." * is_narrowed
    warnings = [*filter(None, (words.unread(review), *words.all_warnings(review)))]
    if hidden := warnings[_MOST_NOTES:]:
        warnings[_MOST_NOTES:] = [f"There are {len(hidden)} more in the review's own output."]
    blocks = [
        f"## askllm: {_sentence(words.verdict(review))}",
        f"**{_sentence(gate)}**" if gate else "",
        _sentence(f"{words.subject(review) or ''}{only}"),
        *(f"> **Warning:** {_sentence(warning)}" for warning in warnings),
    ]
    return [_text([block]) for block in blocks]


def _end(review: Review, *, has_open: bool) -> list[str]:
    rows = (
        f"{one.seat}: {words.seat_result(review, one)}. {one.error or ''} {one.summary}"
        for one in review.seats
    )
    seats = "\n".join(f"- {_sentence(row)}" for row in rows)
    remarks = (*words.coverage(review), words.cost(review), words.caveat(review))
    notes = map(_sentence, filter(None, remarks))
    how = _TO_DISMISS.format("a finding", "FINGERPRINT ") * has_open
    return [_text(["### Reviewers", seats]) if seats else "", _text(notes), how]


def _entry(
    review: Review,
    finding: ReviewFinding,
    numbers: Mapping[str, int],
    links: Mapping[str, str],
    reasons: Mapping[str, str],
    *,
    whole: bool,
) -> _Entry:
    place = markdown.code(shortened(well_formed(words.location(finding)), _TITLE_CHARS))
    parts = [
        _heading(finding, numbers.get(finding.fingerprint)),
        place,
        markdown.code(finding.fingerprint),
    ]
    if whole:
        parts += map(_sentence, words.standing(review, finding))
    elif reason := reasons.get(finding.fingerprint):
        parts.append(_sentence(reason))
    brief = _text([" · ".join(parts)])
    if _URL.fullmatch(link := links.get(finding.fingerprint, "")):
        return _Entry(f"{brief} · [comment]({link})")
    if not whole:
        return _Entry(brief)
    quoted = finding.place.quoted if finding.place else filtered(finding).lead.evidence
    code = markdown.fenced(shortened(quoted, _CODE_CHARS)) if quoted.strip() else ""
    return _Entry(brief, _text([_facts(None, finding), code, *_advice(finding), *_fix(finding)]))


def _heading(finding: ReviewFinding, number: int | None = None) -> str:
    lead = f"{number}. " if number else ""
    return f"**{lead}{finding.severity.capitalize()}:** {_sentence(finding.title, _TITLE_CHARS)}"


def _facts(review: Review | None, finding: ReviewFinding) -> str:
    facts = [words.support(finding), f"confidence {finding.confidence}"]
    facts += words.standing(review, finding) if review else [words.citation_note(finding)]
    own = [markdown.code(finding.fingerprint)] if review else []
    return " · ".join([*map(_sentence, facts), *own])


def _advice(finding: ReviewFinding) -> list[str]:
    finding = filtered(finding)
    blocks = [markdown.paragraphs(finding.lead.recommendation)]
    if check := finding.check:
        blocks.append(f"**{_sentence(words.check_title(finding))}.** {_sentence(check.reason)}")
    return blocks


def _fix(finding: ReviewFinding) -> list[str]:
    diff = "\n".join(mark + line for mark, line in words.fix_diff(finding))
    return ["Fix:", markdown.verbatim(diff, "diff")] if diff and _is_harmless(diff) else []


def _is_harmless(code: str) -> bool:
    """A fix must stay as it is, so one that would need defusing is left out."""
    is_plain = markdown.fenced(code) == markdown.verbatim(code) and code == well_formed(code)
    return is_plain and not _LIKE_A_MARKER.search(code)


def _sentence(text: str, most: int = _SENTENCE_CHARS) -> str:
    return markdown.inline(shortened(redact(well_formed(text)).text, most))


def _text(blocks: Iterable[str]) -> str:
    return _LIKE_A_MARKER.sub("\u2060", markdown.unlinked(well_formed(_joined(blocks))))


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def _size(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) + 2 for block in blocks)
