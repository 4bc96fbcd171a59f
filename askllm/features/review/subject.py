"""Collect: what is under review, what of it needs reading, and by which of the team's defaults."""

from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from askllm.context.attachment import Attachment, Piece
from askllm.context.collect import collect
from askllm.context.exclusions import Exclusions
from askllm.context.selection import Selection
from askllm.context.sifting import sift
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Pin, PinnedFile, Trivial
from askllm.core.requests import Caller, ReviewRequest
from askllm.core.settings import Settings
from askllm.features.attaching import selection_of, workspace_of
from askllm.features.review.altered import module_of
from askllm.features.review.defaults import check_arguments, with_defaults
from askllm.features.review.memory import Dismissal
from askllm.features.review.related import related_to
from askllm.features.review.result import PullRequest
from askllm.features.review.split import PART_BYTES
from askllm.features.steps import Steps


@frozen(kw_only=True)
class Subject:
    request: ReviewRequest  # checked; only `fail_on` and `focus` can still be None
    code: Attachment  # every piece that needs reading, uncut
    pull_request: PullRequest | None = None
    trivial: tuple[Trivial, ...] = ()
    lock_files: tuple[Piece, ...] = ()  # summaries. If nothing else has changed, they are `code`.
    unchanged: tuple[str, ...] = ()  # files that `since_last` has taken out of `code`
    dismissals: tuple[Dismissal, ...] = ()  # in its files, by their paths in the workspace


async def collect_subject(request: ReviewRequest, steps: Steps[Any]) -> Subject:
    workspace = await workspace_of(request, steps)
    subject = await subject_in(steps.settings, workspace, request, steps.caller)
    return subject if subject.code.pieces else await _with_stale_renames(steps.settings, subject)


async def subject_in(
    settings: Settings, workspace: Path, request: ReviewRequest, caller: Caller | None = None
) -> Subject:
    check_arguments(request)
    selection = selection_of(request, caller) or Selection(diff="working")
    if request.pr and request.diff:
        selection = evolve(selection, target=request.diff.partition("...")[0])
    if request.paths and selection.diff is None and selection.patch is None:
        raise InvalidInputError(
            "`paths` narrows a diff, but only `files` are named.", "Add `diff`, or drop `paths`."
        )
    folder = caller.folder if caller else None
    async with collect(settings, workspace, selection, folder=folder) as collected:
        assert collected.sources  # since something is selected
        request, warnings = await with_defaults(request, collected.sources.diff)
        sifted = await sift(collected, request.paths)
    code = evolve(sifted.code, warnings=(*sifted.code.warnings, *warnings))
    return Subject(request=request, code=code, trivial=sifted.trivial, lock_files=sifted.lock_files)


async def _with_stale_renames(settings: Settings, subject: Subject) -> Subject:
    """A change of renames alone is read after all, if some file may still use an old name."""
    code, moved = subject.code, [one for one in subject.trivial if one.was]
    if not moved:
        return subject
    (found,) = await related_to(settings, subject.request, code, [()], (), PART_BYTES, moved)
    uses = "".join(piece.body for piece in found.pieces if piece.related == "uses")
    stale = [one for one in moved if found.warnings or module_of(one.was) in uses]
    policy = Exclusions(settings, code.root).policy
    pieces = tuple(
        Piece(path=one.path, kind="diff", body="", note=f"was {one.was}", policy=policy(one.path))
        for one in stale
    )
    files = tuple(PinnedFile(one.was, one.path, (), f"was {one.was}") for one in stale)
    code = evolve(
        code,
        pieces=pieces,
        pin=Pin(files, code.compared) if files else code.pin,
        warnings=(*code.warnings, *found.warnings),
    )
    read = set(stale)
    return evolve(
        subject, code=code, trivial=tuple(one for one in subject.trivial if one not in read)
    )
