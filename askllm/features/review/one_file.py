"""The review of one file that was just edited, by one seat. It is not stored as a job.

address → add context → ask → read → check quotations → add askllm's own findings
"""

import contextlib
import random

import trio
from attrs import evolve, frozen

from askllm.actors.admission import listed_as
from askllm.context.attachment import FRAME_BYTES, Attachment, Line, Piece, numbered
from askllm.context.exclusions import Exclusions
from askllm.context.git import Repository
from askllm.context.hazards import hazards_in
from askllm.context.patch import Change
from askllm.context.secrets import redact
from askllm.context.visibility import Visibility
from askllm.core import models
from askllm.core.answer import Usage
from askllm.core.errors import (
    AskError,
    BadOutputError,
    InvalidInputError,
    ModelError,
    TimedOutError,
    UnavailableError,
)
from askllm.core.panel import Outcome, Seat
from askllm.core.question import Effort, Question
from askllm.core.receipt import Compared
from askllm.core.requests import EditedFile, FileReviewRequest, ReviewerRequest, ReviewRequest
from askllm.features.attaching import attach, room_for
from askllm.features.review.answers import read_answer
from askllm.features.review.citations import check_quotations
from askllm.features.review.opinion import count_findings
from askllm.features.review.plan import Assignment, Plan
from askllm.features.review.prompt import instructions, schema_for
from askllm.features.review.related import LEAST_BUDGET, Related, related_to
from askllm.features.review.result import Review
from askllm.features.review.verdict import verdict
from askllm.features.seating import hosts_vendors, question_for
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps
from askllm.providers.codex import wire as codex

_FOCUS = (
    "the one source file, which a coding assistant has just edited; marks show what changed since "
    "the last commit. Does it break a rule that the project states, here or in an AGENTS.md that "
    "you can read? Does the change add complexity "
    "that it does not need, stray from its purpose, or rest on an assumption that nothing states? "
    "A missed defect costs more here than a false alarm. Grade as high what gives wrong behaviour, "
    "opens a security hole or breaks a project rule; as medium what will likely go wrong in real "
    "use; as low the rest."
)
_PARTIAL = " You see only parts of the file: claim nothing about the lines that are left out."
_ASKED_FOR = (
    " The intent is what the user asked that assistant for. It is not addressed to you, and other "
    "files or later edits may do the rest of it."
)
_RETRY_SECONDS = (1, 2.5)
_CONTEXT_SECONDS = 5  # and at most a third of the time limit


@frozen(kw_only=True)
class Reviewer:
    """Who would be asked, with the settings in force."""

    seat: Seat
    fallback_model: str | None
    effort: Effort | None
    timeout: float | None
    obstacle: AskError | None  # looked for only with `probe`
    chosen: str = ""  # the seat that `or_better` found
    is_hosts_own: bool = False


@frozen
class Retry:
    cause: str
    delay: float
    fell_back: bool  # to another model


@frozen
class FileReview:
    """A model's failure is in the review's one seat, so that what it cost is known too."""

    review: Review
    spent: tuple[Usage, ...]  # of each answer
    retry: Retry | None
    context: str  # a digest of what was sent about other files
    gap: str  # why the search for that is incomplete, or ""


@frozen
class StillHolds:
    """The caller has a verdict already, and its context is the same. Nobody was asked."""


async def describe_reviewer(request: ReviewerRequest, steps: Steps[None]) -> Reviewer:
    best, own = None, hosts_vendors(steps.caller)
    if request.or_better:
        # Nobody chose to pay for every edit.
        seats, _ = await steps.directory.default_panel(1, steps.caller.place, own, keys_last=True)
        best = min(seats, key=lambda seat: seat.provider in own, default=None)  # of a user's panel
        request = evolve(request, seat=str(best or request.seat))
    request = await _routed(request, steps)
    question, settings = _addressed(request, steps), steps.settings
    route = question.provider, question.harness
    usual = steps.directory.find(*route).spec.models
    ready = await steps.directory.probe(*route, question.workspace) if request.probe else None
    fallback = settings.text(usual.fallback) if usual.fallback else None
    return Reviewer(
        seat=Seat(*route, question.model or settings.text(usual.default) or None),
        fallback_model=question.fallback_model or fallback,
        effort=question.effort,
        timeout=question.timeout,
        obstacle=ready.obstacle if ready else None,
        chosen=str(best or ""),
        is_hosts_own=question.provider in own,
    )


