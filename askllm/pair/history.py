"""The log as typed records and as plain lines, and the figures drawn from it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import fmean

import msgspec

from askllm.core.text import shortened
from askllm.pair.project import Project
from askllm.pair.records import timestamp
from askllm.system.decoding import decode_as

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


_RECORD = msgspec.json.Decoder(Record)


def records_of(project: Project) -> list[Record]:
    """Oldest first. Damaged lines are passed over."""
    try:
        lines = project.log.read_bytes().splitlines()
    except OSError:
        return []
    return [record for line in lines if (record := decode_as(_RECORD, line))]


def line_of(record: Record) -> str:
    kind = f"{record.verdict or record.level:<12}"
    reason = shortened(" ".join(record.reason.split()), _REASON_CHARS)
    when = timestamp(record.seconds + 0.0005)  # a float may fall just short of its millisecond
    columns = (when, kind, record.file.replace("\n", " "), record.tally, record.duration, reason)
    return "  ".join(filter(None, columns)).rstrip()


def summary_lines(records: Sequence[Record]) -> Iterator[str]:
    yield f"Records: {len(records)}"
    verdicts = Counter(one.verdict or one.level or "other" for one in records).most_common()
    files = Counter(one.file for one in records if one.file).most_common(_TOP_FILES)
    for title, counts in (("By verdict", verdicts), ("Top files", files)):
        yield f"{title}:"
        yield from (f"{count:>6}  {name}" for name, count in counts)
    live = [record for record in records if record.verdict in LIVE]
    seconds = [one.duration_ms / 1000 for one in live if one.duration_ms is not None]
    yield f"Mean live review: {f'{fmean(seconds):.1f}s' if seconds else 'none'}"
    hits = sum(record.verdict == "cached" for record in records)
    yield f"Cache hit rate: {f'{hits / (hits + len(live)):.0%}' if hits or live else 'none'}"
    yield f"Fallbacks: {sum(record.fell_back for record in live)}"
