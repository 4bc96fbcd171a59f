"""Reading a reviewer's answer, on whatever scales and under whatever names."""

import math
import re
from typing import Any

import msgspec

from askllm.core.answer import Answer
from askllm.core.gate import Severity
from askllm.features.model_json import (
    Fields,
    Form,
    Payload,
    Text,
    plain_key,
    read_payload,
)
from askllm.features.review.fixes import is_prose


class Claim(msgspec.Struct, frozen=True):
    """A finding, less the rules whose breach is not worth losing it."""

    severity: Severity
    confidence: int
    title: Text
    evidence: str
    recommendation: str
    file: str | None = None
    line: int | None = None
    fix: str | None = None


class Opinion(msgspec.Struct, frozen=True):
    findings: tuple[Claim, ...]
    summary: str = ""


def read_opinion(text: str) -> Payload[Opinion]:
    """Raises `BadOutputError` for an answer that is not a review."""
    return read_payload(text, Form(Opinion, "findings", _repair_with_fixes, finding_identity))


def count_findings(answer: Answer) -> int:
    return read_opinion(answer.text).count


# The scales of linters, issue trackers and review tools.
_SCALES: dict[Severity, str] = {
    "critical": "critical crit blocker fatal urgent highest p0 s0 sev0",
    "high": "high major error severe serious important blocking p1",
    "medium": "medium med moderate normal warning warn p2",
    "low": "low lowest minor info information informational note notice nit nitpick trivial "
    "suggestion hint style cosmetic negligible p3 p4",
}
_SURENESS = {"certain": 100, "very high": 95, "high": 90, "medium": 60, "moderate": 60, "low": 30}
_OTHER_NAMES = {
    "severity": ("priority", "level"),
    "title": ("issue", "problem", "summary", "message", "description"),
    "evidence": ("code", "snippet", "quote"),
    "recommendation": ("fix", "suggestion", "suggestedfix", "description", "explanation"),
    "file": ("path", "filepath", "filename"),
    "line": ("linenumber", "startline", "linestart", "lines"),
}
_NO_FIX = re.compile(r"\W*+(?:null|none|n/a|no fix)\W*+|\s*+", re.IGNORECASE)
_NUMBER = r"\d{1,9}(?:\.\d*)?|\.\d+"
_SHARE = re.compile(rf"({_NUMBER})\s*(?:(%)|/\s*([1-9]\d{{0,2}}))?")
_LINE = re.compile(r"\W*(?:L|lines? ?)?(\d{1,15})(?!\d)", re.IGNORECASE)


def finding_identity(finding: Any) -> object:
    return finding.title, finding.file, finding.evidence


def repair_findings(entries: list[Any], warnings: list[str]) -> list[Any]:
    """Findings as a model writes them when no schema holds it, in the form that was asked for."""
    findings = [_renamed(entry) for entry in entries]
    given = [finding.get("confidence") for finding in findings]
    in_percent = any(isinstance(each, int) and each > 1 for each in given)
    return [
        {
            "id": str(finding.get("id") or number),
            "severity": _severity(finding.get("severity"), warnings),
            "confidence": _confidence(finding.get("confidence"), in_percent, warnings),
            "title": _text(finding.get("title")),
            "evidence": _text(finding.get("evidence")),
            "recommendation": _text(finding.get("recommendation")),
            "file": _text(finding.get("file")) or None,
            "line": _line(finding.get("line")),
        }
        if finding
        else None
        for number, finding in enumerate(findings, 1)
    ]


def _repair_with_fixes(entries: list[Any], warnings: list[str]) -> list[Any]:
    """`fix` is asked for as code, but models give advice there too."""
    given = [_keys(entry) for entry in entries]
    fixes = [fields.pop("fix", None) for fields in given]
    findings = repair_findings(given, warnings)
    for finding, fix in zip(findings, fixes, strict=True):
        if not (finding and fix) or fix is True or _NO_FIX.fullmatch(text := _text(fix)):
            continue
        advice = finding["recommendation"]
        is_text = all(isinstance(one, str) for one in (fix if isinstance(fix, list) else [fix]))
        if is_text and not is_prose(text, finding["evidence"]):
            finding["fix"] = text
            if advice.strip() not in ("", finding["title"].strip()):
                continue
        if text.strip() not in advice:
            finding["recommendation"] = f"{advice}\n{text}".strip()
    return findings


def _keys(entry: Any) -> Fields:
    given = entry.items() if isinstance(entry, dict) else ()
    return {plain_key(name): value for name, value in given}


def _renamed(entry: Any) -> Fields:
    if not isinstance(entry, dict):
        return {}
    fields = _keys(entry)
    for name, others in _OTHER_NAMES.items():
        fields[name] = next(filter(None, map(fields.get, (name, *others))), None)
    return fields


def _severity(given: Any, warnings: list[str]) -> Severity:
    """Of `medium-high`, the graver."""
    words = set(re.findall(r"[a-z0-9]+", given.lower())) if isinstance(given, str) else set()
    if not words & {"no", "not", "non"}:
        for severity, scale in _SCALES.items():
            if words.intersection(scale.split()):
                return severity
    what = "no severity" if given is None else f"the unknown severity {str(given)[:40]!r}"
    warnings.append(f"A finding has {what}, and counts as medium.")
    return "medium"


def _confidence(given: Any, in_percent: bool, warnings: list[str]) -> int:
    """A bare 1 is certainty, unless the answer's other findings show that it counts to 100."""
    written = str(given).strip().lower()
    if written in _SURENESS:
        return _SURENESS[written]
    if share := _SHARE.fullmatch(written):
        number = float(share[1])
        is_fraction = number <= 1 and not (in_percent and written == "1")
        whole = 100 if share[2] else int(share[3]) if share[3] else 1 if is_fraction else 100
        if number <= whole:
            return math.floor(number * 100 / whole + 0.5)
    what = "no confidence" if given is None else f"the confidence {str(given)[:40]!r}"
    warnings.append(f"A finding has {what}. It counts as 100, so that no threshold hides it.")
    return 100


def _text(given: Any) -> str:
    if isinstance(given, dict):
        given = list(given.values())
    if isinstance(given, list):
        return "\n".join(map(_text, given))
    return "" if given is None else str(given)


def _line(given: Any) -> int | None:
    """Of a range, its first."""
    found = _LINE.match(str(given))
    return (int(found[1]) or None) if found and not str(given).startswith("-") else None
