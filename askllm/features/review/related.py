"""The context of each part: uses, surroundings, intent, rules and lock files, within a budget.

It is looked up once for all parts, in the tree under review and behind the filter.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

from attrs import Factory, define, evolve, frozen

from askllm.actors.browsing import BROWSE
from askllm.context.attachment import FRAME_BYTES, Attachment, Piece
from askllm.context.exclusions import Exclusions
from askllm.context.given_patch import read_given_patch
from askllm.context.trees import Tree, in_thread
from askllm.context.visibility import File, Visibility
from askllm.core.errors import AskError
from askllm.core.requests import ReviewRequest
from askllm.core.settings import Settings
from askllm.features.review.altered import (
    Altered,
    Versions,
    is_deleted,
    is_made_by,
    marks_of,
    moved_file,
    numbers_of,
)
from askllm.features.review.excerpts import Excerpts
from askllm.features.review.guides import (
    Guide,
    at_base,
    ignored_guide,
    intent_of,
    rules_of,
    shared_out,
)
from askllm.features.review.likeness import LIKELY
from askllm.features.review.pacing import TimeLimit
from askllm.features.review.result import Trivial
from askllm.features.review.uses import Found, Need, Use, find_uses, read_files
from askllm.system.tasks import gather

LEAST_BUDGET = 12_000  # bytes
SECONDS = 20

_SHORT = 40  # lines of a definition that is shown whole
_LONGEST_CALL = 6  # lines
_CALLERS_OF_A_BODY = 3


@frozen
class Related:
    pieces: tuple[Piece, ...] = ()
    left_out: int = 0  # places for which there was no room
    warnings: tuple[str, ...] = ()
    gap: str = ""  # the one of them that says why the search is incomplete


@define
class _Known:
    """Filled step by step, so that what is there when time runs out is still sent."""

    exclusions: Exclusions
    intent: list[Piece] = Factory(list)
    rules: list[Guide] = Factory(list)
    changed: dict[str, Versions] = Factory(dict)  # those of which more may be shown
    uses: list[list[Found]] = Factory(list)  # by part
    gap: str = ""


async def related_to(
    settings: Settings,
    request: ReviewRequest,
    code: Attachment,
    parts: Sequence[Sequence[Piece]],
    lock_files: Sequence[Piece],
    room: int,
    trivial: Sequence[Trivial] = (),
    *,
    visibility: Visibility | None = None,
    seconds: float = SECONDS,
) -> list[Related]:
    """One for each part. `room` is the most that a part and its context may cost together."""
    if not parts:
        return []
    if not visibility:
        exclusions = await in_thread(Exclusions, settings, code.root)
        visibility = Visibility(exclusions, omitted=code.omitted)
    known, limit = _Known(visibility.exclusions), TimeLimit(seconds)
    try:
        changed = None
        with limit.until(1):
            tree, changed = await _look_up(known, settings, request, code, visibility)
        if changed is not None and not _wants_attachments_alone(settings, request):
            altered = await _alterations(known, changed, trivial, limit)
            if needs := await in_thread(_needs, altered, parts, room):
                known.uses = await find_uses(tree, needs, changed, limit)
    except AskError as error:
        known.gap = f"Related code could not be looked up: {error}"
    if limit.is_reached and not known.gap:
        known.gap = (
            f"The search for related code was stopped at its limit of {round(seconds, 1):g} s. "
            "Reviewers got what it had found, and may miss a stale use."
        )

    def fit() -> list[Related]:
        uses, locks = known.uses or [[] for _ in parts], _locks_by_part(lock_files, parts)
        rows = zip(parts, uses, locks, strict=True)
        return [_fitted(known, part, found, own, room) for part, found, own in rows]

    return await in_thread(fit)


async def _look_up(
    known: _Known,
    settings: Settings,
    request: ReviewRequest,
    code: Attachment,
    visibility: Visibility,
) -> tuple[Tree, dict[str, Versions]]:
    compared = code.compared
    ends = (compared, at_base(compared)) if compared and compared.base else (compared,)
    trees = await gather(partial(Tree.open, settings, visibility, each) for each in ends)
    tree, base = trees[0], trees[-1]
    known.intent = await intent_of(request.intent, tree)
    pieces = [piece for piece in code.pieces if _is_change(piece)]
    files: dict[str, File] = {}
    for source, is_gone in ((tree, False), (base, True)):
        paths = [piece.path for piece in pieces if is_deleted(piece) == is_gone]
        files |= {file.path: file async for file in read_files(source, paths)}

    def versions() -> dict[str, Versions]:
        of = partial(Versions.of, may_be_unapplied=not compared)
        return {piece.path: of(piece, files.get(piece.path)) for piece in pieces}

    changed = await in_thread(versions)
    if not compared or compared.base:  # before the first commit, all rules are the change's own
        paths = [piece.path for piece in code.pieces]
        if compared and compared.target not in (None, compared.base):
            base = await Tree.open(settings, visibility, evolve(compared, head=compared.target))
        patch, whole = code.selection.patch, []
        if patch and request.paths and not compared:
            whole = await read_given_patch(patch, visibility.exclusions, tree.repository, None)
        known.rules = await rules_of(base, paths, {} if compared else changed, whole)
        touched = {*changed, *(one.new for one in whole)}
        if not (".gitignore" in touched or (compared and compared.target)):
            known.rules += await ignored_guide(tree, known.rules)
    return tree, changed


async def _alterations(
    known: _Known, changed: dict[str, Versions], trivial: Sequence[Trivial], limit: TimeLimit
) -> list[Altered]:
    def moved() -> list[Altered]:
        return [
            moved_file(one.path, one.was or one.path, known.exclusions.policy(one.path))
            for one in trivial
            if (one.was or one.why == "deleted") and one.path not in changed
        ]

    altered = await in_thread(moved)
    for one, found in await limit.each(lambda one: [*one.altered()], [*changed.values()], 0.5):
        altered += found
        if one.is_whole:
            known.changed[one.piece.path] = one
    return altered


def _is_change(piece: Piece) -> bool:
    return piece.kind == "diff" or any(line.mark != " " for line in piece.lines)


def _wants_attachments_alone(settings: Settings, request: ReviewRequest) -> bool:
    """A project that says so is obeyed by the tree, folder by folder."""
    if request.browse:
        return request.browse == "none"
    return settings.text(BROWSE).lower() == "none" or settings.is_in_doubt(BROWSE)


def _needs(altered: Iterable[Altered], parts: Sequence[Sequence[Piece]], room: int) -> list[Need]:
    """Uses go with the lines that alter the definition; those of a bare rename, with the first."""
    places = defaultdict(list)
    for at, part in enumerate(parts):
        for piece in part:
            places[piece.path].append((at, marks_of(piece)))
    needs = [Need([], _budget(part, room)) for part in parts]
    for one in altered:
        holding = places[one.path]
        chosen = {at for at, marks in holding if is_made_by(one, marks)}
        # A file that is in no part was left unread, unless it has only moved.
        for at in chosen or [at for at, _ in holding[:1]] or [0] * (one.old is None):
            needs[at].altered.append(one)
    return needs if any(need.altered for need in needs) else []


def _locks_by_part(locks: Sequence[Piece], parts: Sequence[Sequence[Piece]]) -> list[list[Piece]]:
    """Each goes once, with a part that has a file of its folder if there is one."""
    first = {p.path.rpartition("/")[0]: at for at in reversed(range(len(parts))) for p in parts[at]}
    shares: list[list[Piece]] = [[] for _ in parts]
    for lock in locks:
        shares[first.get(lock.path.rpartition("/")[0], 0)].append(lock)
    return shares


def _budget(part: Sequence[Piece], room: int) -> int:
    spare = room - FRAME_BYTES - sum(piece.cost for piece in part)
    return max(0, min(max(LEAST_BUDGET, sum(piece.size for piece in part) // 2), spare))


def _fitted(
    known: _Known, part: Sequence[Piece], found: list[Found], locks: list[Piece], room: int
) -> Related:
    budget = _budget(part, room)
    attached = {piece.path for piece in part if not _is_change(piece)}
    rules = [
        guide.piece
        for guide in known.rules
        if guide.piece.path not in attached and any(p.path.startswith(guide.folder) for p in part)
    ]
    # However many uses there are, each kind of text keeps a share.
    texts = known.intent, rules, locks
    needs = [sum(piece.cost for piece in pieces) for pieces in texts]
    kept = [min(need, budget // share) for need, share in zip(needs, (8, 4, 8), strict=True)]
    code = _Code(known, part, budget - sum(kept))
    code.add_stale_uses(found)
    # What is only nice to have leaves the texts up to half of the budget.
    code.room = budget - max(sum(kept), min(sum(needs), budget // 2))
    code.add_callers(found)
    code.add_surroundings()
    pieces = [*code.uses.pieces(), *code.surroundings.pieces()]
    left_out = code.left_out + sum(one.unread for one in found)
    warnings = [known.gap] if known.gap else []
    for at, whole in enumerate(texts):
        spare = budget - sum(piece.cost for piece in pieces) - sum(kept[at + 1 :])
        spare = max(kept[at], spare // 2) if at == 0 and rules else spare
        for piece, cut in zip(whole, shared_out(whole, spare), strict=True):
            pieces += [cut] if cut else []
            left_out += cut is not piece
            if cut is not piece and piece.related != "intent":
                got = "got only its start" if cut else "did not get it"
                warnings.append(f"There was no room for all of {piece.path}: reviewers {got}.")
    return Related(tuple(pieces), left_out, tuple(warnings), known.gap)


class _Code:
    """The uses and surroundings of one part."""

    def __init__(self, known: _Known, part: Sequence[Piece], room: int) -> None:
        self.room, self.left_out = room, 0
        self.uses = Excerpts("uses", known.exclusions)
        self.surroundings = Excerpts("surroundings", known.exclusions)
        self._part, self._changed = part, known.changed
        self._shown = {(p.path, number) for p in part for number in numbers_of(p, " +")}

    def add_stale_uses(self, found: list[Found]) -> None:
        """Every use gets one line before any gets more."""
        uses = self._ranked(one.uses for one in found if one.uses and one.uses[0].of.breaks)
        in_code = [use for use in uses if use.mention.role not in ("comment", "string")]
        first = [use for use in uses if use.score >= LIKELY]
        first += (use for use in in_code if 0 < use.score < LIKELY)
        shown = [use for use in first if self._add(use, 0, self.room)]
        for reach in (1, 2):
            for use in shown:
                if use.score >= LIKELY:
                    self._add(use, reach, self.room if reach == 1 else self.room * 2 // 3)
        rest = {id(use) for use in uses} - {id(use) for use in first}
        doubtful = [use for use in uses if id(use) in rest]
        most = min(self.room, self.uses.cost + self.room // 4)
        self.left_out += len(first) - len(shown) + sum(not self._add(u, 0, most) for u in doubtful)

    def add_callers(self, found: list[Found]) -> None:
        callers = (
            [use for use in one.uses if use.score > LIKELY and use.mention.role != "definition"]
            for one in found
            if one.uses and not one.uses[0].of.breaks
        )
        best = [self._ranked([uses])[:_CALLERS_OF_A_BODY] for uses in callers]
        most = self.uses.cost + (self.room - self.uses.cost) // 2
        self.left_out += sum(not self._add(use, 2, most) for use in self._ranked(best))

    def add_surroundings(self) -> None:
        """Every signature before any whole definition."""
        most, short = self.room - self.uses.cost, []
        for piece in self._part:
            versions = self._changed.get(piece.path)
            if not versions or (piece is versions.piece and not versions.before):  # all is shown
                continue
            file = versions.after
            for holding in versions.around(piece):
                for one in holding:
                    lines = range(one.first, min(one.signature_end, one.first + _SHORT) + 1)
                    if any((piece.path, number) not in self._shown for number in lines):
                        self.left_out += not self.surroundings.add(file, lines, most)
                inner = next((one for one in holding if one.kind == "function"), holding[0])
                if inner.last - inner.first < _SHORT:
                    short.append((file, range(inner.first, inner.last + 1)))
        for file, lines in short:
            if any((file.path, number) not in self._shown for number in lines):
                self.left_out += not self.surroundings.add(file, lines, most)

    def _ranked(self, groups: Iterable[list[Use]]) -> list[Use]:
        """The likeliest first; among equals, each definition in its turn."""
        new = (
            [u for u in uses if (u.file.path, u.mention.line) not in self._shown] for uses in groups
        )
        turns = chain.from_iterable(enumerate(sorted(uses, key=lambda u: -u.score)) for uses in new)

        def rank(turn: tuple[int, Use]) -> tuple[bool, int, int]:
            return turn[1].score < LIKELY, turn[0] // 5, -turn[1].score

        return [use for _, use in sorted(turns, key=rank)]

    def _add(self, use: Use, reach: int, most: int) -> bool:
        """With a `reach` of 1 the whole call, and with 2 the lines beside it."""
        first = use.mention.line
        last = min(use.mention.last, first + _LONGEST_CALL) if reach else first
        lines = range(first - 1, last + 2) if reach == 2 else range(first, last + 1)
        note = f"{use.of.name} ({use.of.how})"
        return self.uses.add(use.file, lines, most, note, use.mention.column, use.of.policy)
