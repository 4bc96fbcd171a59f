"""Gathering a selection, once for all who are asked. The work is done off the event loop."""

import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path

import trio
from attrs import evolve

from askllm.context.attachment import BUDGET, Attachment, Hazard, Piece, Tray
from askllm.context.changes import hides_itself, piece_of, unless_moved, withheld_deletions
from askllm.context.diff import Changes, find_changes, pinned_changes
from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.files import read_piece
from askllm.context.git import Repository
from askllm.context.given_patch import read_given_patch
from askllm.context.globs import Finder, Match
from askllm.context.hazards import hazards_in
from askllm.context.mentions import mentions, unmatched_mentions
from askllm.context.patch import Change
from askllm.context.policy import FILE_NAME
from askllm.context.revisions import branch_base
from askllm.context.selection import Selection
from askllm.context.workspace import is_too_wide
from askllm.core import limits
from askllm.core.errors import AskError, InvalidInputError, TimedOutError
from askllm.core.receipt import Omitted, Pin, PinnedFile, listed
from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.system.pipelines import file_id, output_files

_TURNS = trio.lowlevel.RunVar[dict[bool, trio.CapacityLimiter]]("turns at collecting")


async def collect_within_budget(
    settings: Settings,
    workspace: Path,
    selection: Selection,
    *,
    prompt: str = "",
    missing_ok: bool = False,
    folder: Path | None = None,
) -> Attachment:
    """`prompt` is the caller's own, and is searched for mentions.

    With `missing_ok`, for a selection that is gathered again, files that have gone are only listed.
    """
    root = Path(os.path.realpath(workspace))
    mentioned, unmatched = [], []
    if "@" in prompt:
        mentioned = await trio.to_thread.run_sync(mentions, prompt, root)
        unmatched = await trio.to_thread.run_sync(unmatched_mentions, prompt, root)
    if is_too_wide(settings, root):
        if selection or any("*" not in name for name in mentioned):
            raise InvalidInputError(
                f"The workspace is {root}, which is too wide to attach code from: "
                "set `workspace` to the project's folder, or start askllm there."
            )
        mentioned = []
    if not (selection or mentioned):
        return _with_unmatched(Attachment(root=root), unmatched)
    with trio.move_on_after(limits.COLLECTING_SECONDS):
        async with _turns(has_diff=selection.diff is not None):
            exclusions = Exclusions(settings, root)
            code = await _collect(settings, exclusions, selection, mentioned, missing_ok, folder)
            return _with_unmatched(code, {*unmatched, *mentioned} - {*code.selection.files})
    raise TimedOutError(
        f"Collecting the code took over {limits.COLLECTING_SECONDS} s.",
        "Name less of it, or make fewer such calls at once.",
    )


collect = collect_within_budget


def _with_unmatched(code: Attachment, names: Collection[str]) -> Attachment:
    if not names:
        return code
    shown = listed(f"@{well_formed(name)}" for name in names)
    warning = f"Nothing was attached for {shown}: no file in {code.root} matches."
    return evolve(code, warnings=(*code.warnings, warning))


def _turns(*, has_diff: bool) -> trio.CapacityLimiter:
    """A burst of calls would hold all of its code at once, before a queue could refuse any.

    Diffs wait apart, since git can be slow in a large repository.
    """
    turns = _TURNS.get({})
    _TURNS.set(turns)
    return turns.setdefault(has_diff, trio.CapacityLimiter(limits.COLLECTING_AT_ONCE))


async def _collect(
    settings: Settings,
    exclusions: Exclusions,
    selection: Selection,
    mentioned: list[str],
    missing_ok: bool,
    folder: Path | None,
) -> Attachment:
    repository, ignored, commit, changes = None, None, None, Changes()
    if selection.diff is not None:
        repository = await Repository.around(exclusions.root, settings)
        changes = await find_changes(repository, exclusions, well_formed(selection.diff).strip())
    else:
        with contextlib.suppress(AskError):
            repository = await Repository.around(exclusions.root, settings)
            commit = await repository.commit("HEAD")
    if repository and selection.pin:
        changes = await pinned_changes(repository, exclusions, selection.pin)
    if selection.patch:
        changes.tracked += await read_given_patch(selection.patch, exclusions, repository, folder)
    if repository and (selection.files or mentioned):
        ignored = await _ignored(repository, exclusions)
    before = await _exclusions_of_base(settings, exclusions, repository, changes)

    def gather() -> Attachment:
        finder = Finder(settings, exclusions, ignored)
        found: dict[str, list[Match]] = {}
        for entry in selection.files:
            try:
                found[entry] = finder.find(entry)
            except InvalidInputError:
                if not missing_ok:
                    raise
                found[entry] = [Match(entry, "missing")]
        for entry in mentioned:
            with contextlib.suppress(InvalidInputError):  # then it is only text
                found[entry] = finder.find(entry)
        tray, outputs = Tray(), _Outputs(exclusions.root)
        hazards = _add_changes(tray, exclusions, before, changes, outputs)
        matches = (
            match._replace(reason="ignored") if not match.named and match.path in outputs else match
            for match in chain.from_iterable(found.values())
        )
        _add_files(tray, exclusions, list(matches), missing_ok)
        return Attachment(
            root=exclusions.root,
            selection=evolve(selection, files=tuple(found)),
            commit=changes.compared.head if changes.compared else commit,
            pieces=tuple(tray.pieces),
            omitted=tuple(tray.omitted),
            compared=changes.compared,
            hazards=hazards,
            warnings=tuple(changes.warnings),
        )

    code = await trio.to_thread.run_sync(gather, abandon_on_cancel=True)
    if not repository:
        return code
    if changes.compared and selection.diff in ("working", "staged") and not code.pieces:
        code = evolve(code, branch_base=await branch_base(repository, changes.compared))
    return evolve(code, pin=await _pin(repository, code, changes))


