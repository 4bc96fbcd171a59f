"""The words of a verdict, and for each finding a hash that outlasts the reviewer's words."""

from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import evolve

from askllm.context.attachment import Line
from askllm.context.secrets import Found, redact
from askllm.core.text import inert, shortened
from askllm.features.review.memory import filtered, in_file
from askllm.features.review.result import Place, ReviewFinding
from askllm.pair.ledger import Entry, StoredFinding
from askllm.pair.pause import FAILURES_ALLOWED
from askllm.pair.project import Project
from askllm.pair.records import h16
from askllm.pair.settings import SEVERITIES
from askllm.store import codec

_REPEATS = 3
_REASON_CHARS = 600
_SEVERITY = {"critical": "high", "high": "high", "medium": "med", "low": "low"}
_TELLING = 8  # characters; a shorter line, such as `else:`, says little about where it is


def counts_of(findings: Sequence[StoredFinding]) -> dict[str, int]:
    return {name: sum(one.severity == name for one in findings) for name in SEVERITIES}


def reviewed(
    project: Project,
    entry: Entry,
    shown: Sequence[StoredFinding],
    tags: Sequence[str],
    seconds: float,
) -> str:
    counts = counts_of(entry.findings)
    word, result = "OK", "no concerns"
    if entry.findings:
        word, result = "WARN", " / ".join(f"{n}{name[0].upper()}" for name, n in counts.items())
    tagged = word + "".join(f" [{tag}]" for tag in tags)
    parts = [_headline(project, tagged, entry.path, f"{result} ({seconds:.1f}s)")]
    if repeated := [one.hash for one in shown if entry.streaks.get(one.hash, 0) >= _REPEATS]:
        parts.append(
            f"REPEATED-IGNORED FINDING: {', '.join(repeated)} came up in {_REPEATS} or more "
            "reviews in a row. Fix it, or say why it stays with `askllm pair ack HASH REASON`."
        )
    for one in shown:
        mark = " [unverified: it blocks nothing]" if one.is_unfounded else ""
        parts.append(f"[{one.severity.upper()}]{mark}\n{one.text}\n(hash {one.hash})")
    return "\n\n".join(parts)


def not_reviewed(project: Project, word: str, path: str, reason: str, failures: int = 0) -> str:
    count = f" (failure {failures}/{FAILURES_ALLOWED})" if failures else ""
    reason = shortened(" ".join(reason.split()), _REASON_CHARS)
    return _headline(project, word, path, f"could not review: {reason}{count}")


def _headline(project: Project, word: str, path: str, result: str) -> str:
    return f"codex-pair {word}: {project.root / path} — {result} → see {project.log}"


def as_stored(
    findings: Iterable[ReviewFinding],
    path: str,
    rows: Sequence[Line],
    secrets: Sequence[Found] = (),
) -> tuple[StoredFinding, ...]:
    """The gravest first. `rows` are the whole file with its changes."""
    stored = [_stored(_with_secret(finding, path, secrets), path, rows) for finding in findings]
    return tuple(sorted(stored, key=lambda finding: SEVERITIES.index(finding.severity)))


def _with_secret(finding: ReviewFinding, path: str, secrets: Sequence[Found]) -> ReviewFinding:
    if not (place := finding.place):
        return in_file(finding, path)
    here = (one.digest for one in secrets if place.line <= one.line <= place.end_line)
    return evolve(finding, secret="".join(dict.fromkeys(here))) if place.file == path else finding


def _stored(finding: ReviewFinding, path: str, rows: Sequence[Line]) -> StoredFinding:
    said, place = finding.lead, finding.place
    if place and place.file != path:  # a use of something that the edit altered
        path, rows = place.file, [Line(number, " ", text) for number, text in place.code]
    anchors = _anchors(path, place, rows) if place else ()
    anchors = anchors or (h16(f"{path}:{_squeezed(said.evidence) or said.title}"),)
    where = f"{path}: the code that the reviewer quotes is not in this file"
    if place:
        where = f"{path}:{place.line}: {'removed: ' * place.removed}{_one_line(place.quoted, 200)}"
    lines = (_one_line(said.title, 200), where, _one_line(said.recommendation, 1000))
    text, severity = "\n".join(filter(None, lines)), _SEVERITY[finding.severity]
    whole = codec.encode(filtered(finding)).decode(errors="replace")
    return StoredFinding(
        severity=severity,
        text=text,
        hash=anchors[0],
        anchors=anchors,
        whole=whole,
        is_unfounded="not-found" in finding.doubts,
    )


def _anchors(path: str, place: Place, rows: Sequence[Line]) -> tuple[str, ...]:
    """A line is known by its text, and by how many lines with that text come before it.

    Acks are stored under these hashes, so their recipe must not change.
    """
    seen: Counter[str] = Counter()
    quoted = {}
    for row in rows:
        if (row.mark == "-") == place.removed:
            code = _squeezed(row.text)
            if place.line <= row.number <= place.end_line:
                quoted[h16(f"{path}:{seen[code]}:{code}")] = code
            seen[code] += 1
    telling = [anchor for anchor, code in quoted.items() if len(code) >= _TELLING]
    return tuple(telling or list(quoted)[:1])


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _one_line(text: str, limit: int) -> str:
    """So that no words of a model's can pass for a line of the verdict around them."""
    return shortened(" ".join(inert(redact(text).text).split()), limit)
