"""From the changes in a diff to their pieces, and to what is left out and why."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import trio
from attrs import Factory, evolve, frozen

from askllm.context.attachment import BUDGET, Hazard, Piece, numbered
from askllm.context.diff import Diff
from askllm.context.exclusions import MARKER_LINES, Exclusions, is_outside, signed_by_generator
from askllm.context.files import OwnOutputs, read_piece, unfiltered_text
from askllm.context.hazards import UNSENT, hazards_in, hazards_in_unsent, is_same_hazard
from askllm.context.patch import Change
from askllm.context.rule_versions import RuleChange
from askllm.context.secret_rules import SOURCE_EXTENSIONS
from askllm.context.secrets import Found, redact
from askllm.core.receipt import Omitted, Reason
from askllm.core.text import REDACTED, well_formed

Item = Piece | Omitted | Hazard
Room = Callable[[], int]  # how many bytes the next piece may have

_HIDDEN = ("excluded", "secret", "generated")  # by a name, a rule or a header

# A line from the body of a PEM block, bare or as a string in code.
_KEY_BODY = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{60,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_KEY_TAIL = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{2,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_HEX = re.compile(r"[\W0-9a-fA-Fn]*")
_SUBMODULE = re.compile(r"Subproject commit [0-9a-f]{40,64}(?:-dirty)?")
_SOURCE = re.compile(rf"\.(?:{SOURCE_EXTENSIONS})$", re.IGNORECASE)


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


class _Deleted(NamedTuple):
    reason: Reason | None  # why it may not be sent
    lines: Sequence[int]  # as hashes, after the filter

    def has_become(self, new: set[int]) -> bool:
        """Git misses a rename to an untracked file, or among very many. Most old lines make one."""
        half = len(self.lines) / 2
        return len(new) > half and len(new.intersection(self.lines)) > half


@frozen
class DiffPieces:
    """One pass over a diff. Its iterators read files, so they are for a worker thread."""

    _diff: Diff
    _exclusions: Exclusions
    _outputs: OwnOutputs
    _rule_change: RuleChange | None
    _deleted: list[_Deleted]
    _recorded: dict[str, list[Hazard]]  # by path, in versions that the disk has superseded
    _met: set[Hazard] = Factory(set)  # those of them that are on disk too

    @classmethod
    async def of(cls, diff: Diff, rule_change: RuleChange | None, outputs: OwnOutputs) -> Self:
        exclusions = diff.reader.exclusions

        def hazards(change: Change) -> list[Hazard]:
            return list(hazards_in(_piece_of(exclusions, change, BUDGET), change))

        recorded = defaultdict(list)
        for hazard in chain.from_iterable(await diff.reader.map(hazards, diff.superseded)):
            if not exclusions.excludes(hazard.path):
                recorded[hazard.path].append(hazard)
        return cls(diff, exclusions, outputs, rule_change, await _deleted_files(diff), recorded)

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
        item = self._screened(change, item)
        if isinstance(item, Piece) or item.reason not in (*UNSENT, *_HIDDEN):
            yield item
            yield from self._marked(change.new, hazards_in(item, change))
            return
        is_wanted = item.reason != "excluded" or self._deleted
        text = unfiltered_text(self._exclusions.root / change.new) if is_wanted else ""
        is_hidden = item.reason in _HIDDEN and self._was_in_view(text)
        yield evolve(item, by_change=True) if is_hidden else item
        yield from self._marked(change.new, hazards_in_unsent(item, text))

    def _was_in_view(self, text: str) -> bool:
        """Whether this is a deleted file that could be sent, moved without git and edited."""
        lines = _hashes(redact(text).text.split("\n")) if self._deleted else set()
        moved = (old for old in self._deleted if not old.reason and old.has_become(lines))
        return any(lines != set(old.lines) for old in moved)

    def _screened(self, change: Change, item: Piece | Omitted) -> Piece | Omitted:
        if change.new in self._diff.only_on_disk and change.new in self._outputs:
            return Omitted(item.path, "ignored")
        if change.added and isinstance(item, Piece) and self._deleted:
            lines = _hashes(line.text for line in item.lines)
            reasons = (old.reason for old in self._deleted if old.reason and old.has_become(lines))
            if reason := next(reasons, None):
                item = Omitted(item.path, reason)
        if isinstance(item, Omitted):
            return evolve(item, by_change=self._hides_itself(change, item.reason))
        return item

    def _hides_itself(self, change: Change, reason: Reason) -> bool:
        """Whether the change brings in what keeps it from review."""
        refuses = self._exclusions.refuses
        if change.deleted or reason not in (*_HIDDEN, "binary"):
            return False
        if reason == "binary":
            return change.was_text or (change.added and is_source(change.new))
        if reason == "generated" and change.added:  # by its header, or code under such a name
            return is_source(change.new) or not refuses(change.new)
        if reason == "excluded" and self._rule_change and self._rule_change.hides(change):
            return True
        is_edited = change.hunks or change.needs_reading
        return bool(is_edited and refuses(change.new) and not refuses(change.old))

    def _marked(self, path: str, hazards: Iterable[Hazard]) -> Iterator[Hazard]:
        """Each with whether a commit would hold it. An excluded file has none."""
        for hazard in hazards:
            recorded = self._recorded.get(hazard.path, ())
            same = [one for one in recorded if is_same_hazard(one, hazard)]
            self._met.update(same)
            if not self._exclusions.excludes(path):
                yield evolve(hazard, recorded=bool(same) or path not in self._diff.only_on_disk)


async def _deleted_files(diff: Diff) -> list[_Deleted]:
    """Those that a new file may be. One that may be sent matters only if a new one may not."""
    exclusions = diff.reader.exclusions

    def summary(change: Change) -> _Deleted:
        texts, _ = _filtered([line.text for line in change.lines])
        return _Deleted(exclusions.forbids(change.old), array("q", _hashes(texts)))

    def wanted() -> list[Change]:
        if not (gone := [change for change in diff.changes if change.deleted]):
            return []
        if any(exclusions.refuses(path) in _HIDDEN for path in diff.untracked):
            return gone
        has_new = diff.untracked or any(change.added for change in diff.changes)
        return [change for change in gone if has_new and exclusions.forbids(change.old)]

    return await diff.reader.map(summary, await trio.to_thread.run_sync(wanted))


def _hashes(texts: Iterable[str]) -> set[int]:
    return {hash(text) for text in texts if text}


def _submodule_commits(change: Change) -> list[str]:
    texts = [line.text for line in change.hunks[0][:2]] if change.hunks else []
    return [text for text in texts if _SUBMODULE.fullmatch(text)]


def _piece_of(exclusions: Exclusions, change: Change, room: int) -> Piece | Omitted:
    path = well_formed(change.new)
    if reason := change.withheld_by(exclusions) or change.left_out or _unfit(change, room):
        return Omitted(path, reason)
    runs, secrets = [], []
    for hunk in change.hunks:
        lines = list(hunk)
        # Each side is filtered as the text that it is, since a secret may span lines.
        for other in "-+":
            places = [place for place, line in enumerate(hunk) if line.mark != other]
            texts, found = _filtered([hunk[place].text for place in places])
            for place, text in zip(places, texts, strict=True):
                if text != hunk[place].text:
                    lines[place] = hunk[place]._replace(text=text)
            secrets += [evolve(one, line=hunk[places[one.line - 1]].number) for one in found]
        runs.append(lines)
    note = change.note
    if change.is_link and runs:  # its one line is where it points
        note, runs = f"{note} to {runs[-1][-1].text}", []
    return Piece(
        path=path,
        kind="diff",
        body=numbered(*runs),
        note=note,
        secrets=tuple(dict.fromkeys(secrets)),
        policy=change.policy_in(exclusions),
    )


def _unfit(change: Change, room: int) -> Reason | None:
    lines = change.lines
    # A change that adds the mark to an old file must not hide behind it.
    marks = " +-" if change.added or change.deleted else " "
    opening = (line for line in lines[: 2 * MARKER_LINES] if line.number <= MARKER_LINES)
    if signed_by_generator(line.text for line in opening if line.mark in marks):
        return "generated"
    return "size" if sum(len(line.text) for line in lines) > room else None


def _filtered(texts: list[str]) -> tuple[list[str], list[Found]]:
    """The lines without their secrets, and those secrets."""
    if not texts:
        return [], []
    clean = redact("\n".join(texts))
    texts, found = clean.text.split("\n"), list(clean.found)
    # A hunk may begin inside a private key, below the line that says what it is.
    body = 0
    while body < len(texts) and _KEY_BODY.fullmatch(texts[body][:200]):
        body += 1
    if _HEX.fullmatch("".join(texts[:body])):  # checksums
        body = 0
    if "PRIVATE KEY" in "".join(texts[body + 1 : body + 2]):
        body += bool(_KEY_TAIL.fullmatch(texts[body][:200]))
    if body:
        return [REDACTED] * body + texts[body:], [Found("part of a key", 1), *found]
    return texts, found
