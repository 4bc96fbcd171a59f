"""The log as typed records and as plain lines, and the figures drawn from it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import msgspec
from attrs import frozen

from askllm.core.text import shortened
from askllm.pair import journal
from askllm.pair.project import Project
from askllm.pair.records import timestamp
from askllm.system.decoding import convert_to

FAILED = ("error", "timeout", "spawn_failed", "parse_failed")
LIVE = ("none", "concerns")

_TOP_FILES = 5
_REASON_CHARS = 200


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


def line_of(record: Record) -> str:
    kind = f"{record.verdict or record.level:<12}"
    reason = shortened(" ".join(record.reason.split()), _REASON_CHARS)
    when = timestamp(record.seconds + 0.0005)  # a float may fall just short of its millisecond
    columns = (when, kind, record.file.replace("\n", " "), record.tally, record.duration, reason)
    return "  ".join(filter(None, columns)).rstrip()


def summary_lines(summary: Summary) -> Iterator[str]:
    yield f"Records: {summary.total}"
    for title, counts in (("By verdict", summary.verdicts), ("Top files", summary.top_files)):
        yield f"{title}:"
        yield from (f"{count:>6}  {name}" for name, count in counts)
    mean, rate = summary.mean_live_ms, summary.cache_hit_rate
    yield f"Mean live review: {'none' if mean is None else f'{mean / 1000:.1f}s'}"
    yield f"Cache hit rate: {'none' if rate is None else f'{rate:.0%}'}"
    yield f"Fallbacks: {summary.fallbacks}"
