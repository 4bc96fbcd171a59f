"""A Jupyter notebook without what running it left there. Every line keeps its number."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from askllm.context.attachment import Line, Piece
from askllm.context.secrets import redact
from askllm.context.versions import Versions

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')
_OUTPUTS = re.compile(r"\s*:\s*\[")
_COUNT = re.compile(r"\s*:\s*(?:\d+|null),?")
_CELL_DEPTH = 3  # in the notebook, its `cells`, and one of those
# A line of a cell's source is a string alone, and so cannot look like these.
_PLAINLY_OUTPUT = re.compile(
    r'\s*"(?:image/\w+": "[\w+/=\\]*"|execution_count": (?:\d+|null)),?\s*'
)


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def without_outputs(piece: Piece, versions: Versions | None) -> Piece:
    """`piece` itself if it has none. Without `versions`, only pictures and counters are known."""
    old, new = map(_cut_lines, versions) if versions else ({}, {})

    def kept(line: Line) -> Line | None:
        if not versions:
            return None if _PLAINLY_OUTPUT.fullmatch(line.text) else line
        text = (old if line.mark == "-" else new).get(line.number)
        if text is None:
            return line
        return line._replace(text=redact(text).text) if text.strip() else None

    before = piece.runs
    after = [list(map(kept, run)) for run in before]
    if after == before:
        return piece
    runs = [[*filter(None, lines)] for run in after for _, lines in groupby(run, bool)]
    runs = [run for run in runs if run and (piece.kind == "file" or _changes_something(run))]
    return piece.with_runs(runs, "without outputs")


def _changes_something(run: list[Line]) -> bool:
    old, new = ([line.text for line in run if line.mark != mark] for mark in "+-")
    return old != new


def _cut_lines(lines: list[str]) -> dict[int, str]:
    """What is left of each line that holds output, by its number."""
    text = "\n".join(lines)
    try:
        json.loads(text)
    except (ValueError, RecursionError):  # then the damage is what a reviewer should see
        return {}
    parts, at = list[str](), 0
    for start, end in _outputs(text):
        parts += text[at:start], "\n" * text.count("\n", start, end)
        at = end
    left = "".join([*parts, text[at:]]).split("\n")
    return {n: cut for n, (cut, line) in enumerate(zip(left, lines, strict=True), 1) if cut != line}


def _outputs(text: str) -> Iterator[tuple[int, int]]:
    depth, section, start = 0, "", None
    for token in _TOKEN.finditer(text):
        word = token[0]
        depth += (word in ("[", "{")) - (word in ("]", "}"))
        if depth == 1 and word[0] == '"':
            section = word
        elif depth == _CELL_DEPTH and section == '"cells"':
            if start is not None:
                yield start, token.end() + text.startswith(",", token.end())
                start = None
            elif word == '"outputs"' and _OUTPUTS.match(text, token.end()):
                start = token.start()
            elif word == '"execution_count"' and (count := _COUNT.match(text, token.end())):
                yield token.start(), count.end()
