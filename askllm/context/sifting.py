"""What a reviewer has to read of a selection. Hazards are looked for in all of it."""

import contextlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

import trio
from attrs import Factory, define, evolve, frozen

from askllm.context.attachment import Attachment, Hazard, Line, Piece
from askllm.context.changes import DiffPieces, Item, is_source
from askllm.context.collect import Collected
from askllm.context.diff import Diff, pair_moves
from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.files import ANY_SIZE, LeftOutError, unfiltered_text, whole_text
from askllm.context.git import Repository
from askllm.context.linguist import Mark, marked_files
from askllm.context.lock_files import is_lock_file, summary
from askllm.context.notebooks import is_notebook, without_outputs
from askllm.context.patch import Change
from askllm.context.patterns import PatternError, alternatives
from askllm.context.syntax import definitions
from askllm.context.versions import Versions, lines_of, new_version, versions_of
from askllm.context.white_space import is_white_space, may_be_white_space
from askllm.context.wildcards import glob_matcher, has_wildcard
from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Trivial, listed
from askllm.core.text import well_formed

_SIGNATURE_LINES = 8
# Programs look for `.github/…`, `REVIEW.md` or `Dockerfile` by name, so no code shows their use.
_FOUND_BY_NAME = re.compile(r"(?:^|/)(?:\.|[A-Z]+\.md$|[^./]+$)")


@frozen
class Sifted:
    code: Attachment
    trivial: tuple[Trivial, ...] = ()
    lock_files: tuple[Piece, ...] = ()  # summaries. If nothing else has changed, they are `code`.


async def sift(collected: Collected, paths: Sequence[str] = ()) -> Sifted:
    """With `paths`, only those files of the diff."""
    if not (sources := collected.sources):
        return Sifted(await collected.attach(()))
    diff, reader = sources.diff, sources.diff.reader
    # These need the whole diff: a secret file may have moved into `paths`.
    pieces = await DiffPieces.of(diff, sources.rule_change, sources.outputs)
    await pair_moves(diff)
    marks = await marked_files(diff)
    names = await trio.to_thread.run_sync(_narrow, diff, paths) if paths else None
    sieve = _Sieve(reader.repository, reader.exclusions, marks)
    for batch in await reader.batches(diff.changes):
        await sieve.take_tracked(pieces, await reader.read(batch))

    def take_others() -> None:
        for item in pieces.untracked(lambda: ANY_SIZE):
            sieve.take_from_disk(item, is_new=item.path not in diff.huge)
        hazards = pieces.superseded()
        sieve.items += (one for one in hazards if names is None or one.path in names)
        for named in sources.files(lambda: ANY_SIZE):
            sieve.take_named(named)

    await trio.to_thread.run_sync(take_others, abandon_on_cancel=True)
    items, locks = sieve.items, sieve.lock_files
    if not any(isinstance(item, Piece) for item in items):
        items, locks = [*items, *(evolve(one, related=None) for one in locks)], []
    return Sifted(await collected.attach(items), tuple(dict.fromkeys(sieve.trivial)), tuple(locks))


def _narrow(diff: Diff, entries: Sequence[str]) -> set[str]:
    """Leaves in `diff` what `entries` match, and gives its names."""
    exclusions = diff.reader.exclusions
    changed = {name for one in (*diff.changes, *diff.superseded) for name in (one.old, one.new)}
    changed |= {*diff.untracked, *diff.huge}
    wanted = set()
    for entry in entries:
        shown = f"`paths` names {entry[:200]!r}"
        path = exclusions.relative(os.path.normpath(exclusions.root / entry))
        if is_outside(path) and "\0" not in path:  # the workspace may be named by way of a link
            path = exclusions.target(path)
        found = {name for name in changed if path == "." or f"{name}/".startswith(f"{path}/")}
        if has_wildcard(path) and not found:
            try:
                globs = alternatives(path)
            except PatternError as error:
                raise InvalidInputError(f"{shown}, which {error}.") from error
            found = {*filter(glob_matcher([*globs, *(f"{one}/**" for one in globs)]), changed)}
        if not found:
            others = listed((one for one in changed if not exclusions.forbids(one)), 5)
            raise InvalidInputError(
                f"{shown}, which matches no changed file in {exclusions.root}.",
                f"Name one such as {others}." if others else "Name another diff, or drop it.",
            )
        wanted |= found
    diff.changes = [one for one in diff.changes if one.old in wanted or one.new in wanted]
    diff.untracked = [path for path in diff.untracked if path in wanted]
    diff.huge = [path for path in diff.huge if path in wanted]
    return {*map(well_formed, (*wanted, *(one.new for one in diff.changes)))}


