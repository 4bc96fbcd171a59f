"""What each reviewer is to be asked: the code that fits its window, and the project's guide."""

import trio
from attrs import evolve, frozen

from askllm.actors.directory import Directory
from askllm.context.attachment import Attachment, Piece
from askllm.context.exclusions import Exclusions
from askllm.context.files import read_piece
from askllm.core.errors import AskError
from askllm.core.panel import Seat, Skipped
from askllm.core.question import Question
from askllm.core.receipt import Browse
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.attaching import attach
from askllm.features.review.prompt import SCHEMA, instructions
from askllm.features.seating import choose_seats, question_for
from askllm.features.steps import Steps

_DEFAULT_SEATS = 2
_GUIDES = ("AGENTS.md", "CLAUDE.md")
_GUIDE_BYTES = 40_000


@frozen
class Assignment:
    seat: Seat
    question: Question
    attachment: Attachment  # what this seat gets, which its window may make less than the whole
    refusal: AskError | None = None  # known ahead only in a dry run
    browse: Browse | None = None  # and so is this


@frozen(kw_only=True)
class Plan:
    request: ReviewRequest
    attachment: Attachment
    assignments: tuple[Assignment, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def questions(self) -> tuple[Question, ...]:
        """What is to be asked: nothing in a dry run, or when there is nothing to review."""
        return () if self.request.dry_run else tuple(each.question for each in self.assignments)


async def assign(request: ReviewRequest, steps: Steps[Plan], code: Attachment) -> Plan:
    plan = Plan(request=request, attachment=code)
    if not code.pieces and request.providers is None:
        return plan
    directory, settings, workspace = steps.directory, steps.settings, code.root
    seating = await choose_seats(directory, request.providers, workspace, _DEFAULT_SEATS)
    if not code.pieces:
        return plan

    guide, warnings = await trio.to_thread.run_sync(_read_guide, settings, code)
    template = Question(
        provider="",
        prompt="",
        workspace=workspace,
        effort=request.effort,
        timeout=request.timeout,
        browse=request.browse,
        is_review=True,
        ephemeral=True,
        output_schema=SCHEMA,
    )
    assignments = [
        await _assign(directory, plan, seat, question_for(directory, seat, template), guide)
        for seat in seating.seats
    ]
    if guide and any(guide in each.attachment.pieces for each in assignments):
        code = _with(code, guide)
    return evolve(
        plan,
        attachment=code,
        assignments=tuple(assignments),
        skipped=seating.skipped,
        warnings=warnings,
    )


async def _assign(
    directory: Directory, plan: Plan, seat: Seat, template: Question, guide: Piece | None
) -> Assignment:
    code = plan.attachment
    of_change = any(piece.kind == "diff" for piece in code.pieces)

    async def fit(guide: Piece | None) -> tuple[Question, Attachment]:
        name = guide.path if guide else ""
        prompt = instructions(plan.request, of_change=of_change, guide=name)
        return await attach(directory, evolve(template, prompt=prompt), _with(code, guide))

    question, got = await fit(guide)
    if guide and len(got.pieces) <= len(code.pieces):  # the guide must not cost any code its place
        question, got = await fit(None)
    if plan.request.dry_run:
        try:
            return Assignment(seat, question, got, browse=directory.admit(question)[1])
        except AskError as refusal:
            return Assignment(seat, question, got, refusal)
    return Assignment(seat, question, got)


def _with(code: Attachment, guide: Piece | None) -> Attachment:
    return evolve(code, pieces=(*code.pieces, guide)) if guide else code


def _read_guide(settings: Settings, code: Attachment) -> tuple[Piece | None, tuple[str, ...]]:
    """The project's notes for assistants, through the same filter as its code."""
    exclusions = Exclusions(settings, code.root)
    for name in _GUIDES:
        guide = read_piece(exclusions, name, _GUIDE_BYTES)
        if isinstance(guide, Piece) and guide.lines:
            return (None if guide in code.pieces else guide), ()
        if not isinstance(guide, Piece) and guide.reason == "size":
            return None, (f"{name} is over {_GUIDE_BYTES // 1000} KB, so no reviewer got it.",)
    return None, ()
