"""The reader's four tools: from a model's arguments to a page of the tree."""

import contextlib
import difflib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import chain, groupby, islice
from typing import Any

from askllm.context import history
from askllm.context.exclusions import is_outside
from askllm.context.files import LeftOutError
from askllm.context.git import LARGEST_FILE
from askllm.context.images import media_type
from askllm.context.pages import (
    LAST_PAGE,
    NAMES,
    RefusalError,
    Row,
    Served,
    lines_of,
    page_of,
    shown,
)
from askllm.context.patterns import PatternError, alternatives
from askllm.context.search import Hit, SearchError, search
from askllm.context.secrets import redact
from askllm.context.selection import Span, split_range
from askllm.context.trees import Tree, in_thread
from askllm.context.wildcards import glob_matcher, has_wildcard
from askllm.core.limits import IMAGE_BYTES
from askllm.core.reader import Image, Reply
from askllm.core.receipt import Omitted, Reason, Sent
from askllm.core.text import well_formed

MATCHES = 100  # to a page
FLAT_LISTING = 500  # files. A folder that holds more is listed one level deep.

_LONGEST_PATH = 1024
_WHY: dict[Reason, str] = {
    "secret": "is withheld: it is a file of secrets",
    "excluded": "is withheld: the project's rules exclude it",
    "outside": "is withheld: it leads outside the project, at whose root a path starts",
    "ignored": "is withheld: it is git's own, or git ignores it",
    "binary": "is not text",
    "size": f"is over {LARGEST_FILE // 2**20} MiB, which is too large to read",
    "unreadable": "cannot be read",
}


class Arguments:
    """As a model gave them. What can mean only one thing is taken to mean it."""

    def __init__(self, given: Any) -> None:
        if isinstance(given, str):
            with contextlib.suppress(ValueError, RecursionError):
                given = json.loads(given or "{}")
        if not isinstance(given, Mapping | None):
            raise RefusalError("The arguments must be a JSON object.")
        self._given = {k: v for k, v in (given or {}).items() if v not in (None, "")}

    def text(self, *names: str) -> str:
        """By the first of `names`. The others are what the vendors' own tools call it."""
        value = next((self._given[name] for name in names if name in self._given), "")
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise RefusalError(f"`{names[0]}` must be a string.")
        return str(value)

    def number(self, *names: str) -> int | None:
        """None also for 0 and -1, which models give for "no limit"."""
        value = next((self._given[name] for name in names if name in self._given), 0)
        if not (found := re.fullmatch(r"\s*(-?\d{1,18})(?:\.0*)?\s*", str(value))):
            raise RefusalError(f"`{names[0]}` must be a whole number.")
        return max(int(found[1]), 0) or None

    @property
    def path(self) -> str:
        return self.text("path", "file_path", "file", "dir_path", "glob")

    @property
    def pattern(self) -> str:
        return self.text("pattern", "query", "regex")

    @property
    def lines(self) -> tuple[int | None, int | None]:
        start, end = self.number("start", "start_line", "offset"), self.number("end", "end_line")
        if start and end and end < start:
            raise RefusalError("`end` is before `start`. Both are line numbers.")
        return start, end

    @property
    def page(self) -> int:
        if (page := self.number("page") or 1) > LAST_PAGE:
            raise RefusalError(f"No reply has more than {LAST_PAGE} pages. Ask for less.")
        return page


def placed(tree: Tree, given: str) -> str:
    """A path as the tree spells it."""
    if len(given) > _LONGEST_PATH or "\0" in given:
        raise RefusalError("`path` is no path that a file can have.")
    if tree.has(given):  # its backslash or its space is part of the name
        return given
    exclusions = tree.visibility.exclusions
    name = well_formed(given).strip().removeprefix("file://").replace("\\", "/")
    absolute = os.path.normpath(tree.root / name)
    try:
        path = exclusions.relative(absolute)
        if is_outside(path) and os.path.isabs(name):
            path = exclusions.target(absolute)  # the workspace may be named by way of a link
    except ValueError:  # another drive
        return ".."
    # `/src` is no folder of this machine, but is one of the project.
    first = name.lstrip("/").partition("/")[0]
    if is_outside(path) and name.startswith("/") and (not first or tree.has(first)):
        path = posixpath.normpath(name.lstrip("/"))
    return "" if path == "." else tree.spelling(path)


