"""A diff by the ids of its versions, so that a follow-up gets the same one whatever has moved."""

from collections.abc import Iterable
from itertools import compress

from askllm.context.attachment import Piece
from askllm.context.diff import Diff
from askllm.context.exclusions import Exclusions
from askllm.context.git import Repository
from askllm.context.hunks import HunkReader
from askllm.context.patch import Change
from askllm.core.receipt import Pin, PinnedFile
from askllm.core.text import well_formed


async def pin_of(repository: Repository, diff: Diff, sent: Iterable[Piece]) -> Pin | None:
    """Of those files in `diff` that were sent."""
    pieces = {piece.path: piece for piece in sent if piece.kind == "diff"}
    files = []
    for change in diff.changes:
        if piece := pieces.get(well_formed(change.new)):
            has_lines = not change.is_link and (piece.body or change.hunks)
            # A patch without ids gives no way back to its lines.
            if change.blobs or not has_lines:
                blobs = change.blobs if has_lines else ()
                files.append(PinnedFile(change.old, change.new, blobs, piece.note))
    untracked = {
        repository.path_of(diff.reader.exclusions.root / path): path
        for path in diff.untracked
        if well_formed(path) in pieces
    }
    ids = await repository.ids_on_disk(untracked)
    for name, path in untracked.items():
        blobs = ("0", ids[name]) if name in ids else ()
        files.append(PinnedFile(path, path, blobs, pieces[well_formed(path)].note))
    return Pin(tuple(files), diff.compared) if files or diff.compared else None


async def pinned_diff(repository: Repository, exclusions: Exclusions, pin: Pin) -> Diff:
    """What is left of an earlier diff. A version that was never staged is read as it is now."""
    reader = HunkReader(repository, exclusions, on_disk=True)
    changes = list(map(_change, pin.files))
    are_left = await reader.map(_is_left, changes)
    return Diff(reader, pin.compared, list(compress(changes, are_left)))


def _change(file: PinnedFile) -> Change:
    return Change(
        file.old, file.new, blobs=file.blobs, needs_reading=bool(file.blobs), pinned_note=file.note
    )


def _is_left(change: Change) -> bool:
    return change.left_out != "unreadable" and bool(change.hunks or change.pinned_note)
