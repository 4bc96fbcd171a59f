"""Usage totals."""

from askllm.core.totals import Tally, Totals
from askllm.frontends.results.fields import NUMBER, Json, as_json, object_schema
from askllm.frontends.results.phrases import seconds


def totals_fields(totals: Totals) -> Json:
    overall = as_json(totals.overall)
    fallbacks = overall.pop("fellBack")
    return {f"total{name[0].upper()}{name[1:]}": count for name, count in overall.items()} | {
        "fallbackCount": fallbacks,
        "byProvider": as_json(totals.by_provider),
        "byModel": as_json(totals.by_model),
    }


_TALLIES = {
    "type": "object",
    "additionalProperties": object_schema(dict.fromkeys(as_json(Tally()), NUMBER)),
}
SCHEMA = object_schema(
    dict.fromkeys(totals_fields(Totals()), NUMBER) | {"byProvider": _TALLIES, "byModel": _TALLIES}
)


def totals_text(totals: Totals, title: str = "Session Usage Summary") -> str:
    if not totals.overall.calls:
        return "No call has been answered in this session yet."
    lines = [f"## {title}", ""]
    lines += (f"- {label.capitalize()}: {value}" for label, value in _figures(totals.overall))
    for heading, tallies in (("provider", totals.by_provider), ("model", totals.by_model)):
        lines += ["", f"### By {heading}", ""]
        for name, tally in tallies.items():
            lines.append(f"- {name}: " + ", ".join(" ".join(pair) for pair in _figures(tally)))
    return "\n".join(lines)


def _figures(tally: Tally) -> list[tuple[str, str]]:
    always = {
        "calls": tally.calls,
        "input tokens": tally.input_tokens,
        "output tokens": tally.output_tokens,
    }
    if_any = {
        "thinking tokens": tally.thinking_tokens,
        "cached tokens": tally.cached_tokens,
        "fallbacks": tally.fell_back,
    }
    counts = always | {label: count for label, count in if_any.items() if count}
    return [
        *((label, f"{n:,}") for label, n in counts.items()),
        ("time", seconds(tally.duration_ms)),
    ]
