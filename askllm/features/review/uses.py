"""Where the things that a change alters are used, and how likely each place is to mean them.

One run of `git grep` tells which files hold which names. Only the likeliest of those are read, and
only their filtered text is shown. No types are inferred, so a use is ranked and never proved.
"""

import contextlib
import functools
import heapq
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import AnyStr, NamedTuple

import trio
from attrs import Factory, define

from askllm.context import syntax
from askllm.context.listing import Needles
from askllm.context.syntax import Mention
from askllm.context.trees import Tree, in_thread
from askllm.context.visibility import File
from askllm.features.review.altered import Altered, Versions, module_of

LIKELY = 4  # the least score of a use that probably means the definition

_NEAR = 40  # lines
_MOST_NAMES = 2000
_MOST_FILES = 1000  # that are read
_FILES_FOR_A_BODY = 4
_READ_BYTES = 4_000_000
_PARSED_BYTES = 1_000_000
_UNSEARCHED_FILES = 5000  # that git cannot search for us
_BATCH = 100  # files. For more, the tree would search again.

_FAMILIES = {
    f".{ending}": family.split()[0]
    for family in (
        "py pyi pyx",
        "js jsx mjs cjs ts tsx mts cts vue svelte astro",
        "java kt kts scala groovy",
        "c h cc cpp cxx hh hpp m mm",
        "sh bash zsh",
    )
    for ending in family.split()
}
_BY_FOLDER = ("java", ".go")  # a folder's files see each other's names without importing them
_BARE_MEMBERS = ("py", "js", ".go", ".rs")  # where a method is never called without a receiver
_BORROWED = re.compile(r"(?:^|/)(?:node_modules|vendor|dist|\.venv|__pycache__)/")
_IMPORT = re.compile(r"\b(?:import|from|require(?:_\w+)?|use|mod|include|source|mock|patch)\b")
_OWN = ("self", "this", "cls", "Self", "super")


class Use(NamedTuple):
    of: Altered
    file: File
    mention: Mention
    score: int


class Found(NamedTuple):
    uses: list[Use]
    unread: int  # files that hold the name and were not read


class _Words(Needles):
    """Looks for all its words in one pass, however many they are."""

    def may_be_in(self, data: bytes) -> bool:
        return b"\0" in data or bool(re.search(_any_of(self.words), data))


async def read_files(
    tree: Tree, paths: Sequence[str], needles: Needles | None = None
) -> AsyncGenerator[File]:
    """Those that may be seen, in order."""
    listed = [path for path in paths if tree.has(path)]
    for at in range(0, len(listed), _BATCH):
        async with contextlib.aclosing(tree.files(listed[at : at + _BATCH], needles)) as batches:
            async for files in batches:
                for file in files:
                    yield file


