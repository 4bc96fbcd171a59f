"""The log as typed records, and the figures drawn from it."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from attrs import frozen

from askllm.pair import journal
from askllm.pair.project import Project
from askllm.system.decoding import convert_to

FAILED = ("error", "timeout", "spawn_failed", "parse_failed")
LIVE = ("none", "concerns")

_TOP_FILES = 5


class Record(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    timestamp: datetime
    verdict: str = ""
    level: str = ""
    file: str = ""
    reason: str = ""
    model: str = ""
    fell_back: bool = False
    counts: dict[str, int] | None = None
    duration_ms: float | None = None

    @property
    def seconds(self) -> float:
        moment = self.timestamp
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

    @property
    def is_review(self) -> bool:
        return self.verdict in (*LIVE, "cached", *FAILED)

    @property
    def tally(self) -> str:
        counts, names = self.counts, ("high", "med", "low")
        return "/".join(f"{counts.get(n, 0)}{n[0].upper()}" for n in names) if counts else ""

    @property
    def duration(self) -> str:
        return "" if self.duration_ms is None else f"{self.duration_ms / 1000:.1f}s"


@frozen(kw_only=True)
class Summary:
    total: int
    verdicts: list[tuple[str, int]]
    top_files: list[tuple[str, int]]
    mean_live_ms: float | None
    cache_hit_rate: float | None
    fallbacks: int


def records_of(project: Project) -> list[Record]:
    typed = (convert_to(Record, fields) for fields in journal.read(project))
    return [record for record in typed if record]


def summarise(records: Sequence[Record]) -> Summary:
    live = [record for record in records if record.verdict in LIVE]
    hits = sum(record.verdict == "cached" for record in records)
    durations = [record.duration_ms for record in live if record.duration_ms is not None]
    return Summary(
        total=len(records),
        verdicts=Counter(one.verdict or one.level or "other" for one in records).most_common(),
        top_files=Counter(one.file for one in records if one.file).most_common(_TOP_FILES),
        mean_live_ms=sum(durations) / len(durations) if durations else None,
        cache_hit_rate=hits / (hits + len(live)) if hits or live else None,
        fallbacks=sum(record.fell_back for record in live),
    )
