"""What a review needs of the earlier ones, as values that can be stored or posted."""

import hashlib
import json
from collections.abc import Mapping
from typing import Literal, Self

from attrs import Factory, evolve, frozen

from askllm.context.secrets import redact
from askllm.core.gate import SEVERITIES, Severity
from askllm.core.text import shortened, well_formed
from askllm.features.review.matching import Sighting, Vocabulary, likeness
from askllm.features.review.result import Place, ReviewFinding
from askllm.store import codec

VERSION = 1
MOST_OPEN, MOST_FIXED = 1000, 200  # findings of one branch
MOST_SEATS, MOST_FILES = 8, 5000  # of which it is known what they have reviewed
REASON_CHARS = 1000

_TEXT_CHARS = 2000
_TELLING = 8  # characters; a shorter line, such as `else:`, says little about where it is

Side = Literal["commit", "uncommitted", "patch"]


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:8]


def squeezed(text: str) -> str:
    return "".join(text.split())


def place_of(finding: ReviewFinding) -> Place:
    """Where the quotation was not found, the place that the reviewer named."""
    line = finding.lead.line or 1
    return finding.place or Place(finding.lead.file or "", line, line)


def in_file(finding: ReviewFinding, path: str) -> ReviewFinding:
    if finding.place:
        return evolve(finding, place=evolve(finding.place, file=path))
    return evolve(finding, wordings=tuple(evolve(w, file=path or None) for w in finding.wordings))


def sightings(finding: ReviewFinding, words: Vocabulary) -> list[Sighting]:
    place = place_of(finding)
    return [words.sighting(place, w.title, w.recommendation, w.evidence) for w in finding.wordings]


def fingerprint_of(finding: ReviewFinding, attempt: int = 0) -> str:
    """For one that is first seen. `attempt` tells twins apart."""
    return digest(place_of(finding).file, _lines(finding), finding.title, finding.secret, attempt)


def _lines(finding: ReviewFinding) -> tuple[str, ...]:
    quoted = finding.place.quoted if finding.place else _clean(finding.lead.evidence)
    lines = [*filter(None, map(squeezed, quoted.split("\n")))]
    return tuple(map(digest, [line for line in lines if len(line) >= _TELLING] or lines))


def _secret(finding: ReviewFinding) -> str:
    return finding.secret and digest(finding.secret)


def _clean(text: str) -> str:
    return shortened(redact(well_formed(text)).text, _TEXT_CHARS)


def filtered(finding: ReviewFinding) -> ReviewFinding:
    """As it is kept: a model's words may hold a secret. The lines of its place have none."""
    wordings = tuple(
        evolve(
            one,
            title=_clean(one.title),
            evidence=_clean(one.evidence),
            recommendation=_clean(one.recommendation),
            file=one.file and _clean(one.file),
            fix=None,
        )
        for one in finding.wordings
    )
    check, fix = finding.check, finding.fix
    return evolve(
        finding,
        wordings=wordings,
        check=check and evolve(check, evidence=_clean(check.evidence), reason=_clean(check.reason)),
        fix=fix if fix and _clean(fix) == fix else None,
        not_reported_by=(),
        state="open",
        dismissed_for=None,
    )


@frozen(kw_only=True)
class Dismissal:
    """One defect that a person has accepted. It holds none of the code."""

    fingerprint: str
    file: str  # from the top of the repository
    severity: Severity  # the gravest that it covers
    title: str
    reason: str
    advice: str = ""
    lines: tuple[str, ...] = ()  # a digest of each that was quoted
    secret: str = ""  # tells the secret in those lines from another

    @classmethod
    def of(cls, finding: ReviewFinding, reason: str) -> Self:
        return cls(
            fingerprint=finding.fingerprint or fingerprint_of(finding),
            file=_clean(place_of(finding).file),
            severity=finding.severity,
            title=_clean(finding.title),
            reason=shortened(" ".join(_clean(reason).split()), REASON_CHARS),
            advice="" if finding.is_own else _clean(finding.lead.recommendation),
            lines=_lines(finding),
            secret=_secret(finding),
        )

    def covers(self, finding: ReviewFinding) -> bool:
        """A finding keeps its fingerprint when its file is renamed."""
        place = place_of(finding)
        if place.file != self.file and finding.fingerprint != self.fingerprint:
            return False
        if SEVERITIES.index(finding.severity) < SEVERITIES.index(self.severity):
            return False
        # Reviewers differ in how many of the neighbouring lines they quote.
        fewer, more = sorted(({*self.lines}, {*_lines(finding)}), key=len)
        if _secret(finding) != self.secret or not (fewer <= more if fewer else not more):
            return False
        if finding.is_own:
            return finding.title == self.title
        words = Vocabulary()
        ours = words.sighting(place, self.title, self.advice, finding.lead.evidence)
        return any(likeness(ours, one, lines_moved=True) >= 1 for one in sightings(finding, words))


@frozen
class FileState:
    """Digests of a changed file, when a finding was last reported."""

    sent: str  # of what the reviewers got
    text: str  # without its white space; "" if there was no such file
    before: str | None = None  # the same of the diff's base, if there was one


@frozen(kw_only=True)
class Remembered:
    finding: ReviewFinding
    # Its own file, or else those whose review brought it up.
    files: Mapping[str, FileState] = Factory(dict)
    code: str = ""  # its lines without white space; for removed lines, the one that stands there
    copies: int = 1  # of its quoted lines in the file
    side: Side = "commit"
    base: str = ""  # the commit that was compared with
    base_name: str = ""  # its branch, if that is another
    is_fixed: bool = False  # and kept all the same, since the code may come back


@frozen(kw_only=True)
class Memory:
    """Of one branch. Paths are from the top of the repository."""

    version: int = VERSION
    findings: tuple[Remembered, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()  # that hold here alone, as a pull request's do
    # By seat and path, the digest of what it has reviewed.
    reviewed: Mapping[str, Mapping[str, str]] = Factory(dict)
    head: str = ""
    birth: str = ""  # of the branch, by which a name that is used again is told

    def to_json(self) -> bytes:
        return codec.encode(self)

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        """Raises ValueError for what is damaged, or of another version."""
        memory = codec.decode(data, cls)
        if not isinstance(memory, cls) or json.loads(data).get("version") != VERSION:
            raise ValueError(f"it is no memory of version {VERSION}")
        if not all(one.finding.wordings for one in memory.findings):
            raise ValueError("a finding has no words")
        return memory

    def bounded(self) -> Self:
        """Past the limits, the mildest findings go, and of the rest the oldest."""
        standing = (one for one in self.findings if not one.is_fixed)
        gravest = sorted(standing, key=lambda one: SEVERITIES.index(one.finding.severity))
        fixed = [one for one in self.findings if one.is_fixed]
        seats = [*self.reviewed.items()][-MOST_SEATS:]
        return evolve(
            self,
            findings=(*gravest[:MOST_OPEN], *fixed[-MOST_FIXED:]),
            reviewed={seat: dict([*files.items()][-MOST_FILES:]) for seat, files in seats},
        )
