"""Everything before a model is called: the code, the seats, and a question for each."""

from collections.abc import Sequence
from pathlib import Path

import trio
from attrs import evolve, frozen

from askllm.actors.router import Router
from askllm.context.attachment import Attachment, Piece
from askllm.context.collect import collect
from askllm.context.exclusions import Exclusions
from askllm.context.files import read_piece
from askllm.context.selection import Selection
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.panel import Seat, Skipped
from askllm.core.question import Effort, Question
from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.features.attaching import attach
from askllm.features.review import prompt as brief
from askllm.features.seating import choose_seats, question_for

_DEFAULT_SEATS = 2
_GUIDES = ("AGENTS.md", "CLAUDE.md")
_GUIDE_BYTES = 40_000


@frozen
class Assignment:
    seat: Seat
    question: Question
    attachment: Attachment  # what this seat gets, which its window may make less than the whole
    refusal: AskError | None = None  # known ahead only in a dry run


@frozen(kw_only=True)
class Plan:
    router: Router
    settings: Settings
    attachment: Attachment
    focus: str = ""
    assignments: tuple[Assignment, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    min_confidence: int = 0
    dry_run: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def questions(self) -> tuple[Question, ...]:
        """What is to be asked: nothing in a dry run, or when there is nothing to review."""
        return () if self.dry_run else tuple(each.question for each in self.assignments)


async def prepare_review(
    router: Router,
    settings: Settings,
    workspace: Path,
    selection: Selection,
    *,
    providers: str | Sequence[str | Seat] | None = None,
    focus: str | None = None,
    effort: Effort | None = None,
    min_confidence: int = 0,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Plan:
    """With nothing selected, the working changes are reviewed."""
    if min_confidence not in range(101):  # 0.8 would be taken for less than 1 in 100
        raise InvalidInputError("The least confidence must be a whole number from 0 to 100.")
    code = await collect(settings, workspace, selection or Selection(diff="working"))
    plan = Plan(
        router=router,
        settings=settings,
        attachment=code,
        focus=well_formed(focus or "").strip(),
        min_confidence=min_confidence,
        dry_run=dry_run,
    )
    if not code.pieces and providers is None:
        return plan
    seating = await choose_seats(router.directory, providers, _DEFAULT_SEATS, workspace)
    if not code.pieces:
        return plan

    guide, warnings = await trio.to_thread.run_sync(_read_guide, settings, code)
    template = Question(
        provider="",
        prompt="",
        workspace=workspace,
        effort=effort,
        timeout=timeout,
        ephemeral=True,
        output_schema=brief.SCHEMA,
    )
    assignments = [
        await _assign(router, plan, seat, question_for(router.directory, seat, template), guide)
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
    router: Router, plan: Plan, seat: Seat, template: Question, guide: Piece | None
) -> Assignment:
    code = plan.attachment
    of_change = any(piece.kind == "diff" for piece in code.pieces)

    async def fit(guide: Piece | None) -> tuple[Question, Attachment]:
        name = guide.path if guide else ""
        prompt = brief.instructions(of_change=of_change, focus=plan.focus, guide=name)
        return await attach(router, evolve(template, prompt=prompt), _with(code, guide))

    question, got = await fit(guide)
    if guide and len(got.pieces) <= len(code.pieces):  # the guide must not cost any code its place
        question, got = await fit(None)
    if plan.dry_run:
        try:
            router.check(question)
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
