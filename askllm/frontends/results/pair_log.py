"""The pairing log as plain lines."""

from collections.abc import Iterator

from askllm.core.text import shortened
from askllm.pair.history import Record, Summary
from askllm.pair.records import timestamp

_REASON_CHARS = 200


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
