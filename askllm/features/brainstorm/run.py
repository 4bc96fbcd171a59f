"""Holding a brainstorm: a comparison with stricter seating, and a tally."""

from attrs import evolve

from askllm.actors.directory import PANEL
from askllm.core.panel import parse_seats
from askllm.core.requests import BrainstormRequest
from askllm.features.attaching import workspace_of
from askllm.features.brainstorm.result import Brainstorm, is_routed, parse_participants, tally
from askllm.features.compare import run as compare
from askllm.features.compare.run import Plan
from askllm.features.seating import choose_seats
from askllm.features.steps import Steps

_DEFAULT_SEATS = 2


async def run(request: BrainstormRequest, steps: Steps[Plan]) -> Brainstorm:
    """Routed participants think hard unless `effort` says otherwise, and never fall back."""
    named = None if request.participants is None else parse_participants(request.participants)
    workspace = await workspace_of(request, steps)
    seating = await choose_seats(steps.directory, named, workspace, _DEFAULT_SEATS)
    compare.require_prompt(request)
    # Not of the seats: one that a key serves has its harness written out by now.
    written = named or parse_seats(steps.settings.text(PANEL))
    in_full = [await steps.directory.routed(seat) for seat in written if is_routed(seat)]
    routed = tuple(seat for seat in in_full if seat in seating.seats)
    request = evolve(request, effort=request.effort or ("high" if routed else None))
    prepared = await compare.prepare_panel(request, steps, workspace, seating.seats, bool(routed))
    plan = Plan(prepared, seating.skipped, routed=routed)
    await steps.begin(plan, "brainstorm", prepared.prompt, prepared.attachment, prepared.questions)
    await steps.ask_all(prepared.questions)
    return await result(steps)


async def result(steps: Steps[Plan]) -> Brainstorm:
    return tally(await compare.result(steps), steps.plan.routed)