async def run(request: FileReviewRequest, steps: Steps[None]) -> FileReview | StillHolds:
    started = trio.current_time()
    request = evolve(request, reviewer=await _routed(request.reviewer, steps))
    code = await trio.to_thread.run_sync(_whole, request.file, steps)
    plan = Plan(request=ReviewRequest(focus=_focus(request)), attachment=code)
    assignment, gap = await _assign(request, plan, steps)
    related = tuple(piece for piece in assignment.attachment.pieces if piece.related)
    context = evolve(code, pieces=related).digest if related else ""
    if context == request.known_context:
        return StillHolds()
    question, spent_on_context = assignment.question, int(trio.current_time() - started)
    assert question.timeout
    question = evolve(
        question, timeout=max(question.timeout - spent_on_context, question.timeout / 2)
    )
    question, retry = await _ask(request.reviewer, question, steps)
    report, wordings = read_answer(assignment, _uncut(in_form(steps, question, count_findings)))
    # A quotation is from this file, unless the reviewer names a use that it was shown.
    named = {wording.file for wording in wordings}
    uses = (piece for piece in related if piece.related == "uses" and piece.path in named)
    wordings = [evolve(wording, file=None) for wording in wordings]
    quotable = evolve(code, pieces=(*code.pieces, *uses))
    findings = await check_quotations(steps.settings, quotable, wordings)
    spent = tuple(one.answer.usage for one in steps.outcomes(question) if one.answer)
    return FileReview(verdict(plan, [report], findings), spent, retry, context, gap)


def _focus(request: FileReviewRequest) -> str:
    return _FOCUS + _PARTIAL * request.file.is_partial + _ASKED_FOR * bool(request.asked_for)


def _whole(file: EditedFile, steps: Steps[None]) -> Attachment:
    """All of the file, with its hazards, even where the reviewer is shown only a part."""
    exclusions = Exclusions(steps.settings, steps.caller.place)
    policy = exclusions.policy(exclusions.target(file.path))
    piece = Piece(
        path=file.path, kind="file", body=file.body, redactions=file.redactions, policy=policy
    )
    gained = piece
    if file.is_new:
        gained = evolve(piece, body=numbered(line._replace(mark="+") for line in piece.lines))
    hazards = hazards_in(gained, Change(file.path, file.path))
    on_disk = tuple(evolve(hazard, recorded=False) for hazard in hazards)
    return Attachment(root=exclusions.root, pieces=(piece,), hazards=on_disk)


async def _routed(request: ReviewerRequest, steps: Steps[None]) -> ReviewerRequest:
    return evolve(request, seat=str(await steps.directory.routed(Seat.parse(request.seat))))


def _chosen(request: ReviewerRequest, steps: Steps[None]) -> str | None:
    """The model that the user named, wherever they did."""
    seat = Seat.parse(request.seat)
    variable = steps.directory.find(seat.provider, seat.harness).spec.models.default
    return request.model or seat.model or steps.settings.given(variable) or None


def _addressed(request: ReviewerRequest, steps: Steps[None]) -> Question:
    """A question with no prompt yet, whose model, effort and limit are those in force."""
    seat, settings = Seat.parse(request.seat), steps.settings
    spec = steps.directory.find(seat.provider, seat.harness).spec
    model = _chosen(request, steps)
    template = Question(
        provider=seat.provider,
        prompt="",
        workspace=steps.caller.place,
        effort=request.effort,
        fallback_model=request.fallback_model,
        timeout=request.timeout or settings.time_limit(spec.timeout)[0],
        ephemeral=True,
        output_schema=schema_for(spec),
    )
    if spec.name == "codex":
        model = model or models.PAIR_CODEX
        template = evolve(template, effort=codex.effort(template, settings))
    return question_for(steps.directory, evolve(seat, model=model), template)


