"""Collect: what is under review, what of it needs reading, and by which of the team's defaults."""

from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from askllm.context.attachment import Attachment, Piece
from askllm.context.collect import collect
from askllm.context.selection import Selection
from askllm.context.sifting import sift
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Trivial
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.attaching import selection_of, workspace_of
from askllm.features.review.defaults import check_arguments, with_defaults
from askllm.features.steps import Steps


@frozen(kw_only=True)
class Subject:
    request: ReviewRequest  # checked; only `fail_on` and `focus` can still be None
    code: Attachment  # every piece that needs reading, uncut
    trivial: tuple[Trivial, ...] = ()
    lock_files: tuple[Piece, ...] = ()  # summaries. If nothing else has changed, they are `code`.


async def collect_subject(request: ReviewRequest, steps: Steps[Any]) -> Subject:
    workspace = await workspace_of(request, steps)
    return await subject_in(steps.settings, workspace, request, steps.caller.folder)


async def subject_in(
    settings: Settings, workspace: Path, request: ReviewRequest, folder: Path | None = None
) -> Subject:
    """`folder` is where the caller works."""
    check_arguments(request)
    selection = selection_of(request) or Selection(diff="working")
    if request.paths and selection.diff is None and selection.patch is None:
        raise InvalidInputError(
            "`paths` narrows a diff, but only `files` are named.", "Add `diff`, or drop `paths`."
        )
    async with collect(settings, workspace, selection, folder=folder) as collected:
        assert collected.sources  # since something is selected
        request, warnings = await with_defaults(request, collected.sources.diff)
        sifted = await sift(collected, request.paths)
    code = evolve(sifted.code, warnings=(*sifted.code.warnings, *warnings))
    return Subject(request=request, code=code, trivial=sifted.trivial, lock_files=sifted.lock_files)
