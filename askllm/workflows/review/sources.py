"""Where a quotation is looked for: the file named, as sent and then on disk; then other files."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from attrs import evolve

from askllm.context.attachment import Attachment, Line
from askllm.core.findings import Citation, Place
from askllm.workflows.review.citations import Source, cite


class Sources:
    def __init__(self, attachment: Attachment) -> None:
        self._root = attachment.root.as_posix()
        self._sent: dict[str, list[Source]] = defaultdict(list)
        self._now: dict[str, dict[int, int]] = defaultdict(dict)
        for piece in attachment.pieces:
            for run in piece.runs:
                self._now[piece.path] |= _lines_now(run)
            kept = [(line.number, line.text) for line in piece.lines if line.mark != "-"]
            old = [row for run in piece.runs for row in _before_the_change(run)]
            self._sent[piece.path] += (Source(piece.path, kept), Source(piece.path, old, True))

    def path_of(self, named: str) -> str:
        """The path that a reviewer means by `b/src/x.py`, `/project/src/x.py` or `x.py`."""
        if named in self._sent:
            return named
        path = named.strip().replace("\\", "/").removeprefix(f"{self._root}/").removeprefix("./")
        for candidate in (path, path.removeprefix("a/"), path.removeprefix("b/")):
            if candidate in self._sent:
                return candidate
        return path

    def cite(
        self, evidence: str, file: str | None, line: int | None, on_disk: Mapping[str, Source]
    ) -> tuple[Citation, Place | None]:
        path = self.path_of(file or "")
        # A bare name stands for each file that was sent under it.
        named = [sent for sent in self._sent if sent == path or sent.endswith(f"/{path}")]
        named.sort(key=len)
        sources = [source for sent in named for source in self._sent[sent]]
        if path in on_disk:
            sources.append(on_disk[path])
        citation, place = cite(evidence, line, sources)
        if not place:
            others = [each for sent in self._sent if sent not in named for each in self._sent[sent]]
            citation, place = cite(evidence, line, others)
            citation = "moved" if place and file else citation
        if place and place.removed:
            now = self._now[place.file]
            lines = (now[n] for n in range(place.line, place.end_line + 1) if n in now)
            place = evolve(place, line_now=next(lines, None))
        return citation, place


def _lines_now(run: Sequence[Line]) -> dict[int, int]:
    """For each removed line, the line that follows it now, or else the last one before it."""
    following = next((line.number for line in reversed(run) if line.mark != "-"), None)
    now = {}
    for line in reversed(run):
        if line.mark == "-":
            now[line.number] = following or max(1, run[0].number - 1)
        else:
            following = line.number
    return now


def _before_the_change(run: Sequence[Line]) -> list[tuple[int, str]]:
    """A hunk that removes something, as it was. Only its removed lines carry their old numbers."""
    lines = [line for line in run if line.mark != "+"]
    for index, line in enumerate(lines):
        if line.mark == "-":
            return list(enumerate((each.text for each in lines), line.number - index))
    return []