def activity_of(tree: Tree, tool: str, arguments: Arguments) -> str:
    """For the person who waits."""
    place = placed(tree, arguments.path) or "the project"
    words = {
        "read": f"reading {place}",
        "search": f"searching for {arguments.pattern[:_LONGEST_PATH]}",
        "list": f"listing {place}",
        "history": f"reading the history of {place}",
    }
    return " ".join(redact(words[tool]).text.split())


async def serve(tree: Tree, tool: str, arguments: Arguments, takes_images: bool) -> Served:
    path = placed(tree, arguments.path)
    try:
        if tool == "read":
            return await _read(tree, path, arguments, takes_images)
        return await {"search": _search, "list": _list, "history": _history}[tool](
            tree, path, arguments
        )
    except LeftOutError as error:
        if error.reason == "missing":
            raise RefusalError(await _not_found(tree, path)) from error
        name = redact(well_formed(arguments.path if is_outside(path) else path)).text
        reply = Reply(f"{shown(name)} {_WHY[error.reason]}.", is_error=True)
        return Served(reply, refused=[Omitted(name, error.reason)])
    except SearchError as error:
        raise RefusalError(str(error)) from error


async def _read(tree: Tree, path: str, arguments: Arguments, takes_images: bool) -> Served:
    if not arguments.path:
        raise RefusalError("Give the file's `path`. `list` shows the files.")
    start, end = arguments.lines
    name, span = split_range(path)
    if span and not tree.has(path):
        path, start = name, start or span[0]
        end = end or (span[1] if span[1] > start else None)
    try:
        data = await tree.unfiltered(path)
    except LeftOutError as error:
        if error.reason == "missing" and await _has_files(tree, path):
            raise RefusalError(f"{shown(path or '.')} is a folder. Use `list`.") from error
        raise
    if not (kind := media_type(data)):
        file = await tree.filtered(path, data)
        return await in_thread(lines_of, file, start or 1, end, arguments.number("column") or 1)
    if takes_images and len(data) <= IMAGE_BYTES:
        reply = Reply(f"{shown(path)} is this image.", image=Image(kind, data))
        return Served(reply, [Sent(well_formed(path), len(data))])
    why = f"of over {IMAGE_BYTES:,} bytes" if takes_images else "and you cannot be shown one"
    reply = Reply(f"{shown(path)} is an image {why}.", is_error=True)
    return Served(reply, refused=[Omitted(well_formed(path), "size" if takes_images else "binary")])


async def _search(tree: Tree, path: str, arguments: Arguments) -> Served:
    if not arguments.pattern:
        raise RefusalError("Give the `pattern` to search for.")
    paths, page = await _selected(tree, path), arguments.page
    hits, stopped = await search(tree, arguments.pattern, paths, MATCHES * page + 1)
    rows = chain(map(_row, hits), [Row(f"[There may be more. {stopped}]")] if stopped else [])
    return await in_thread(page_of, rows, page, "No line matches.", MATCHES)


def _row(hit: Hit) -> Row:
    opening = f"[from column {hit.column}] " * (hit.column > 1)
    text = f"{shown(hit.path)}:{hit.line}| {opening}{hit.text}{' [...]' * hit.is_cut}"
    return Row(text, hit.path, hit.redactions)


