"""Small pieces of wording that several results share."""

from collections.abc import Iterable


def seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.1f}s"


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def warning_notes(warnings: Iterable[str]) -> list[str]:
    return [f"[Warning: {warning}]" for warning in warnings]
