"""From the changes in a diff to their pieces, and to what is left out and why."""

import os
import posixpath
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

from attrs import Factory, evolve, frozen

from askllm.context.attachment import BUDGET, Hazard, Piece, numbered
from askllm.context.diff import Diff
from askllm.context.exclusions import MARKER_LINES, Exclusions, is_outside, signed_by_generator
from askllm.context.files import OwnOutputs, read_piece, unfiltered_text
from askllm.context.hazards import UNSENT, hazards_in, hazards_in_unsent, is_same_hazard
from askllm.context.patch import Change
from askllm.context.policy import FILE_NAME
from askllm.context.secret_rules import SOURCE_EXTENSIONS
from askllm.context.secrets import redact
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Reason, Redaction
from askllm.core.settings import Settings
from askllm.core.text import REDACTED, well_formed

Item = Piece | Omitted | Hazard
Room = Callable[[], int]  # how many bytes the next piece may have

# A line from the body of a PEM block, bare or as a string in code.
_KEY_BODY = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{60,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_KEY_TAIL = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{2,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_HEX = re.compile(r"[\W0-9a-fA-Fn]*")
_SUBMODULE = re.compile(r"Subproject commit [0-9a-f]{40,64}(?:-dirty)?")
_SOURCE = re.compile(rf"\.(?:{SOURCE_EXTENSIONS})$", re.IGNORECASE)


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


@frozen
class DiffPieces:
    """One pass over a diff. Its iterators read files, so they are for a worker thread."""

    _diff: Diff
    _exclusions: Exclusions
    _outputs: OwnOutputs
    _base_rules: Exclusions | None  # if the change touches them
    _withheld: list[tuple[Reason, Sequence[int]]]  # the lines of deleted files, as hashes
    _recorded: dict[str, list[Hazard]]  # by path, in versions that the disk has superseded
    _met: set[Hazard] = Factory(set)  # those of them that are on disk too

    @classmethod
    async def of(cls, settings: Settings, diff: Diff, outputs: OwnOutputs) -> Self:
        exclusions = diff.reader.exclusions

        def hazards(change: Change) -> list[Hazard]:
            return list(hazards_in(_piece_of(exclusions, change, BUDGET), change))

        recorded = defaultdict(list)
        for hazard in chain.from_iterable(await diff.reader.map(hazards, diff.superseded)):
            recorded[hazard.path].append(hazard)
        base_rules = await _base_rules(settings, diff)
        return cls(diff, exclusions, outputs, base_rules, await _withheld_lines(diff), recorded)

    def tracked(self, changes: Iterable[Change], room: Room) -> Iterator[Item]:
        """`changes` have their hunks."""
        for change in changes:
            commits = _submodule_commits(change)
            if any(commit.endswith("-dirty") for commit in commits):
                # The edits inside a submodule are in no diff of ours.
                yield Omitted(f"{well_formed(change.new)}/", "nested-repository")
                if len(commits) == 2 and commits[1] == f"{commits[0]}-dirty":
                    continue
            item = self._screened(change, _piece_of(self._exclusions, change, room()))
            yield item
            yield from self._marked(change.new, hazards_in(item, change))

    def untracked(self, room: Room) -> Iterator[Item]:
        """And the files that git did not compare, each read for the reason: it may be no text."""
        for path in self._diff.huge:
            yield from self._from_disk(Change(path, path), 0)
        for path in self._diff.untracked:
            if path.endswith("/") and not is_outside(path):
                yield Omitted(well_formed(path), "nested-repository")
            else:
                yield from self._from_disk(Change(path, path, added=True), room())

    def superseded(self) -> Iterator[Hazard]:
        """After the others. A key that is gone from the disk is still in the commit."""
        for hazards in self._recorded.values():
            unmet = (hazard for hazard in hazards if hazard not in self._met)
            # It may be both staged and committed, and on another line in each.
            yield from {(one.kind, one.what, one.code or one.line): one for one in unmet}.values()

    def _from_disk(self, change: Change, room: int) -> Iterator[Item]:
        item = read_piece(self._exclusions, change.new, room, new=change.added)
        yield (item := self._screened(change, item))
        if isinstance(item, Omitted) and item.reason in UNSENT:
            text = unfiltered_text(self._exclusions.root / change.new)
            yield from self._marked(change.new, hazards_in_unsent(item.path, text))
        else:
            yield from self._marked(change.new, hazards_in(item, change))

    def _screened(self, change: Change, item: Piece | Omitted) -> Piece | Omitted:
        if change.new in self._diff.only_on_disk and change.new in self._outputs:
            return Omitted(item.path, "ignored")
        if change.added and isinstance(item, Piece) and (reason := self._moved(item)):
            item = Omitted(item.path, reason)
        if isinstance(item, Omitted):
            return evolve(item, by_change=self._hides_itself(change, item.reason))
        return item

    def _moved(self, new: Piece) -> Reason | None:
        """Git misses a rename to an untracked file, or among very many. Most old lines make one."""
        texts = {hash(line.text) for line in new.lines} if self._withheld else set()
        for reason, old in self._withheld:
            if 2 * len(texts) > len(old) and 2 * len(texts.intersection(old)) > len(old):
                return reason
        return None

    def _hides_itself(self, change: Change, reason: Reason) -> bool:
        """Whether the change brings in what keeps it from review."""
        refuses, before = self._exclusions.refuses, self._base_rules
        if change.deleted or reason not in ("excluded", "secret", "generated", "binary"):
            return False
        if reason == "binary":
            return change.was_text or (change.added and is_source(change.new))
        if reason == "generated" and change.added:  # by its header, or code under such a name
            return is_source(change.new) or not refuses(change.new)
        if reason == "excluded" and before:
            try:
                if not (before.forbids(change.old) or before.forbids(change.new)):
                    return True
            except InvalidInputError:  # the base's rules cannot be read, so all are new
                return True
        is_edited = change.hunks or change.needs_reading
        return bool(is_edited and refuses(change.new) and not refuses(change.old))

    def _marked(self, path: str, hazards: Iterable[Hazard]) -> Iterator[Hazard]:
        """Each with whether a commit would hold it."""
        for hazard in hazards:
            recorded = self._recorded.get(hazard.path, ())
            same = [one for one in recorded if is_same_hazard(one, hazard)]
            self._met.update(same)
            yield evolve(hazard, recorded=bool(same) or path not in self._diff.only_on_disk)


async def _base_rules(settings: Settings, diff: Diff) -> Exclusions | None:
    """The exclusions as they were before the change, if the change touches their files."""
    root, repository = diff.reader.exclusions.root, diff.reader.repository

    def is_rules(path: str) -> bool:
        return posixpath.basename(path) == FILE_NAME

    def place(path: str) -> Path:
        return Path(os.path.normpath(root / path))

    touched = [change for change in diff.changes if is_rules(change.new)]
    paths = [*(change.new for change in touched), *filter(is_rules, diff.untracked)]
    if not paths:
        return None
    old = {place(one.new): one.blobs[0] for one in touched if one.blobs and one.old == one.new}
    texts: dict[str, bytes] = {}
    if repository:
        await repository.read_blobs(old.values(), texts.__setitem__)
    rules = {file: texts.get(old.get(file, "")) for file in map(place, paths)}
    try:
        return Exclusions(settings, root, rules)
    except InvalidInputError:
        return Exclusions(settings, root, dict.fromkeys(rules))


async def _withheld_lines(diff: Diff) -> list[tuple[Reason, Sequence[int]]]:
    """Of each deleted file that may not be sent, as the filter would leave them."""

    def hashes(change: Change) -> Sequence[int]:
        texts, _ = _filtered([line.text for line in change.lines])
        return array("q", {hash(text) for text in texts if text})

    if not (diff.untracked or any(change.added for change in diff.changes)):
        return []
    forbids = diff.reader.exclusions.forbids
    gone = [(reason, one) for one in diff.changes if one.deleted and (reason := forbids(one.old))]
    lines = await diff.reader.map(hashes, [change for _, change in gone])
    return list(zip((reason for reason, _ in gone), lines, strict=True))


def _submodule_commits(change: Change) -> list[str]:
    texts = [line.text for line in change.hunks[0][:2]] if change.hunks else []
    return [text for text in texts if _SUBMODULE.fullmatch(text)]


def _piece_of(exclusions: Exclusions, change: Change, room: int) -> Piece | Omitted:
    path = well_formed(change.new)
    if reason := change.withheld_by(exclusions) or change.left_out or _unfit(change, room):
        return Omitted(path, reason)
    runs, redactions = [], []
    for hunk in change.hunks:
        lines = list(hunk)
        # Each side is filtered as the text that it is, since a secret may span lines.
        for other in "-+":
            places = [place for place, line in enumerate(hunk) if line.mark != other]
            texts, found = _filtered([hunk[place].text for place in places])
            for place, text in zip(places, texts, strict=True):
                if text != hunk[place].text:
                    lines[place] = hunk[place]._replace(text=text)
            redactions += [Redaction(path, hunk[places[at]].number, kind) for at, kind in found]
        runs.append(lines)
    note = change.note
    if change.is_link and runs:  # its one line is where it points
        note, runs = f"{note} to {runs[-1][-1].text}", []
    return Piece(
        path=path,
        kind="diff",
        body=numbered(*runs),
        note=note,
        redactions=tuple(dict.fromkeys(redactions)),
        policy=exclusions.policy(posixpath.normpath(change.new)),
    )


def _unfit(change: Change, room: int) -> Reason | None:
    lines = change.lines
    # A change that adds the mark to an old file must not hide behind it.
    marks = " +-" if change.added or change.deleted else " "
    opening = (line for line in lines[: 2 * MARKER_LINES] if line.number <= MARKER_LINES)
    if signed_by_generator(line.text for line in opening if line.mark in marks):
        return "generated"
    return "size" if sum(len(line.text) for line in lines) > room else None


def _filtered(texts: list[str]) -> tuple[list[str], list[tuple[int, str]]]:
    """The lines without their secrets, and the index and kind of each secret."""
    if not texts:
        return [], []
    clean = redact("\n".join(texts))
    texts, found = clean.text.split("\n"), [(one.line - 1, one.kind) for one in clean.found]
    # A hunk may begin inside a private key, below the line that says what it is.
    body = 0
    while body < len(texts) and _KEY_BODY.fullmatch(texts[body][:200]):
        body += 1
    if _HEX.fullmatch("".join(texts[:body])):  # checksums
        body = 0
    if "PRIVATE KEY" in "".join(texts[body + 1 : body + 2]):
        body += bool(_KEY_TAIL.fullmatch(texts[body][:200]))
    if body:
        return [REDACTED] * body + texts[body:], [(0, "part of a key"), *found]
    return texts, found
