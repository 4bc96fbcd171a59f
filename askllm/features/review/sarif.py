"""A review as SARIF 2.1.0, which code scanning services read."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from askllm import __version__
from askllm.core.gate import SEVERITIES
from askllm.core.json_fields import Json, as_json, present
from askllm.core.text import inert
from askllm.features.receipts import browsing_note
from askllm.features.review import recall_wording
from askllm.features.review import wording as words
from askllm.features.review.posting import for_printing
from askllm.features.review.report import gone_fields
from askllm.features.review.result import Place, Review, ReviewFinding

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_ROOT = "%SRCROOT%"


def review_sarif(review: Review) -> Json:
    fingerprints = _fingerprints(_reported(review))
    review = for_printing(review)
    rules = [
        {
            "id": severity,
            "shortDescription": {"text": f"A defect of {severity} severity is reported"},
            "fullDescription": {"text": words.CAVEAT},
            "help": {"text": "The message says who reported it, and how to fix it."},
            "defaultConfiguration": {"level": _LEVELS[severity]},
        }
        for severity in SEVERITIES
    ]
    facts = {
        "compared": as_json(review.context.compared),
        "status": review.status,
        "passed": review.passed,
        "gate": as_json(review.gate) if review.gate.fail_on else None,
        "parts": review.parts or None,
        "pullRequest": review.pull_request and review.pull_request.number,
        "fixed": list(map(gone_fields, review.fixed)) or None,
    }
    run = {
        "properties": present(facts),
        "tool": {"driver": {"name": "askllm", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"description": {"text": "The project's folder"}}},
        "invocations": [_invocation(review)],
        # GitHub refuses a run without this list, so only the invocation tells of a failure.
        "results": [
            _result(review, finding, fingerprint)
            for finding, fingerprint in zip(_reported(review), fingerprints, strict=True)
        ],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }


def _reported(review: Review) -> tuple[ReviewFinding, ...]:
    """GitHub calls an alert fixed once it is missing, and reads no `baselineState`. So all that
    is not fixed stays, and what is fixed is left out rather than marked `absent`."""
    return review.findings + review.not_repeated + review.dismissed


def _invocation(review: Review) -> Json:
    """A successful run closes the earlier alerts that it does not repeat."""
    successful = review.status in ("complete", "empty")
    notes = [
        ("note", words.subject(review)),
        ("note" if successful else "error", words.verdict(review)),
        ("note", words.gate(review)),
        ("error", words.unread(review)),
        *(("note", line) for line in words.coverage(review)),
    ]
    if pull := review.pull_request:
        notes.append(("error" if pull.error else "note", recall_wording.posting(review)))
    for each in review.seats:
        if each.parts_reused or each.replaces:
            notes.append(("note", f"{each.seat}: {words.seat_result(review, each)}."))
    if left_out := review.context.name_omitted(most=30):
        notes.append(("note", f"Left out: {left_out}."))
    notes += (("error", f"{each.seat}: {each.error}") for each in review.seats if each.error)
    if review.status == "failed":
        notes += (("error", f"{each.provider}: {each.reason}") for each in review.skipped)
    notes += (("warning", warning) for warning in words.all_warnings(review))
    for each in () if review.status == "dry-run" else review.seats:
        if note := browsing_note(each.browse, str(each.seat), in_review=each.reviewed):
            notes.append(("warning" if each.browse == "native" else "note", note))
    return {
        "executionSuccessful": successful,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)} for level, text in notes if text
        ],
    }


def _fingerprints(findings: Sequence[ReviewFinding]) -> list[str]:
    """By the code alone, so that a runner that remembers nothing arrives at the same ones.

    Equal ones are numbered down the file, in an order that no finding's state can change.
    """
    seen: Counter[str] = Counter()
    prints = {}
    lines = [(one.place.line if one.place else 0, one.title) for one in findings]
    for index in sorted(range(len(findings)), key=lines.__getitem__):
        place, lead = findings[index].place, findings[index].lead
        code = f"{(place or lead).file}{(place and place.quoted) or lead.evidence}"
        squeezed = "".join(code.split()).encode(errors="replace")
        digest = hashlib.sha256(squeezed).hexdigest()[:32]
        seen[digest] += 1
        prints[index] = digest if seen[digest] == 1 else f"{digest}:{seen[digest]}"
    return [prints[index] for index in range(len(findings))]


def _result(review: Review, finding: ReviewFinding, fingerprint: str) -> Json:
    said = [f"{each.title}\n\n{each.recommendation}" for each in finding.wordings]
    if finding.place and finding.place.removed:
        said.append(f"The removed code:\n{finding.place.quoted}")
    if finding.check:
        said.append(f"{words.check_title(finding)}. {finding.check.reason}")
    is_dismissed = any(finding is one for one in review.dismissed)
    not_repeated = words.state(review, finding) == recall_wording.NOT_REPEATED
    notes = [words.support(finding), words.citation_note(finding)]
    notes += [recall_wording.NOT_REPEATED] * not_repeated
    notes += ["dismissed"] if is_dismissed else words.standing(review, finding)
    facts = f"Support: {'; '.join(notes)}."
    state = "dismissed" if is_dismissed else "notRepeated" if not_repeated else finding.state
    properties = {
        "fingerprint": finding.fingerprint or None,
        "state": state if finding.fingerprint else None,
        "citation": finding.citation,
        "support": finding.support,
        "inChange": finding.in_change,
        "reportedBy": [str(seat) for seat in finding.reported_by],
    }
    result = {
        "ruleId": finding.severity,
        "level": _LEVELS[finding.severity],
        "message": _message("\n\n".join([*said, facts])),
        "rank": finding.confidence,
        "locations": [{"physicalLocation": _location(finding, review)}],
        # GitHub reads only the second. Left to itself it hashes the line, and joins two findings.
        "partialFingerprints": dict.fromkeys(
            ("quotation/v1", "primaryLocationLineHash"), fingerprint
        ),
        "properties": present(properties),
    }
    if finding.fingerprint:  # a review that an earlier release stored had no baseline
        is_new = finding.state == "new" and not not_repeated
        result["baselineState"] = "new" if is_new else "unchanged"
        # In one run, all results have this list or none has.
        why = {"kind": "external", "status": "accepted"}
        why["justification"] = inert(finding.dismissed_for or "")
        result["suppressions"] = [why] if is_dismissed else []
    if finding.place and finding.fix:
        result["fixes"] = [_fix(finding.place, finding.fix, finding.title)]
    return result


def _fix(place: Place, fix: str, title: str) -> Json:
    """A region of whole lines ends before its last line break, so that one stays as it is."""
    region = {"startLine": place.line, "endLine": place.end_line}
    text = fix.replace("\n", place.newline)
    replacement = {"deletedRegion": region, "insertedContent": {"text": text}}
    change = {"artifactLocation": _artifact(place.file), "replacements": [replacement]}
    return {"description": _message(f"Fix: {title}"), "artifactChanges": [change]}


def _location(finding: ReviewFinding, review: Review) -> Json:
    """GitHub refuses a whole upload for one result without a location, and wants a line."""
    region: Json
    if not (place := finding.place):
        sent = [entry.path for entry in review.context.code or review.context.sent]
        known = [*sent, *review.unchanged] or [finding.lead.file or "."]
        file = next((path for path in known if path == finding.lead.file), known[0])
        region = {"startLine": 1}
    elif place.removed:
        file, region = place.file, {"startLine": place.line_now or place.line}
    else:
        file, region = place.file, {"startLine": place.line, "endLine": place.end_line}
        region |= {"snippet": {"text": place.quoted}} if place.code else {}
    return {"artifactLocation": _artifact(file), "region": region}


def _artifact(file: str) -> Json:
    return {"uri": quote(file, errors="surrogateescape"), "uriBaseId": _ROOT}


def _message(text: str) -> Json:
    """SARIF reads `[a](b)` as a link and `{0}` as a placeholder."""
    plain = re.sub(r"[\\\[\]]", r"\\\g<0>", inert(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", plain)}
