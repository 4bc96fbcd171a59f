"""From a selection to its pieces. Collecting never cuts; `fit` takes what a budget holds.

The work is done off the event loop. To have every piece:

    async with collect(settings, workspace, selection) as code, aclosing(code.items()) as items:
        async for item in items:
            ...
"""

import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from weakref import WeakValueDictionary

import trio
from attrs import evolve, frozen

from askllm.context.attachment import BUDGET, FRAME_BYTES, Attachment, Hazard, ImageRoom, Piece
from askllm.context.changes import DiffPieces, Item, Room
from askllm.context.diff import Diff, find_changes
from askllm.context.exclusions import Exclusions
from askllm.context.files import ANY_SIZE, OwnOutputs, read_named, read_piece
from askllm.context.git import Repository
from askllm.context.given_patch import read_given_patch
from askllm.context.globs import Finder, Match, ignored_by_git
from askllm.context.hunks import HunkReader
from askllm.context.lone_files import LoneFile, lone_files
from askllm.context.mentions import mentions, unmatched_mentions
from askllm.context.pins import pin_of, pinned_diff
from askllm.context.revisions import branch_base
from askllm.context.rule_versions import RuleChange, obey_recorded_rules
from askllm.context.selection import Selection
from askllm.context.workspace import is_too_wide
from askllm.core import limits
from askllm.core.errors import AskError, InvalidInputError, TimedOutError
from askllm.core.receipt import Compared, Omitted, listed
from askllm.core.settings import Settings
from askllm.core.text import well_formed

_Turns = WeakValueDictionary[tuple[Path | None, bool], trio.CapacityLimiter]
_TURNS = trio.lowlevel.RunVar[_Turns]("turns at collecting")


@frozen(kw_only=True)
class Collected:
    """What a selection stands for. A file is read only when its piece is asked for."""

    root: Path
    selection: Selection  # with the prompt's mentions among its files
    commit: str | None = None
    compared: Compared | None = None
    warnings: tuple[str, ...] = ()
    sources: "Sources | None" = None

    async def items(self) -> AsyncGenerator[Item]:
        """Every piece, the most wanted first, among what is left out and the hazards."""
        async with contextlib.aclosing(self.batches(lambda: ANY_SIZE)) as batches:
            async for batch in batches:
                read_next = partial(next, batch, None)
                while item := await trio.to_thread.run_sync(read_next, abandon_on_cancel=True):
                    yield item

    async def batches(self, room: Room) -> AsyncGenerator[Iterator[Item]]:
        """The same items. Run through each batch in a thread before asking for the next.

        What is plainly larger than `room()` is left out for its size, and is not made a piece.
        """
        if not (sources := self.sources):
            return
        diff = sources.diff
        pieces = await DiffPieces.of(diff, sources.rule_change, sources.outputs)
        for batch in await diff.reader.batches(diff.changes):
            yield pieces.tracked(await diff.reader.read(batch, room()), room)
        yield chain(pieces.untracked(room), pieces.superseded(), sources.files(room))

    async def attach(self, items: Iterable[Item]) -> Attachment:
        """The items that a feature has chosen, with their pin."""
        items = list(items)
        code = Attachment(
            root=self.root,
            selection=self.selection,
            commit=self.commit,
            compared=self.compared,
            warnings=self.warnings,
            pieces=tuple(item for item in items if isinstance(item, Piece)),
            omitted=tuple(item for item in items if isinstance(item, Omitted)),
            hazards=tuple(item for item in items if isinstance(item, Hazard)),
        )
        if not (self.sources and (repository := self.sources.diff.reader.repository)):
            return code
        if self.compared and self.selection.diff in ("working", "staged") and not code.pieces:
            code = evolve(code, branch_base=await branch_base(repository, self.compared))
        return evolve(code, pin=await pin_of(repository, self.sources.diff, code.pieces))


