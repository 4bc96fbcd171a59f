"""Who takes part in a brainstorm."""

from collections.abc import Sequence

from askllm.core.errors import InvalidInputError
from askllm.core.panel import Seat
from askllm.features.brainstorm.result import is_routed

ROUTE = "provider@harness:model"


def parse_participants(entries: Sequence[str]) -> list[Seat]:
    """All bare or all routed. Whether a provider or a route exists is for the router to say."""
    seats = [_parse(entry.strip()) for entry in entries if entry.strip()]
    if not seats:
        raise InvalidInputError("The list of participants is empty: name some, or leave it out.")
    routed = [seat for seat in seats if is_routed(seat)]
    if not routed:
        return seats
    if bare := [str(seat) for seat in seats if not is_routed(seat)]:
        raise InvalidInputError(
            "Mixed brainstorm participant lists are not supported.",
            f"Write {', '.join(bare)} as {ROUTE} too, or leave out every route.",
        )
    names = [str(seat).lower() for seat in routed]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InvalidInputError(f"{twice} is named twice, but has only one voice: name it once.")
    if len(routed) < 2:
        raise InvalidInputError(f"A routed panel needs two participants or more: add a {ROUTE}.")
    return routed


def _parse(entry: str) -> Seat:
    _, colon, model = entry.partition(":")
    if colon and model.strip().lower() in ("", "auto"):
        raise InvalidInputError(
            f"{entry[:80]!r} names no exact model.", "`askllm models` lists the ids."
        )
    return Seat.parse(entry)
