"""Finding the lines of a tree that match a regular expression.

Only filtered text is matched, so that a right guess at a secret and a wrong one get one answer.
To spare filtering every file, git first rules out those that lack a word that any match needs.
"""

import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import trio

from askllm.context.listing import Needles
from askllm.context.trees import Tree, in_thread
from askllm.context.visibility import File
from askllm.core.receipt import Redaction
from askllm.system.process import Child, Command, open_child

SECONDS = 10
LONGEST_PATTERN = 1000

_SHOWN = 300  # characters of a line
_MATCHER = str(Path(__file__).with_name("matcher.py"))


class SearchError(Exception):
    """Says what to do about it, in words that a model may be given."""


class Hit(NamedTuple):
    path: str
    line: int
    column: int  # where `text` begins: above 1 in a long line
    text: str
    is_cut: bool
    redactions: list[Redaction]


async def search(
    tree: Tree, pattern: str, paths: Sequence[str], most: int
) -> tuple[list[Hit], str]:
    """The first `most` matching lines, in the order of `paths`, and why not, if time ran out."""
    if len(pattern) > LONGEST_PATTERN:
        raise SearchError(f"The pattern is over {LONGEST_PATTERN:,} characters. Shorten it.")
    # Windows cannot start Python without SYSTEMROOT.
    env = {k: v for k, v in tree.settings.environ.items() if k in ("SYSTEMROOT", "LD_LIBRARY_PATH")}
    command = Command((sys.executable, "-I", "-S", "-W", "ignore", _MATCHER), env)
    hits: list[Hit] = []
    with trio.move_on_after(SECONDS):
        async with open_child(command) as matcher:
            await _add_hits(hits, matcher, tree, pattern, paths, most)
            return hits, ""
    stopped = (
        f"The search was stopped at its limit of {SECONDS} s. "
        "Give a simpler pattern with a plain word in it, or a narrower `path`."
    )
    if not hits:
        raise SearchError(stopped)
    return hits, stopped


async def _add_hits(
    hits: list[Hit], matcher: Child, tree: Tree, pattern: str, paths: Sequence[str], most: int
) -> None:
    told = await _ask(matcher, json.dumps(pattern).encode())
    if "error" in told:
        raise SearchError(
            f"The pattern is no regular expression: {told['error']}. "
            "Put a backslash before a sign that stands for itself."
        )
    needles = Needles(**told) if told["words"] or told["or_foreign"] else None
    async with contextlib.aclosing(tree.files(paths, needles)) as batches:
        async for files in batches:
            message = msgspec.json.encode([most - len(hits), [file.text for file in files]])
            hits += await in_thread(_described, files, await _ask(matcher, message))
            if len(hits) >= most:
                break


async def _ask(matcher: Child, message: bytes) -> Any:
    await matcher.send(message + b"\n")
    if line := await anext(matcher.lines, None):
        return json.loads(line)
    raise SearchError("The search needed too much memory. Give a simpler pattern.")


def _described(files: list[File], matches: list[list[int]]) -> list[Hit]:
    hits = []
    for place, number, column in matches:
        file = files[place]
        line = file.lines[number - 1]
        start = max(0, min(column - _SHOWN // 3, len(line) - _SHOWN))
        text, is_cut = line[start : start + _SHOWN], start + _SHOWN < len(line)
        hits.append(
            Hit(file.path, number, start + 1, text, is_cut, file.redactions(number, number))
        )
    return hits