async def find_uses(
    tree: Tree, altered: Sequence[Altered], changed: Mapping[str, Versions]
) -> list[Found]:
    """One for each of `altered`. Lines that the change adds are no such uses."""
    wanted = sorted(altered, key=lambda one: not one.breaks)[:_MOST_NAMES]
    index = _Index(tree, changed)
    await index.fill(wanted)
    most = max(10, 2 * _MOST_FILES // (1 + sum(one.breaks for one in wanted)))
    chosen = await in_thread(lambda: {id(one): index.likeliest(one, most) for one in wanted})
    names = defaultdict[str, set[str]](set)
    for group in (True, False):  # each name gets its turn, so that a common one starves no other
        ranked = ([(one, p) for p in chosen[id(one)][0]] for one in wanted if one.breaks == group)
        for one, path in filter(None, chain.from_iterable(zip_longest(*ranked))):
            if path in names or path in changed or len(names) < _MOST_FILES:
                names[path].add(one.name)
    files = await index.read(list(names))

    def judge() -> list[Found]:
        mentions = defaultdict[tuple[str, str], list[Mention]](list)
        room = _PARSED_BYTES
        for path, file in files.items():
            trio.from_thread.check_cancelled()
            # Among many files, parsing is kept for names that have namesakes.
            is_plain = len(files) > _BATCH and all(map(_is_distinctive, names[path]))
            exact = len(file.text) <= room and not is_plain
            room -= len(file.text) * exact
            for mention in syntax.mentions(path, file.text, names[path], exact=exact):
                mentions[path, mention.name].append(mention)
        found = []
        for one in altered:
            paths, count = chosen.get(id(one), ([], 1))
            read = [path for path in paths if path in files and one.name in names[path]]
            uses = (index.uses(one, files[path], mentions[path, one.name]) for path in read)
            unread = count - len(read) - sum(path in index.passed_over for path in paths)
            found.append(Found([*chain.from_iterable(uses)], unread * one.breaks))
        return found

    return await in_thread(judge)


@define
class _Index:
    """Which files hold which words."""

    _tree: Tree
    _changed: Mapping[str, Versions]
    _holding: defaultdict[str, set[str]] = Factory(lambda: defaultdict(set))
    _files: dict[str, File] = Factory(dict)
    _near: dict[str, dict[str, list[str]]] = Factory(dict)
    passed_over: set[str] = Factory(set)  # withheld, or no text

    async def fill(self, altered: Sequence[Altered]) -> None:
        """What can have users only nearby, or is not worth a search, is found in changed files."""
        self._files = {path: one.after for path, one in self._changed.items() if one.is_whole}
        if far := [one for one in altered if _is_worth_a_search(one)]:
            await self._search(far)

        def note() -> None:
            pattern = _any_of(_words(altered))
            for path, file in self._files.items():
                for word in {*re.findall(pattern, file.text.encode(errors="replace"))}:
                    self._holding[os.fsdecode(word)].add(path)

        await in_thread(note)

    async def _search(self, altered: Sequence[Altered]) -> None:
        tree, words = self._tree, _words(altered)
        unsearched = set() if tree.listings else set(await tree.paths())
        for listing in tree.listings:
            found, rest = await listing.words(_any_of(words).decode())
            unsearched |= rest
            for word, paths in found.items():
                self._holding[word] |= paths - self._changed.keys()
        families = {_family(one.was) for one in altered}
        folders = {posixpath.dirname(one.was) for one in altered}
        others = sorted(
            (path for path in unsearched - self._changed.keys() if _family(path) in families),
            key=lambda path: (posixpath.dirname(path) not in folders, path),
        )
        room, needles = _READ_BYTES, _Words(words)
        async with contextlib.aclosing(
            read_files(tree, others[:_UNSEARCHED_FILES], needles)
        ) as files:
            async for file in files:
                self._files[file.path] = file
                if (room := room - len(file.text)) < 0:
                    break

    def likeliest(self, one: Altered, most: int) -> tuple[list[str], int]:
        """The files to read for it, and how many there are that might use it."""
        trio.from_thread.check_cancelled()
        holding = self._holding[one.name]
        if _is_private(one):
            holding = holding & {one.path}
        hinted = {path for hint in _hints(one) for path in holding & self._holding[hint]}
        beside = self._by_folder(one.name).get(posixpath.dirname(one.was), [])
        near = hinted.union(holding.intersection((*beside, one.path)))
        most = most if one.breaks else _FILES_FOR_A_BODY
        pool = holding if len(near) < most and (one.breaks or len(holding) < _BATCH) else near
        fitting = [path for path in pool if self._may_use(one, path)]

        def distance(path: str) -> tuple[int, int, str]:
            return -self._closeness(one, path), -len(_shared(path, one.was)), path

        return heapq.nsmallest(most, fitting, key=distance), len(fitting)

    async def read(self, paths: list[str]) -> dict[str, File]:
        """In the order of `paths`, as far as there is room."""
        room, lacking = _READ_BYTES, [path for path in paths if path not in self._files]
        async with contextlib.aclosing(read_files(self._tree, lacking)) as files:
            async for file in files:
                self._files[file.path] = file
                if (room := room - len(file.text)) < 0:
                    break
            else:
                self.passed_over = {path for path in lacking if path not in self._files}
        return {path: self._files[path] for path in paths if path in self._files}

    def uses(self, one: Altered, file: File, mentions: list[Mention]) -> Iterable[Use]:
        added = self._changed[file.path].added if file.path in self._changed else frozenset[int]()
        is_own = file.path == one.path
        has_namesake = not is_own and any(each.role == "definition" for each in mentions)
        closeness = self._closeness(one, file.path)
        best: dict[int, Use] = {}
        for mention in mentions:
            is_itself = is_own and one.new and mention.role == "definition"
            if mention.line in added or is_itself:
                continue
            line = file.lines[mention.line - 1][:1000]
            score = _likeness(one, mention, line, is_own, has_namesake)
            if score is None:
                continue
            use = Use(one, file, mention, closeness + score + _by_owner(one, file, mention))
            if mention.line not in best or use.score > best[mention.line].score:
                best[mention.line] = use
        return best.values()

    def _by_folder(self, word: str) -> dict[str, list[str]]:
        if (folders := self._near.get(word)) is None:
            folders = self._near[word] = {}
            for path in self._holding[word]:
                folders.setdefault(path.rpartition("/")[0], []).append(path)
        return folders

    def _may_use(self, one: Altered, path: str) -> bool:
        if _family(path) != _family(one.was) and not (one.breaks and _is_distinctive(one.name)):
            return False
        return path == one.path or not _BORROWED.search(path) or bool(_BORROWED.search(one.path))

    def _closeness(self, one: Altered, path: str) -> int:
        if path == one.path:
            return 5
        if (family := _family(path)) != _family(one.was):
            return -2
        is_beside = path.rpartition("/")[0] == one.was.rpartition("/")[0]
        hints = sum(path in self._holding[hint] for hint in _hints(one))
        return min(4, (3 if family in _BY_FOLDER else 1) * is_beside + 2 * hints)


def _likeness(
    one: Altered, mention: Mention, line: str, is_own: bool, has_namesake: bool
) -> int | None:
    """What the line itself adds to a score. None if it is no use at all."""
    role, receiver = mention.role, mention.receiver
    if one.old is None:  # a file
        rest = line[mention.column + len(one.name) :]
        is_import = _IMPORT.search(line) or rest.startswith(("::", posixpath.splitext(one.was)[1]))
        if role == "comment" or not (is_import or rest.startswith(".")):
            return None
        folder = posixpath.basename(posixpath.dirname(one.was))
        return 4 + 2 * bool(folder and folder in line) if is_import else 0
    if role in ("comment", "string"):
        if one.how != "removed or renamed":
            return None
        return -6 if role == "comment" else -4 + 3 * (module_of(one.was) in line)
    if one.how != "removed or renamed" and (role == "code" and _IMPORT.match(line.lstrip())):
        return None if not one.breaks else -3
    score = {"call": 2, "code": 1, "definition": -2}[role] + _is_distinctive(one.name)
    if receiver and receiver in _hints(one):
        return score + 3
    if not one.old.owner or one.old.is_local:
        if has_namesake and receiver is None:
            return score - 6
        return score + (1 if receiver is None else -3 if is_own or receiver in _OWN else -1)
    if receiver is None and role == "code" and one.old.kind == "function":
        return score - 4  # a variable of that name
    if receiver is None and role == "call" and _family(one.was) in _BARE_MEMBERS:
        return score - 5
    if has_namesake and (receiver is None or receiver in _OWN) and role != "definition":
        return score - 3
    return score + 1


def _by_owner(one: Altered, file: File, mention: Mention) -> int:
    """Among many methods of one name, a receiver's type tends to be named just above."""
    if not (one.old and one.old.owner and mention.receiver is not None):
        return 0
    owner, receiver = one.old.owner, mention.receiver.lower().strip("_")
    above = reversed(file.lines[max(0, mention.line - _NEAR) : mention.line])
    distance = next((at for at, line in enumerate(above) if owner in line[:1000]), None)
    nearness = 0 if distance is None else 3 if distance < _NEAR // 4 else 2
    return nearness + 2 * (len(receiver) > 2 and receiver in owner.lower())


def _hints(one: Altered) -> Collection[str]:
    """Words that a file which uses it tends to hold too."""
    folder = posixpath.basename(posixpath.dirname(one.was))
    module = folder if one.was.endswith(".go") else module_of(one.was)
    return {module, one.old.owner if one.old else folder} - {"", one.name}


def _words(altered: Iterable[Altered]) -> tuple[str, ...]:
    return tuple(sorted({word for one in altered for word in (one.name, *_hints(one))}))


def _is_private(one: Altered) -> bool:
    """To its file. What a package's `__init__` imports, it exports."""
    exports = posixpath.basename(one.was).startswith("__init__.")
    return bool(one.old and (one.old.is_local or (one.old.kind == "import" and not exports)))


def _is_worth_a_search(one: Altered) -> bool:
    """The callers of a `get` whose body has changed are lost among its namesakes."""
    return not _is_private(one) and (one.breaks or len(one.name) > 4)


def _is_distinctive(name: str) -> bool:
    """Of several words, and so seldom a namesake."""
    return bool(re.search(r"[^\W_][_-][^\W_]|[a-z][A-Z]", name))


def _family(path: str) -> str:
    ending = path[path.rfind(".") :].lower()
    return _FAMILIES.get(ending, ending)


def _shared(*texts: AnyStr) -> AnyStr:
    return os.path.commonprefix(texts) or texts[0][:0]  # noqa: RUF071


@functools.lru_cache(1)
def _any_of(words: tuple[str, ...]) -> bytes:
    """A pattern for git and Python alike. As a tree of letters, its cost is that of one word."""

    def branches(tails: list[bytes]) -> bytes:
        by_first = defaultdict(list)
        for tail in filter(None, tails):
            by_first[tail[:1]].append(tail[1:])
        ways = []
        for first, rests in by_first.items():
            shared = _shared(*rests)
            plain = re.sub(rb"\W", lambda sign: rb"\x%02x" % sign[0][0], first + shared)
            ways.append(plain + branches([rest[len(shared) :] for rest in rests]))
        return b"(?:%b)%b" % (b"|".join(ways), b"?" * (b"" in tails)) if ways else b""

    return rb"(?<!\w)%b(?!\w)" % branches([word.encode(errors="replace")[:200] for word in words])