class _Outputs:
    """The files that this very command is writing, as with `askllm review > review.md`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = output_files()

    def __contains__(self, path: str) -> bool:
        return file_id(os.path.join(self._root, path)) in self._files


async def _pin(repository: Repository, code: Attachment, changes: Changes) -> Pin | None:
    notes = {piece.path: piece.note for piece in code.pieces if piece.kind == "diff"}
    files = []
    for change in changes.tracked:
        note, has_lines = notes.get(well_formed(change.new)), change.hunks and not change.is_link
        # A patch without ids gives no way back to its lines.
        if note is not None and (change.blobs or not has_lines):
            blobs = change.blobs if has_lines else ()
            files.append(PinnedFile(change.old, change.new, blobs, note))
    new = {
        repository.path_of(code.root / path): path
        for path in changes.untracked
        if well_formed(path) in notes
    }
    ids = await repository.ids_on_disk(new)
    for name, path in new.items():
        blobs = ("0", ids[name]) if name in ids else ()
        files.append(PinnedFile(path, path, blobs, notes[well_formed(path)]))
    return Pin(tuple(files), changes.compared) if files or changes.compared else None


async def _exclusions_of_base(
    settings: Settings, exclusions: Exclusions, repository: Repository | None, changes: Changes
) -> Exclusions | None:
    """As they were before the change, if the change touches their rules."""

    def is_rules(path: str) -> bool:
        return posixpath.basename(path) == FILE_NAME

    def place(path: str) -> Path:
        return Path(os.path.normpath(exclusions.root / path))

    touched = [change for change in changes.tracked if is_rules(change.new)]
    paths = [*(change.new for change in touched), *filter(is_rules, changes.untracked)]
    if not paths:
        return None
    old = {place(one.new): one.blobs[0] for one in touched if one.blobs and one.old == one.new}
    texts: dict[str, bytes] = {}
    if repository:
        await repository.read_blobs(old.values(), texts.__setitem__)
    rules = {file: texts.get(old.get(file, "")) for file in map(place, paths)}
    try:
        return Exclusions(settings, exclusions.root, rules)
    except InvalidInputError:
        return Exclusions(settings, exclusions.root, dict.fromkeys(rules))


async def _ignored(repository: Repository, exclusions: Exclusions) -> set[str] | None:
    listed = await repository.paths(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    inside = Path(os.path.relpath(exclusions.root, repository.top)).as_posix() + "/"
    prefix = inside.removeprefix("./")
    # A repository that ignores the whole workspace, as one of dotfiles may, is not its own.
    if any(prefix.startswith(path) for path in listed if path.endswith("/")):
        return None
    return {path.removeprefix(prefix) for path in listed if path.startswith(prefix)}


def _add_changes(
    tray: Tray,
    exclusions: Exclusions,
    before: Exclusions | None,
    changes: Changes,
    outputs: _Outputs,
) -> tuple[Hazard, ...]:
    gone = withheld_deletions(exclusions, changes.tracked)
    hazards: dict[tuple[str, str, str], list[Hazard]] = defaultdict(list)

    def add(change: Change, item: Piece | Omitted) -> None:
        trio.from_thread.check_cancelled()
        if change.new in changes.only_on_disk and change.new in outputs:
            item = Omitted(item.path, "ignored")
        item = unless_moved(item, gone) if change.added else item
        if isinstance(item, Omitted):
            item = evolve(item, by_change=hides_itself(change, item.reason, exclusions, before))
        tray.add(item)
        for hazard in hazards_in(item, change):
            recorded = change.new not in changes.only_on_disk
            hazards[hazard.kind, hazard.path, hazard.code].append(evolve(hazard, recorded=recorded))

    for change in changes.tracked:
        if change.dirty:  # the edits inside a submodule are in no diff of ours
            tray.add(Omitted(f"{well_formed(change.new)}/", "nested-repository"))
        if not change.dirty or change.has_new_commit:
            add(change, piece_of(exclusions, change, tray.room))
    for path in changes.huge:  # read for the reason: it may be no text at all
        add(Change(path, path), read_piece(exclusions, path, room=0))
    for path in changes.untracked:
        if path.endswith("/") and not is_outside(path):
            tray.add(Omitted(well_formed(path), "nested-repository"))
        else:
            item = read_piece(
                exclusions, path, tray.room, new=True, content=changes.stored.get(path)
            )
            add(Change(path, path, added=True), item)
    # A key that is gone from the disk is still in the commit.
    for change in changes.superseded:
        for hazard in hazards_in(piece_of(exclusions, change, BUDGET), change):
            key = hazard.kind, hazard.path, hazard.code
            hazards[key] = [evolve(one, recorded=True) for one in hazards[key] or [hazard]]
    return tuple(chain.from_iterable(hazards.values()))


def _add_files(tray: Tray, exclusions: Exclusions, matches: list[Match], missing_ok: bool) -> None:
    seen = set()
    for match in sorted(matches, key=lambda match: not match.named):
        trio.from_thread.check_cancelled()
        if (match.path, match.span) in seen:
            continue
        seen.add((match.path, match.span))
        if match.reason:
            tray.add(Omitted(well_formed(match.path), match.reason))
            continue
        try:
            tray.add(read_piece(exclusions, match.path, tray.room, match.span))
        except InvalidInputError:  # the file ends before the range begins
            if not missing_ok:
                raise
            tray.add(Omitted(well_formed(match.path), "missing"))
