"""Usage totals."""

from askllm.core.json_fields import Json, as_json, object_schema, schema_of
from askllm.core.text import seconds
from askllm.core.totals import Tally, Totals


def totals_fields(totals: Totals) -> Json:
    overall = as_json(totals.overall)
    fallbacks = overall.pop("fellBack")
    return {f"total{name[0].upper()}{name[1:]}": count for name, count in overall.items()} | {
        "fallbackCount": fallbacks,
        "byProvider": as_json(totals.by_provider),
        "byModel": as_json(totals.by_model),
    }


_TALLIES = {"type": "object", "additionalProperties": schema_of(Tally)}
SCHEMA = object_schema(
    dict.fromkeys(totals_fields(Totals()), int) | {"byProvider": _TALLIES, "byModel": _TALLIES}
)


def totals_text(totals: Totals, title: str = "Session Usage Summary") -> str:
    if not totals.by_provider:
        return "No call has been answered in this session yet."
    lines = [f"## {title}", ""]
    lines += (f"- {label.capitalize()}: {value}" for label, value in _figures(totals.overall))
    for heading, tallies in (("provider", totals.by_provider), ("model", totals.by_model)):
        lines += ["", f"### By {heading}", ""]
        for name, tally in tallies.items():
            lines.append(f"- {name}: " + ", ".join(" ".join(pair) for pair in _figures(tally)))
    return "\n".join(lines)


def tokens_text(reported: int, unknown: int) -> str:
    """`unknown` is the number of calls whose tokens are missing from the sum."""
    if not unknown:
        return f"{reported:,}"
    return f"{reported:,} + unknown" if reported else "unknown"


def _figures(tally: Tally) -> list[tuple[str, str]]:
    def if_any(label: str, count: int) -> list[tuple[str, str]]:
        return [(label, f"{count:,}")] if count else []

    return [
        ("calls", f"{tally.calls:,}"),
        *if_any("failures", tally.failures),
        ("input tokens", tokens_text(tally.input_tokens, tally.input_unknown)),
        ("output tokens", tokens_text(tally.output_tokens, tally.output_unknown)),
        *if_any("thinking tokens", tally.thinking_tokens),
        *if_any("cached tokens", tally.cached_tokens),
        *if_any("fallbacks", tally.fell_back),
        ("time", seconds(tally.duration_ms)),
    ]
