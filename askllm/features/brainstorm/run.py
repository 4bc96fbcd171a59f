"""Holding a brainstorm: a comparison with stricter seating, and a tally."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from askllm.core.errors import InvalidInputError
from askllm.core.panel import Outcome, Seat
from askllm.core.progress import Listener
from askllm.core.question import Effort
from askllm.features.brainstorm.result import Brainstorm, is_routed, tally
from askllm.features.seating import choose_seats
from askllm.service.client import Client
from askllm.service.kinds import BRAINSTORM
from askllm.service.work import Work

_DEFAULT_SEATS = 2
ROUTE = "provider@harness:model"


async def brainstorm(
    client: Client,
    topic: str,
    *,
    participants: Sequence[str] | None = None,
    piped: str = "",
    files: Sequence[str] | None = None,
    diff: str | None = None,
    patch: str | None = None,
    workspace: Path | None = None,
    roots: Sequence[Path] = (),
    effort: Effort | None = None,
    on_progress: Listener | None = None,
) -> Brainstorm:
    """Routed participants think hard unless `effort` says otherwise, and never fall back."""
    named = None if participants is None else parse_participants(participants)
    seating = await choose_seats(client.router.directory, named, _DEFAULT_SEATS, workspace)
    routed = any(map(is_routed, seating.seats))
    comparing = await client.plan_ask_many(
        topic,
        providers=seating.seats or None,  # with nobody ready, this gives each one's reason
        piped=piped,
        files=files,
        diff=diff,
        patch=patch,
        workspace=workspace,
        roots=roots,
        effort=effort or ("high" if routed else None),
        no_fallback=routed,
    )

    async def conclude(outcomes: Sequence[Outcome]) -> Brainstorm:
        panel = await comparing.conclude(outcomes)
        return tally(evolve(panel, skipped=seating.skipped))

    work = Work(
        kind=BRAINSTORM,
        prompt=comparing.prompt,
        workspace=comparing.workspace,
        questions=comparing.questions,
        code=comparing.code,
        conclude=conclude,
        on_progress=on_progress,
    )
    return await client.jobs.run(work)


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
