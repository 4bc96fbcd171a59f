"""Usage totals."""

from collections.abc import Mapping

from attrs import frozen

from askllm.core.json_fields import Json, as_json, object_schema, schema_of
from askllm.core.money import Cost, cost_fields, cost_text
from askllm.core.text import seconds
from askllm.core.totals import Tally, Totals


@frozen
class Costs:
    """A row that is absent cost nothing."""

    by_row: Mapping[tuple[str, str], Cost]  # by provider and model

    def where(self, provider: str | None = None, model: str | None = None) -> Cost:
        rows = self.by_row.items()
        chosen = (
            cost for key, cost in rows if provider in (None, key[0]) and model in (None, key[1])
        )
        return sum(chosen, Cost())


def totals_fields(totals: Totals, costs: Costs | None = None) -> Json:
    overall = as_json(totals.overall)
    fallbacks = overall.pop("fellBack")
    fields: Json = {
        f"total{name[0].upper()}{name[1:]}": count for name, count in overall.items()
    } | {
        "fallbackCount": fallbacks,
        "byProvider": as_json(totals.by_provider),
        "byModel": as_json(totals.by_model),
    }
    if totals.metered_calls:
        fields["meteredCalls"] = totals.metered_calls
    if costs:
        fields["cost"] = cost_fields(costs.where())
        for name, tally in fields["byProvider"].items():
            tally["cost"] = cost_fields(costs.where(provider=name))
        for name, tally in fields["byModel"].items():
            tally["cost"] = cost_fields(costs.where(model=name))
    return fields


_TALLIES = {"type": "object", "additionalProperties": schema_of(Tally)}
SCHEMA = object_schema(
    dict.fromkeys(totals_fields(Totals()), int) | {"byProvider": _TALLIES, "byModel": _TALLIES},
    {"meteredCalls": int},
)


def totals_text(
    totals: Totals, title: str = "Session Usage Summary", costs: Costs | None = None
) -> str:
    if not totals.by_provider:
        return "No call has been answered in this session yet."
    lines = [f"## {title}", ""]
    lines += (f"- {label.capitalize()}: {value}" for label, value in _figures(totals.overall))
    lines += [f"- Cost: {cost_text(costs.where())}"] if costs else []
    if totals.metered_calls:
        lines.append(f"- Metered calls: {totals.metered_calls:,}. `askllm usage` shows the cost.")
    for heading, tallies in (("provider", totals.by_provider), ("model", totals.by_model)):
        lines += ["", f"### By {heading}", ""]
        for name, tally in tallies.items():
            figures = _figures(tally)
            figures += [("cost", str(costs.where(**{heading: name})))] if costs else []
            lines.append(f"- {name}: " + ", ".join(map(" ".join, figures)))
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
