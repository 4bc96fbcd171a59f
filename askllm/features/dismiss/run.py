"""Making a dismissal, taking one back, and listing them. No model is asked, and no job stored."""

import contextlib
import os
import re
from collections.abc import AsyncGenerator, Callable
from functools import partial
from pathlib import Path

import trio

from askllm.context.attachment import Attachment
from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.core.requests import DismissRequest
from askllm.core.text import decode
from askllm.features.dismiss.result import Dismissed
from askllm.features.review import dismissals
from askllm.features.review.branch import Branch
from askllm.features.review.memory import REASON_CHARS, Dismissal, Memory, in_file, place_of
from askllm.features.review.result import Review, ReviewFinding
from askllm.features.steps import Steps
from askllm.store.database import HISTORY, DamagedError
from askllm.store.memories import remove_dismissal
from askllm.system.files import content_of, write_atomically
from askllm.system.folders import make_private, project_of, state_folder
from askllm.system.locks import try_lock
from askllm.system.toml_file import read_source

_JOBS = 50  # the latest, in which a finding is looked for that no branch remembers


async def run(request: DismissRequest, steps: Steps[None]) -> Dismissed:
    root = Path(os.path.realpath(steps.caller.place))
    branch = await Branch.of(steps.settings, Attachment(root=root))
    project, database = project_of(root), steps.earlier.memories.database
    file = branch.top / dismissals.FILE_NAME
    if request.action == "list":
        own = await database.read(partial(dismissals.of_user, project))
        return Dismissed(tuple(own), tuple(dismissals.on_disk(branch.top)))
    name = request.fingerprint.strip("[]()`'\" ").lower()
    if not re.fullmatch("[0-9a-f]{8}", name):
        raise InvalidInputError(
            f"{request.fingerprint[:40]!r} is no fingerprint.",
            "A review shows one with each finding: 8 digits and letters, such as 3fa91c07.",
        )
    if request.action == "undo":
        own = [] if request.shared else await database.read(partial(dismissals.of_user, project))
        both = own, dismissals.on_disk(branch.top)
        undone = Dismissed(*(tuple(d for d in some if d.fingerprint == name) for some in both))
        if undone.shared:
            await _edit(steps, file, lambda text: dismissals.without_entry(text, name, file))
        if undone.own:
            await database.write(partial(remove_dismissal, project, name))
        if undone == Dismissed():
            raise InvalidInputError(f"{name} is not dismissed.", "`--list` shows those that are.")
        return undone
    if not 0 < len(request.reason.strip()) <= REASON_CHARS:
        raise InvalidInputError(
            f"A dismissal needs a reason, of at most {REASON_CHARS:,} characters.",
            "Give it after the fingerprint.",
        )
    new = Dismissal.of(await _finding(steps, branch, project, name), request.reason)
    if request.shared:
        await _edit(steps, file, lambda text: dismissals.with_entry(text, new, file))
        return Dismissed(shared=(new,))
    await database.write(partial(dismissals.keep, project, [new]))
    return Dismissed(own=(new,))


async def _finding(steps: Steps[None], branch: Branch, project: Path, name: str) -> ReviewFinding:
    """As this branch has it, or else another, or else a review that runs on or was a dry run."""
    memories = steps.earlier.memories
    for other in sorted(await memories.branches(project), key=branch.name.__ne__):
        if (data := await memories.find(project, other)) and name.encode() in data:
            with contextlib.suppress(ValueError):
                for entry in Memory.from_json(data).findings:
                    if entry.finding.fingerprint == name:
                        return entry.finding
    async with contextlib.aclosing(_reviews(steps, project)) as reviews:
        async for review in reviews:
            for one in (*review.findings, *review.not_repeated, *review.dismissed):
                if one.fingerprint == name:
                    its = await Branch.of(
                        steps.settings, Attachment(root=Path(review.context.root))
                    )
                    return in_file(one, its.from_top(place_of(one).file))
    remedy = "Run `askllm review` here, and take the fingerprint from its result."
    if not memories.database.path:
        remedy = f"With {HISTORY.name}=0 no finding is kept: review and dismiss without it."
    raise InvalidInputError(f"No review of {project} has a finding {name}.", remedy)


async def _reviews(steps: Steps[None], project: Path) -> AsyncGenerator[Review]:
    for job in await steps.earlier.recent(project, _JOBS):
        if job.kind == "review":
            with contextlib.suppress(DamagedError):
                if isinstance(result := (await steps.earlier.find(job.id)).result, Review):
                    yield result


async def _edit(steps: Steps[None], file: Path, change: Callable[[str], str]) -> None:
    if file.is_symlink():  # a clone could aim it at any file of the user's
        raise InvalidInputError(f"{file} is a link.", "Put a file in its place.")
    try:
        turn = make_private(state_folder(steps.settings)) / "dismissed.lock"
        while not (lock := try_lock(turn)):  # noqa: ASYNC110 - another process has it
            await trio.sleep(0.02)
        try:
            newline = "\r\n" if "\r\n" in decode(content_of(file)) else "\n"
            text = change(read_source(file) or "").replace("\n", newline)
            write_atomically(file, text.encode(), mode=0o644)
        finally:
            lock.release(remove=True)
    except OSError as error:
        raise UnavailableError(
            f"{file} was not changed: {error}.", "Check that you may write there."
        ) from error