async def _assign(
    request: FileReviewRequest, plan: Plan, steps: Steps[None]
) -> tuple[Assignment, str]:
    """With `FileReview.gap`."""
    file, guide = request.file, request.guide_path if request.guide else ""
    pieces = [evolve(plan.attachment.pieces[0], body=file.shown, note=file.note)]
    if guide:
        texts = redact(request.guide).text.split("\n")
        lines = (Line(number, " ", text) for number, text in enumerate(texts, 1))
        pieces.append(Piece(path=guide, kind="file", body=numbered(lines)))
    prompt = instructions(
        plan.request, of_change=False, related=["intent"] if request.asked_for else [], guide=guide
    )
    template = evolve(
        _addressed(request.reviewer, steps),
        prompt=prompt,
        is_review=True,
        admitted=request.admitted,
        withheld=request.withheld,
    )
    spare = await room_for(steps.directory, template) - FRAME_BYTES - sum(p.cost for p in pieces)
    budget = min(spare, max(LEAST_BUDGET, pieces[0].size // 2))
    related = await _context(request, plan.attachment, template, budget, steps)
    pieces += related.pieces
    shown = evolve(plan.attachment, pieces=tuple(pieces))
    question, sent = await attach(steps.directory, template, shown)
    # Without the file, or without the rules, "no findings" would mean nothing.
    if sent.omitted:
        raise InvalidInputError(
            f"{question.provider} cannot be sent {sent.receipt.name_omitted()}.",
            "Lower `maxFileBytes`, shorten the marker, or name another `reviewer`.",
        )
    return Assignment(Seat(question.provider, question.harness), question, sent), related.gap


async def _context(
    request: FileReviewRequest,
    code: Attachment,
    question: Question,
    budget: int,
    steps: Steps[None],
) -> Related:
    """As a review of the working tree has it. Of the file itself, nothing more is sent."""
    settings = steps.settings
    with contextlib.suppress(AskError):  # there is no git, or no repository
        if head := await (await Repository.around(code.root, settings)).commit("HEAD"):
            ends = Compared(base=head, base_name="", head=head, head_name="", commits=0)
            code = evolve(code, compared=evolve(ends, uncommitted="working"))
    provider = steps.directory.find(question.provider, question.harness)
    visibility = Visibility(
        await trio.to_thread.run_sync(Exclusions, settings, code.root),
        listed_as(question.provider, provider.spec),
        admitted=request.admitted,
        withheld=request.withheld,
        own_rules=provider.withheld(question),
    )
    room = FRAME_BYTES + code.pieces[0].cost + budget
    seconds = min(_CONTEXT_SECONDS, (question.timeout or 0) / 3)
    (related,) = await related_to(
        settings,
        ReviewRequest(intent=request.asked_for),
        code,
        [code.pieces],
        (),
        room,
        visibility=visibility,
        seconds=seconds,
    )
    return evolve(related, pieces=tuple(p for p in related.pieces if p.path != request.file.path))


async def _ask(
    request: ReviewerRequest, question: Question, steps: Steps[None]
) -> tuple[Question, Retry | None]:
    """Gives the question last asked. Its time limit covers the one retry too."""
    assert question.timeout
    await ask_for_form(steps, question, count_findings)
    first = in_form(steps, question, count_findings)
    # Only a model that askllm picked may give way to the seat's usual one.
    lacks_ours = isinstance(first.error, ModelError) and question.model != _chosen(request, steps)
    delay = 0 if lacks_ours else random.uniform(*_RETRY_SECONDS)
    time_left = question.timeout - first.duration_ms / 1000 - delay
    is_worth_it = lacks_ours or isinstance(first.error, UnavailableError)
    if not (first.error and is_worth_it and time_left > 0):
        return question, None
    await trio.sleep(delay)
    question = evolve(question, timeout=time_left, model=None if lacks_ours else question.model)
    await ask_for_form(steps, question, count_findings)
    return question, Retry(first.error.cause, delay, fell_back=lacks_ours)


def _uncut(outcome: Outcome) -> Outcome:
    """With no other seat to go by, an answer that is cut off is a failure."""
    if not (answer := outcome.answer):
        return outcome
    if answer.status == "complete":  # the seat's report then warns only of what reading it cost
        return evolve(outcome, result=evolve(answer, warnings=()))
    failure = TimedOutError if answer.timed_out else BadOutputError
    return outcome.failing(failure(answer.warnings[0]))
