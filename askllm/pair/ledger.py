"""What pairing remembers: each file's last review, the acks, the cache, and the tokens spent."""

import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
from attrs import Factory, evolve, field, frozen

from askllm.core.answer import Usage
from askllm.pair.project import Project
from askllm.pair.records import content_hash, h16, listed, read_json, timestamp, write_json
from askllm.pair.settings import SEVERITIES, as_grave_as
from askllm.system.decoding import convert_to

if TYPE_CHECKING:
    from askllm.pair.dismissals import Dismissals

T = TypeVar("T")

_CACHE_SECONDS = 600
_CACHE_ENTRIES = 50


@frozen(kw_only=True)
class StoredFinding:
    """A `ReviewFinding` as the state keeps it, and as the host is told it."""

    severity: str  # one of SEVERITIES
    text: str  # title, place and recommendation, a line each
    hash: str
    # One for each quoted line, so that an ack holds when the next review quotes more.
    anchors: tuple[str, ...] = ()
    whole: str = field(default="", eq=False)  # as JSON, for dismissals; earlier releases kept none
    is_unfounded: bool = False  # what it quotes is not in the code, so it blocks nothing


@frozen(kw_only=True)
class Reply:
    """What a review found, and who answered."""

    findings: tuple[StoredFinding, ...]
    model: str
    fell_back: bool
    duration_ms: int
    is_whole: bool  # no part of the answer was unreadable
    note: str = ""  # how the reviewer browsed, if that is news
    context: str = ""  # a digest of what it was shown of other files


@frozen(kw_only=True)
class Entry:
    """A file's last review. One that failed has no findings, and is not tried again unasked."""

    path: str  # relative to the root
    content_hash: str
    sessions: tuple[str, ...]  # that had this content reviewed
    findings: tuple[StoredFinding, ...] = ()
    streaks: dict[str, int] = Factory(dict)  # live reviews in a row that had each finding


@frozen
class Ack:
    """It covers a line. One is made only where no dismissal can be, which covers a defect."""

    hash: str
    severity: str  # the gravest that it covers
    reason: str
    ts: str


@frozen
class Spent:
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    unknown: int = 0  # calls whose tokens are missing from these sums


def _load(path: Path, shape: type[T]) -> T | None:
    return convert_to(shape, read_json(path))


def _save(path: Path, value: object) -> None:
    write_json(path, msgspec.to_builtins(value))


class Ledger:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._reviews = project.state / "reviews"
        self._acks = project.state / "acks"
        self._cache = project.state / "cache"
        self._spent = project.state / "spent.json"

    def entry(self, path: str) -> Entry | None:
        return _load(self._reviews / f"{h16(path)}.json", Entry)

    def is_current(self, entry: Entry) -> bool:
        return content_hash(self._project.root / entry.path) == entry.content_hash

    def record(
        self,
        path: str,
        digest: str,
        session: str,
        findings: tuple[StoredFinding, ...] | None,
        live: bool,
    ) -> Entry:
        """`findings` is None for a review that failed."""
        entry = Entry(path=path, content_hash=digest, sessions=(session,))
        if before := self.entry(path):
            entry = evolve(entry, streaks=before.streaks)
            if before.content_hash == digest:
                entry = evolve(before, sessions=tuple({*before.sessions, session}))
        if findings is not None:
            entry = evolve(entry, findings=findings)
        if live:
            streaks = {
                one.hash: max(entry.streaks.get(key, 0) for key in one.anchors) + 1
                for one in entry.findings
            }
            entry = evolve(entry, streaks=streaks)
        _save(self._reviews / f"{h16(path)}.json", entry)
        return entry

    def open_findings(self) -> list[tuple[Entry, StoredFinding]]:
        """Those on files as they are now, and not acknowledged."""
        entries = filter(None, (_load(path, Entry) for path in listed(self._reviews)))
        return [
            (entry, finding)
            for entry in entries
            if entry.findings and self.is_current(entry)
            for finding in entry.findings
            if not self.is_acknowledged(finding)
        ]

    def acknowledge(self, finding_hash: str, reason: str) -> list[StoredFinding]:
        """Gives the open findings that this settles."""
        settled = [one for _, one in self.open_findings() if finding_hash in one.anchors]
        if self._dismissals.add((one.whole for one in settled), reason):
            return settled
        grades = {one.severity for one in settled} | {self._grade_accepted(finding_hash)}
        severity = next((name for name in SEVERITIES if name in grades), SEVERITIES[0])
        self._project.prepare()
        _save(self._acks / f"{finding_hash}.json", Ack(finding_hash, severity, reason, timestamp()))
        return settled

    def is_acknowledged(self, finding: StoredFinding) -> bool:
        """Accepting a quibble about a line does not accept a graver finding that quotes it."""
        grades = set(map(self._grade_accepted, finding.anchors))
        if any(name in grades for name in as_grave_as(finding.severity)):
            return True
        return bool(finding.whole) and self._dismissals.cover(finding.whole)

    @cached_property
    def _dismissals(self) -> "Dismissals":
        from askllm.pair.dismissals import Dismissals  # only now, as most files have no finding

        return Dismissals(self._project)

    def _grade_accepted(self, anchor: str) -> str:
        ack = _load(self._acks / f"{anchor}.json", Ack)
        return ack.severity if ack else ""

    def cached(self, key: str) -> Reply | None:
        """So that a file that returns to an earlier state costs nothing."""
        path = self._cache / f"{key}.json"
        reply = _load(path, Reply)
        return reply if reply and time.time() - path.stat().st_mtime < _CACHE_SECONDS else None

    def cache(self, key: str, reply: Reply) -> None:
        _save(self._cache / f"{key}.json", reply)
        for old in listed(self._cache)[:-_CACHE_ENTRIES]:
            old.unlink(missing_ok=True)

    def spent(self) -> Spent:
        return _load(self._spent, Spent) or Spent()

    def spend(self, usage: Usage) -> None:
        before = self.spent()
        after = Spent(
            before.calls + 1,
            before.input_tokens + (usage.input_tokens or 0),
            before.cached_tokens + (usage.cached_tokens or 0),
            before.output_tokens + (usage.output_tokens or 0),
            before.unknown + (None in (usage.input_tokens, usage.output_tokens)),
        )
        _save(self._spent, after)