@contextlib.asynccontextmanager
async def collect(
    settings: Settings,
    workspace: Path,
    selection: Selection,
    *,
    prompt: str = "",
    missing_ok: bool = False,
    folder: Path | None = None,
) -> AsyncIterator[Collected]:
    """The block holds a turn at collecting and has its time limit, so ask no model in it.

    `prompt` is the caller's own, and is searched for mentions. `folder` is where the caller works.
    With `missing_ok`, for a selection that is collected again, files that have gone are listed.
    """
    root = Path(os.path.realpath(workspace))
    lone: dict[str, LoneFile] = {}
    if selection.may_leave and selection.files:
        look = partial(lone_files, settings, root, selection.files, missing_ok=missing_ok)
        lone = await trio.to_thread.run_sync(look, abandon_on_cancel=True)
    own = evolve(selection, files=tuple(entry for entry in selection.files if entry not in lone))
    mentioned, unmatched = await _mentions(settings, root, own, prompt)
    if not (selection or mentioned):
        yield Collected(root=root, selection=selection, warnings=_unmatched(root, unmatched))
        return
    async with _turn(folder, has_diff=selection.diff is not None):
        exclusions = Exclusions(settings, root)
        diff, commit = await _diff(settings, exclusions, selection, folder)
        rule_change = await RuleChange.of(settings, diff)
        ignored = None
        if diff.reader.repository and (own.files or mentioned):
            ignored = await ignored_by_git(diff.reader.repository, root)
        finder = Finder(settings, exclusions, ignored)
        find = partial(_find, finder, own.files, mentioned, missing_ok)
        found = await trio.to_thread.run_sync(find, abandon_on_cancel=True)
        outputs = await trio.to_thread.run_sync(OwnOutputs, root)
        if diff.compared and diff.uncommitted is not None:
            dirty = not await trio.to_thread.run_sync(all, (p in outputs for p in diff.uncommitted))
            diff.compared = evolve(diff.compared, dirty=dirty)
        yield Collected(
            root=root,
            selection=evolve(selection, files=(*lone, *found)),
            commit=diff.compared.head if diff.compared else commit,
            compared=diff.compared,
            warnings=(*diff.warnings, *_unmatched(root, {*unmatched, *mentioned} - {*found})),
            sources=Sources(
                diff, rule_change, [*lone.values(), *chain(*found.values())], outputs, missing_ok
            ),
        )


async def fit(code: Collected, budget: int = BUDGET) -> Attachment:
    """Takes pieces in their order wherever they fit whole, and lists the others."""
    taken: list[Item] = []
    room = budget - FRAME_BYTES

    def take(batch: Iterator[Item]) -> None:
        nonlocal room
        for item in batch:
            trio.from_thread.check_cancelled()
            if not isinstance(item, Piece):
                taken.append(item)
            elif item.cost > room:
                taken.append(Omitted(item.path, "size"))
            else:
                room -= item.cost
                taken.append(item)

    async with contextlib.aclosing(code.batches(lambda: room)) as batches:
        async for batch in batches:
            await trio.to_thread.run_sync(take, batch, abandon_on_cancel=True)
    return await code.attach(taken)


async def collect_within_budget(
    settings: Settings,
    workspace: Path,
    selection: Selection,
    *,
    prompt: str = "",
    missing_ok: bool = False,
    folder: Path | None = None,
) -> Attachment:
    """As much of a selection as one prompt holds."""
    async with collect(
        settings, workspace, selection, prompt=prompt, missing_ok=missing_ok, folder=folder
    ) as code:
        return await fit(code)


