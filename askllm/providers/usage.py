"""Reading token counts. A count that is absent or odd is unknown, and never costs the answer."""

from typing import Any

from attrs import astuple

from askllm.providers import events

_WORK = ("inputTokens", "outputTokens", "input_tokens", "output_tokens")


def tokens(usage: Any, *fields: str) -> events.Tokens:
    """`fields` name the counts in the order of `Tokens`. A dot leads into a nested object."""
    counts = [_count(usage, field) for field in fields]
    # No turn takes no tokens. A server that does not count writes zeros.
    return events.Tokens(*counts) if any(counts) else events.Tokens()


def since(earlier: events.Tokens, total: events.Tokens) -> events.Tokens:
    """One turn's counts, from a provider that adds them up over a session."""
    pairs = zip(astuple(total), astuple(earlier), strict=True)
    return events.Tokens(*(now - then if now and then else now for now, then in pairs))


def busiest_model(by_model: Any) -> list[events.Event]:
    """A CLI also uses small models for chores. The one with the most tokens gave the answer."""
    if not (isinstance(by_model, dict) and by_model):
        return []
    work = {name: sum(_count(used, key) or 0 for key in _WORK) for name, used in by_model.items()}
    return [events.ModelReported(max(work, key=work.__getitem__))]


def _count(value: Any, field: str) -> int | None:
    for key in field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int else None