@define
class _Sieve:
    """Its plain methods read files, so they are for a worker thread."""

    _repository: Repository | None
    _exclusions: Exclusions
    _marks: dict[str, Mark]
    items: list[Item] = Factory(list)
    trivial: list[Trivial] = Factory(list)
    lock_files: list[Piece] = Factory(list)
    _held: int = 0  # bytes
    _not_source: list[tuple[int, int]] = Factory(list)  # places in `items`, and sizes

    async def take_tracked(self, pieces: DiffPieces, changes: list[Change]) -> None:
        """A file that has to be seen whole is taken when git hands it over, and not held."""
        waiting: defaultdict[str, list[Change]] = defaultdict(list)  # by the old version's id

        def take(change: Change, versions: Versions | None) -> None:
            trio.from_thread.check_cancelled()
            for item in pieces.tracked([change], lambda: ANY_SIZE):
                self._take(change, item, versions)

        def take_with_old(blob: str, data: bytes) -> None:
            with contextlib.suppress(LeftOutError):
                old = whole_text(data)
                for change in waiting.pop(blob):
                    take(change, new_version(change, old))

        def take_all() -> None:
            for change in map(_as_it_was, changes):
                if not self._is_wanted_whole(change):
                    take(change, None)
                elif change.added or change.deleted:
                    take(change, versions_of(change, ""))
                elif change.blobs and not change.is_given:
                    waiting[change.blobs[0]].append(change)
                else:
                    take(change, versions_of(change, self._on_disk(change.new)))

        def take_the_rest() -> None:
            for change in chain(*waiting.values()):
                take(change, None)

        await trio.to_thread.run_sync(take_all, abandon_on_cancel=True)
        if self._repository:
            await self._repository.read_blobs(list(waiting), take_with_old)
        await trio.to_thread.run_sync(take_the_rest, abandon_on_cancel=True)

    def take_from_disk(self, item: Item, *, is_new: bool) -> None:
        trio.from_thread.check_cancelled()
        change = Change(item.path, item.path, added=is_new, left_out=None if is_new else "size")
        is_wanted = not isinstance(item, Hazard) and self._is_wanted_whole(change)
        text = self._on_disk(item.path) if is_wanted else ""
        self._take(change, item, Versions([], lines_of(text)) if text else None)

    def take_named(self, item: Piece | Omitted) -> None:
        """A file that was named is read, however it is marked."""
        trio.from_thread.check_cancelled()
        if isinstance(item, Piece) and is_notebook(item.path):
            text = self._on_disk(self._exclusions.target(item.path))
            item = self._notebook(item, Versions([], lines_of(text)))
        self._keep(item)

    def _is_wanted_whole(self, change: Change) -> bool:
        if change.left_out or change.is_link or self._exclusions.forbids(change.old):
            return False
        return is_lock_file(change.new) or is_notebook(change.new) or may_be_white_space(change)

    def _on_disk(self, path: str) -> str:
        """Nothing that a link leads to."""
        is_plain = self._exclusions.target(path) == path and not is_outside(path)
        return unfiltered_text(self._exclusions.root / path) if is_plain else ""

    def _take(self, change: Change, item: Item, versions: Versions | None) -> None:
        if isinstance(item, Hazard):
            self._keep(item)
        elif isinstance(item, Piece):
            if piece := self._to_read(change, item, versions):
                self._keep(piece)
        elif item.reason == "generated" and is_lock_file(change.new):
            if self._is_wanted_whole(change) and (change.hunks or (change.added and versions)):
                policy = change.policy_in(self._exclusions)
                self.lock_files.append(summary(change, versions, policy))
            self._keep(item)
        elif item.path in self._marks and item.reason in ("generated", "size", "binary"):
            self.trivial.append(Trivial(item.path, self._marks[item.path]))
        else:
            self._keep(item)

    def _to_read(self, change: Change, piece: Piece, versions: Versions | None) -> Piece | None:
        trivial, path = self.trivial, piece.path
        if change.is_link:
            return piece
        was = well_formed(change.old) if change.is_renamed else ""
        is_pinned = change.pinned_note is not None  # so it was sent, and is sent again
        if (mark := self._marks.get(path)) and (not is_pinned or piece.note.endswith(mark)):
            trivial.append(Trivial(path, mark, was))
            return piece.with_runs([], mark) if change.remarks or is_pinned else None
        if change.deleted:
            return self._definitions(piece)
        is_bare = not (change.remarks or change.recoding or change.added or is_pinned)
        if is_bare and change.is_renamed and not change.hunks and _keeps_its_role(change):
            trivial.append(Trivial(path, "rename", was))
            return None
        if may_be_white_space(change) and is_white_space(change, versions):
            trivial.append(Trivial(path, "white-space"))
            return None
        if is_notebook(path) and piece.body:
            piece = self._notebook(piece, versions)
            return None if is_bare and not (piece.body or change.old != change.new) else piece
        return piece

    def _definitions(self, piece: Piece) -> Piece:
        lines = piece.lines
        text = "\n".join(one.text for one in lines) if is_source(piece.path) else ""
        wanted = {
            number
            for one in definitions(piece.path, text)
            if one.kind != "import" and not one.is_local
            for number in range(one.first, one.signature_end + 1)[:_SIGNATURE_LINES]
        }
        kept = [line for number, line in enumerate(lines, 1) if number in wanted]
        if len(kept) == len(lines):
            return piece
        self.trivial.append(Trivial(piece.path, "deleted"))
        shown = "only its definitions are shown" if kept else "its lines are not shown"
        return piece.with_runs(list(_runs(kept)), shown)

    def _notebook(self, piece: Piece, versions: Versions | None) -> Piece:
        if (cells := without_outputs(piece, versions)) is not piece:
            self.trivial.append(Trivial(piece.path, "notebook-outputs"))
        return cells

    def _keep(self, item: Item) -> None:
        """Past the limit, what is not source gives way to what is."""
        if isinstance(item, Piece):
            most = limits.REVIEW_BYTES - item.size
            while self._held > most and self._not_source and is_source(item.path):
                at, size = self._not_source.pop()
                self.items[at], self._held = Omitted(self.items[at].path, "size"), self._held - size
            if self._held > most:
                item = Omitted(item.path, "size")
            else:
                self._held += item.size
                self._not_source += [] if is_source(item.path) else [(len(self.items), item.size)]
        self.items.append(item)


def _keeps_its_role(change: Change) -> bool:
    """A rename can turn a text into a program, or switch a workflow off."""
    names = change.old, change.new
    endings = {posixpath.splitext(name)[1] for name in names}
    return len(endings) == 1 and not any(map(_FOUND_BY_NAME.search, names))


def _as_it_was(change: Change) -> Change:
    """Of a pinned change, only the ids say that it adds or deletes its file."""
    if change.pinned_note is None or not change.blobs:
        return change
    old, new = (blob.strip("0") for blob in change.blobs)
    return evolve(change, added=not old, deleted=not new)


def _runs(lines: Iterable[Line]) -> Iterator[list[Line]]:
    for _, run in groupby(enumerate(lines), lambda pair: pair[1].number - pair[0]):
        yield [line for _, line in run]
