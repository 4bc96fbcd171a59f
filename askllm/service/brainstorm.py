"""Holding a brainstorm: `Client.ask_many`, with stricter seating and a tally."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from askllm.core.panel import Outcome
from askllm.core.progress import Listener
from askllm.core.question import Effort
from askllm.service.client import Client
from askllm.service.jobs.kinds import BRAINSTORM
from askllm.service.jobs.work import Work
from askllm.workflows.brainstorm.participants import is_routed, parse_participants
from askllm.workflows.brainstorm.tally import Brainstorm, tally
from askllm.workflows.panel import choose_seats

_DEFAULT_SEATS = 2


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
