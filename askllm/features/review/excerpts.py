"""Lines chosen from files, as pieces whose cost is known at every step."""

from collections.abc import Iterable
from itertools import groupby

from attrs import Factory, define

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.exclusions import Exclusions
from askllm.context.policy import Policy
from askllm.context.visibility import File
from askllm.core.receipt import Related

_WIDEST = 200  # characters of a line
_GAP_BYTES = 4


@define
class _Excerpt:
    file: File
    policy: Policy
    lines: dict[int, str] = Factory(dict)
    notes: list[str] = Factory(list)


@define
class Excerpts:
    _related: Related
    _exclusions: Exclusions
    cost: int = 0  # never less than that of the pieces
    _files: dict[str, _Excerpt] = Factory(dict)

    def add(
        self,
        file: File,
        numbers: Iterable[int],
        most: int,
        note: str = "",
        column: int = 0,
        policy: Policy | None = None,
    ) -> bool:
        """All of the lines, unless the cost would pass `most`. `policy` binds them too."""
        known = self._files.get(file.path)
        excerpt = known or _Excerpt(file, self._exclusions.policy(file.path))
        new = {
            number: _clipped(file.lines[number - 1], column)
            for number in numbers
            if 0 < number <= len(file.lines) and number not in excerpt.lines
        }
        more = sum(len(f"{number}| {text}\n".encode()) for number, text in new.items())
        more += sum(_GAP_BYTES for n in new if n - 1 not in new and n - 1 not in excerpt.lines)
        if not known:
            more += Piece(
                path=file.path, kind="file", body="", related=self._related, note=" "
            ).cost
        if is_news := note and note not in excerpt.notes:
            more += len(ascii(note))
        if self.cost + more > most:
            return False
        self.cost += more
        self._files[file.path] = excerpt
        excerpt.lines |= new
        excerpt.notes += [note] if is_news else []
        if policy:
            excerpt.policy = excerpt.policy.joined(policy)
        return True

    def pieces(self) -> list[Piece]:
        return [self._piece(excerpt) for excerpt in self._files.values() if excerpt.lines]

    def _piece(self, excerpt: _Excerpt) -> Piece:
        file = excerpt.file
        neighbours = groupby(enumerate(sorted(excerpt.lines)), key=lambda pair: pair[1] - pair[0])
        runs = [[Line(n, " ", excerpt.lines[n]) for _, n in run] for _, run in neighbours]
        found = (one for run in runs for one in file.redactions(run[0].number, run[-1].number))
        return Piece(
            path=file.path,
            kind="file",
            body=numbered(*runs),
            note=", ".join(excerpt.notes),
            related=self._related,
            redactions=tuple(dict.fromkeys(found)),
            policy=excerpt.policy,
        )


def _clipped(text: str, column: int) -> str:
    start = max(0, min(column - _WIDEST // 3, len(text) - _WIDEST))
    return "…" * (start > 0) + text[start : start + _WIDEST] + "…" * (start + _WIDEST < len(text))
