"""Who reviews, in which parts, and what each seat is sent of each part."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, get_args

import trio
from attrs import Factory, evolve, frozen

from askllm.actors.admission import listed_as
from askllm.actors.directory import Directory
from askllm.context.attachment import FRAME_BYTES, Attachment, Piece
from askllm.context.exclusions import Exclusions
from askllm.context.visibility import OwnRules
from askllm.core import receipt
from askllm.core.errors import AskError
from askllm.core.images import image_warnings
from askllm.core.panel import Seat, Skipped
from askllm.core.question import Question
from askllm.core.reader import Sight
from askllm.core.receipt import Browse, Omitted
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.attaching import room_for, sight_of
from askllm.features.review.memory import Dismissal
from askllm.features.review.prompt import dismissed, instructions, schema_for
from askllm.features.review.related import Related
from askllm.features.review.result import PullRequest, Trivial
from askllm.features.review.split import PART_BYTES, Split
from askllm.features.review.subject import Subject
from askllm.features.seating import choose_seats, hosts_vendors, question_for
from askllm.features.steps import Steps
from askllm.system.tasks import gather

NAMES_BYTES = 8_000  # for the list of changed files, and at most a tenth of a small window

_DEFAULT_SEATS = 2
_LEAST_ROOM = 1_000  # a window that leaves less takes no part, and must not shrink the others'
_NAMES = "You get one part of this review. All of its files, as data: "


@frozen(kw_only=True)
class Reviewer:
    """A seat, with what is the same for all of its parts."""

    seat: Seat
    template: Question  # its prompt is the instructions at their longest
    listed_as: tuple[str, ...]  # in a project's `providers`
    names: str  # of all the changed files that it may know of
    room: int  # in bytes, for a part and its context
    own_rules: OwnRules
    sight: Sight = Factory(Sight)
    replaces: Seat | None = None


@frozen
class Panel:
    reviewers: tuple[Reviewer, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    @property
    def room(self) -> int:
        """What the smallest window leaves."""
        rooms = (one.room for one in self.reviewers if one.room >= _LEAST_ROOM)
        return min(rooms, default=2 * PART_BYTES)

    @property
    def part_bytes(self) -> int:
        """A third of a small window is left for context."""
        return min(PART_BYTES, (self.room - FRAME_BYTES) * 2 // 3)


@frozen
class Part:
    code: tuple[Piece, ...]
    related: tuple[Piece, ...] = ()


@frozen
class Assignment:
    """One part, for one seat."""

    seat: Seat
    question: Question
    attachment: Attachment  # what this seat gets of it
    refusal: AskError | None = None  # known ahead only in a dry run
    browse: Browse | None = None  # and so is this
    part: int = 0
    missed: tuple[Omitted, ...] = ()  # for its window, or by a folder's rules
    gist: str = ""  # stands for the prompt, less what it says of the rest of the change
    told: str = ""  # of dismissals, which `gist` lacks too


@frozen(kw_only=True, slots=False)
class Plan:
    request: ReviewRequest
    attachment: Attachment  # all that any seat is sent
    change: tuple[Piece, ...] = ()  # uncut, and with what is past the last part
    parts: tuple[Part, ...] = ()
    trivial: tuple[Trivial, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    pull_request: PullRequest | None = None
    unchanged: tuple[str, ...] = ()
    dismissals: tuple[Dismissal, ...] = ()
    # These two grow when a seat stands in for another.
    reviewers: list[Reviewer] = Factory(list)
    assignments: list[Assignment] = Factory(list)

    @property
    def with_rest(self) -> Attachment:
        """As it was collected, which is how a follow-up will find it, and with its context."""
        context = (piece for piece in self.attachment.pieces if piece.related)
        return evolve(self.attachment, pieces=(*self.change, *context))

    @property
    def questions(self) -> list[Question]:
        """One for each seat that is to be asked, without the code."""
        return [] if self.request.dry_run else [one.template for one in self.reviewers]

    @cached_property
    def parts_by_path(self) -> dict[str, set[int]]:
        holders: dict[str, set[int]] = {}
        for number, part in enumerate(self.parts):
            for piece in part.code:
                holders.setdefault(piece.path, set()).add(number)
        return holders

    def assignments_of(self, seat: Seat) -> list[Assignment]:
        return [each for each in self.assignments if each.seat == seat]


async def choose_panel(steps: Steps[Any], subject: Subject) -> Panel:
    """With nothing to read nobody is needed, but a misspelt seat is still refused."""
    request, has_work = subject.request, bool(subject.code.pieces)
    if not has_work and request.providers is None:
        return Panel()
    last = hosts_vendors(steps.caller)
    seating = await choose_seats(
        steps.directory, request.providers, subject.code.root, _DEFAULT_SEATS, last
    )
    if not has_work:
        return Panel()
    reviewers = await gather(partial(reviewer_for, steps, subject, seat) for seat in seating.seats)
    return Panel(tuple(reviewers), seating.skipped)


async def reviewer_for(steps: Steps[Any], subject: Subject, seat: Seat) -> Reviewer:
    request, code, directory = subject.request, subject.code, steps.directory
    provider = directory.find(seat.provider, seat.harness)
    template = Question(
        provider="",
        prompt=_instructions(request, code, get_args(receipt.Related)),
        workspace=code.root,
        effort=request.effort,
        timeout=request.timeout,
        browse=request.browse,
        tree=code.compared,
        is_review=True,
        ephemeral=True,
        output_schema=schema_for(provider.spec),
    )
    template = question_for(directory, seat, template)
    allowed = listed_as(seat.provider, provider.spec)
    room = await room_for(directory, template)
    # The same whatever the list holds, so that one more file does not move every part's bounds.
    for_names = min(NAMES_BYTES, max(room, 0) // 10)
    paths = await trio.to_thread.run_sync(_changed_paths, steps.settings, subject, allowed)
    names = _listing(paths, for_names)
    return Reviewer(
        seat=seat,
        template=template,
        listed_as=allowed,
        names=names,
        room=room - for_names,
        own_rules=OwnRules(provider.withheld(template), code.root),
        sight=await sight_of(directory, template, code),
    )


def _instructions(
    request: ReviewRequest, code: Attachment, kinds: Sequence[receipt.Related]
) -> str:
    selection = code.selection
    of_change = selection.diff is not None or selection.patch is not None
    return instructions(request, of_change=of_change, related=kinds)


def _changed_paths(settings: Settings, subject: Subject, seat: tuple[str, ...]) -> list[str]:
    """Never one that is withheld, from all or from this seat: a name can be the secret."""
    exclusions = Exclusions(settings, subject.code.root)
    pieces = (*subject.code.pieces, *subject.lock_files)
    paths = [piece.path for piece in pieces if not piece.policy.forbidding(seat)]
    paths += (
        one.path
        for one in subject.trivial
        if not (exclusions.forbids(one.path) or exclusions.policy(one.path).forbidding(seat))
    )
    return list(dict.fromkeys(paths))


def _listing(paths: Sequence[str], room: int) -> str:
    room -= len(_NAMES) + 30
    names = []
    for path in paths:
        name = json.dumps(path, ensure_ascii=False)  # a file's name may hold a line break
        if (room := room - len(name.encode()) - 2) < 0:
            break
        names.append(name)
    more = f" and {len(paths) - len(names):,} more" if paths[len(names) :] else ""
    return f"{_NAMES}{', '.join(names)}{more}." if names else ""


def assign(
    directory: Directory, plan: Plan, reviewer: Reviewer, parts: Iterable[int]
) -> list[Assignment]:
    """Runs in a thread: it writes every prompt."""
    assignments = [_assignment(plan, reviewer, number) for number in parts]
    if not plan.request.dry_run:
        return assignments
    return [_admitted(directory, each) for each in assignments]


def _assignment(plan: Plan, reviewer: Reviewer, number: int) -> Assignment:
    part, template, whole = plan.parts[number], reviewer.template, plan.attachment
    # What is past the last part is no business of this one.
    omitted = tuple(entry for entry in whole.omitted if entry.reason != "size")
    fit = partial(
        Attachment.fitted, budget=reviewer.room, seat=reviewer.listed_as, sight=reviewer.sight
    )
    code = fit(evolve(whole, pieces=part.code, omitted=()))
    # Context that a seat may not have, or has no room for, is no gap in its review.
    related = tuple(piece for piece in part.related if not reviewer.own_rules.forbid(piece))
    paths, spare = {one.path for one in code.pieces}, reviewer.room - FRAME_BYTES
    spare -= sum(one.cost for one in code.pieces)
    told = dismissed((one for one in plan.dismissals if one.file in paths), spare)
    fit = partial(fit, budget=reviewer.room - len(told.encode()))
    pieces = code.pieces and fit(evolve(code, pieces=code.pieces + related)).pieces
    got = evolve(whole, pieces=pieces, omitted=omitted + code.omitted, hazards=())
    warnings = template.warnings + image_warnings(got.receipt)
    if too_large := code.receipt.name_omitted("size"):
        warnings += (f"Left out for size: {too_large}.",)
    is_all = (
        len(plan.parts) == 1 and not (plan.trivial or plan.unchanged) and omitted == whole.omitted
    )
    names = "" if is_all else reviewer.names
    task = _instructions(plan.request, whole, [piece.related for piece in pieces if piece.related])
    prompt = "\n\n".join(filter(None, (task, names, told, got.render())))
    question = evolve(
        template, prompt=prompt, context=got.receipt, warnings=warnings, images=got.images
    )
    gist = f"{task}\n{got.digest}"
    return Assignment(
        reviewer.seat, question, got, part=number, missed=code.omitted, gist=gist, told=told
    )


def _admitted(directory: Directory, assignment: Assignment) -> Assignment:
    try:
        return evolve(assignment, browse=directory.admit(assignment.question)[1])
    except AskError as refusal:
        return evolve(assignment, refusal=refusal)


def plan_for(
    directory: Directory, subject: Subject, panel: Panel, cut: Split, related: Sequence[Related]
) -> Plan:
    code, unsent = subject.code, dict.fromkeys(piece.path for piece in cut.rest)
    sections = [piece for part in cut.parts for piece in part if piece.path in unsent]
    whole = evolve(
        code,
        pieces=(*(piece for piece in code.pieces if piece.path not in unsent), *sections),
        omitted=(*code.omitted, *(Omitted(path, "size") for path in unsent)),
        warnings=(*code.warnings, *(text for one in related for text in one.warnings)),
        more_related=sum(one.left_out for one in related),
    )
    plan = Plan(
        request=subject.request,
        attachment=whole,
        change=code.pieces,
        parts=tuple(Part(own, more.pieces) for own, more in zip(cut.parts, related, strict=True)),
        trivial=subject.trivial,
        skipped=panel.skipped,
        pull_request=subject.pull_request,
        unchanged=subject.unchanged,
        dismissals=subject.dismissals,
        reviewers=list(panel.reviewers),
    )
    for reviewer in panel.reviewers:
        plan.assignments.extend(assign(directory, plan, reviewer, range(len(cut.parts))))
    sent = (piece for each in plan.assignments for piece in each.attachment.pieces)
    context = {piece.digest: piece for piece in sent if piece.related}
    return evolve(plan, attachment=evolve(whole, pieces=(*whole.pieces, *context.values())))