async def _list(tree: Tree, path: str, arguments: Arguments) -> Served:
    paths = await _selected(tree, path)

    def rows() -> Iterator[Row]:
        is_glob = has_wildcard(path) and not tree.has(path)
        if is_glob or len([*islice(tree.visible(paths), FLAT_LISTING + 1)]) <= FLAT_LISTING:
            yield from (Row(shown(one), NAMES) for one in tree.visible(paths))
            return
        yield Row("One level is shown. List a folder or a glob for more.")
        depth = len(posixpath.commonpath([*islice(tree.visible(paths), 1), *_last(tree, paths)]))
        for name, inside in groupby(paths, lambda one: one[: one.find("/", depth + 1) + 1] or one):
            if next(tree.visible(inside), None):
                yield Row(shown(name), NAMES)

    return await in_thread(page_of, rows(), arguments.page, "There are no files.")


def _last(tree: Tree, paths: list[str]) -> Iterator[str]:
    return islice(tree.visible(reversed(paths)), 1)


async def _history(tree: Tree, path: str, arguments: Arguments) -> Served:
    if path and (reason := tree.visibility.withholds(path)) and not await _has_files(tree, path):
        raise LeftOutError(reason)
    if has_wildcard(path) and not tree.has(path):
        raise RefusalError("`history` takes a file or a folder, and no glob.")
    if any(path.startswith(inner.at) for inner in tree.listings[1:]):
        raise RefusalError(f"{shown(path)} is in a submodule, whose history is not available.")
    if commit := arguments.text("commit").strip():
        return await history.show(tree, commit, path, arguments.page)
    start, end = arguments.lines
    span: Span | None = (start or 1, end or start or 1) if path and (start or end) else None
    return await history.log(tree, path, span, arguments.page)


async def _selected(tree: Tree, place: str) -> list[str]:
    """The paths in a folder, a file or a glob. At least one of them may be seen."""
    paths: list[str] = []
    if not has_wildcard(place) or tree.has(place):  # a folder may be called `[id]`
        paths = await tree.paths(await tree.resolve(place, as_folder=True))
    elif is_outside(place):
        raise LeftOutError("outside")
    else:
        try:
            globs = alternatives(place)
        except PatternError as error:
            raise RefusalError(f"`path` {error}.") from error
        for folder in {_fixed_part(one) for one in globs}:
            if await tree.resolve(folder, as_folder=True) == folder:
                paths += await tree.paths(folder)
        matches = glob_matcher(globs)
        paths = await in_thread(lambda: sorted(filter(matches, {*paths})))
    if not place or await in_thread(next, tree.visible(paths), None):
        return paths
    if has_wildcard(place):
        raise RefusalError(f"No file matches {shown(place)}. `**` stands for any folders.")
    await tree.resolve(place)
    if tree.visibility.withholds(f"{place}/") == "excluded":
        raise LeftOutError("excluded")
    is_ignored = not paths and tree.is_on_disk and os.path.lexists(tree.root / place)
    raise LeftOutError("ignored" if is_ignored and _is_filled(tree, place) else "missing")


def _is_filled(tree: Tree, place: str) -> bool:
    return not os.path.isdir(tree.root / place) or bool(os.listdir(tree.root / place))


def _fixed_part(glob: str) -> str:
    return glob[: max(re.split(r"[*?\[]", glob)[0].rfind("/"), 0)]


async def _has_files(tree: Tree, path: str) -> bool:
    paths = await tree.paths(await tree.resolve(path, as_folder=True))
    return bool(await in_thread(next, tree.visible(p for p in paths if p != path), None))


async def _not_found(tree: Tree, path: str) -> str:
    paths = await tree.paths()

    def alike() -> list[str]:
        folder, name = posixpath.split(path.lower())
        same = [one for one in paths if f"/{one.lower()}".endswith(f"/{name}")]
        if found := [*islice(tree.visible(same), 5)]:
            return found
        beside = (one for one in paths if posixpath.dirname(one).lower() == folder)
        names = {posixpath.basename(one): one for one in islice(tree.visible(beside), 1000)}
        return [names[one] for one in difflib.get_close_matches(name, names)]

    others = ", ".join(map(shown, await in_thread(alike)))
    remedy = f"Did you mean {others}?" if others else "`list` shows the files."
    return f"The project has no {shown(path)}. {remedy}"