@frozen
class Sources:
    diff: Diff
    rule_change: RuleChange | None
    matches: list[Match | LoneFile]
    outputs: OwnOutputs
    missing_ok: bool

    def files(self, room: Room) -> Iterator[Piece | Omitted]:
        """Each once, and those that were named one by one first."""
        seen, for_images = set(), ImageRoom()
        for match in sorted(self.matches, key=lambda one: isinstance(one, Match) and not one.named):
            if (match.path, match.span) not in seen:
                seen.add((match.path, match.span))
                item = self._read(match, room())
                fits = isinstance(item, Omitted) or for_images.take(item)
                yield item if fits else Omitted(item.path, "image-limit")

    def _read(self, match: Match | LoneFile, room: int) -> Piece | Omitted:
        try:
            if isinstance(match, LoneFile):
                return match.read(room)
            is_output = not match.named and match.path in self.outputs
            if reason := "ignored" if is_output else match.reason:
                return Omitted(well_formed(match.path), reason)
            read = read_named if match.named else read_piece
            return read(self.diff.reader.exclusions, match.path, room, match.span)
        except InvalidInputError:  # the file ends before the range begins
            if not self.missing_ok:
                raise
            return Omitted(well_formed(match.path), "missing")


@contextlib.asynccontextmanager
async def _turn(folder: Path | None, *, has_diff: bool) -> AsyncIterator[None]:
    """Without turns, a burst of calls would hold all its code before a queue could refuse any.

    Diffs wait apart, since git can be slow in a large repository. So do callers' folders.
    """
    turns = _TURNS.get(_Turns())
    _TURNS.set(turns)
    with trio.move_on_after(limits.COLLECTING_SECONDS) as scope:
        ours = turns.setdefault((folder, has_diff), trio.CapacityLimiter(limits.COLLECTING_AT_ONCE))
        async with ours:
            yield
    if scope.cancelled_caught:
        raise TimedOutError(
            f"Collecting the code took over {limits.COLLECTING_SECONDS} s.",
            "Name less of it, or make fewer such calls at once.",
        )


async def _mentions(
    settings: Settings, root: Path, selection: Selection, prompt: str
) -> tuple[list[str], list[str]]:
    """The mentions to attach, and those that name nothing."""
    mentioned, unmatched = [], []
    if "@" in prompt:
        mentioned = await trio.to_thread.run_sync(mentions, prompt, root)
        unmatched = await trio.to_thread.run_sync(unmatched_mentions, prompt, root)
    if not is_too_wide(settings, root):
        return mentioned, unmatched
    if selection or any("*" not in name for name in mentioned):
        raise InvalidInputError(
            f"The workspace is {root}, which is too wide to attach code from: "
            "set `workspace` to the project's folder, or start askllm there."
        )
    return [], unmatched


def _unmatched(root: Path, names: Iterable[str]) -> tuple[str, ...]:
    shown = listed(f"@{well_formed(name)}" for name in names)
    return (f"Nothing was attached for {shown}: no file in {root} matches.",) if shown else ()


async def _diff(
    settings: Settings, exclusions: Exclusions, selection: Selection, folder: Path | None
) -> tuple[Diff, str | None]:
    """The selection's changes, which may be none, and HEAD unless git compared something."""
    repository, commit = None, None
    if selection.diff is not None:
        repository = await Repository.around(exclusions.root, settings)
        diff = await find_changes(repository, exclusions, well_formed(selection.diff).strip())
        diff.compared = diff.compared and evolve(diff.compared, target=selection.target)
    else:
        with contextlib.suppress(AskError):
            repository = await Repository.around(exclusions.root, settings)
            commit = await repository.commit("HEAD")
        diff = Diff(HunkReader(repository, exclusions))
    if repository and selection.pin:
        diff = await pinned_diff(repository, exclusions, selection.pin)
    if diff.compared or selection.pin or selection.patch:
        await obey_recorded_rules(diff)
    if selection.patch:
        diff.changes += await read_given_patch(selection.patch, exclusions, repository, folder)
    return diff, commit


def _find(
    finder: Finder, entries: Iterable[str], mentioned: Iterable[str], missing_ok: bool
) -> dict[str, list[Match]]:
    found: dict[str, list[Match]] = {}
    for entry in entries:
        try:
            found[entry] = finder.find(entry)
        except InvalidInputError:
            if not missing_ok:
                raise
            found[entry] = [Match(entry, "missing")]
    for entry in mentioned:
        with contextlib.suppress(InvalidInputError):  # then it is only text
            found[entry] = finder.find(entry)
    return found
