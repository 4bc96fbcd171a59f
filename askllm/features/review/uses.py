"""Where the things that a change alters are used, and how likely each place is to mean them.

One run of `git grep` tells which files hold which names. Only the likeliest of those are read, and
only their filtered text is shown. No types are inferred, so a use is ranked and never proved.
"""

import bisect
import contextlib
import functools
import heapq
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import AnyStr, NamedTuple

from attrs import Factory, define

from askllm.context import syntax
from askllm.context.listing import Needles
from askllm.context.syntax import Mention
from askllm.context.trees import Tree, in_thread
from askllm.context.visibility import File
from askllm.features.review.altered import Altered, Versions
from askllm.features.review.likeness import by_owner, family_of, hints_of, is_distinctive, likeness
from askllm.features.review.pacing import TimeLimit
from askllm.system.tasks import plain_nursery

_MOST_NAMES = 2000
_LEAST_FILES, _MOST_FILES = 300, 1000  # that may be read, besides the changed ones
_EXCERPT_BYTES = 190  # about the least that it costs to show a line of one more file
_FILES_FOR_A_BODY = 4
_READ_BYTES = 4_000_000
_PARSED_BYTES = 300_000
_UNSEARCHED_FILES = 5000  # that git cannot search for us
_BATCH = 100  # files. For more, the tree would search again.

_BY_FOLDER = ("java", ".go")  # a folder's files see each other's names without importing them
_BORROWED = frozenset(("node_modules", "vendor", "dist", ".venv", "__pycache__"))


class Need(NamedTuple):
    """Of one part."""

    altered: list[Altered]
    budget: int  # bytes. Little more is read than can be shown.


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
    tree: Tree, needs: Sequence[Need], changed: Mapping[str, Versions], limit: TimeLimit
) -> list[list[Found]]:
    """For each need, one for each thing altered. Lines that the change adds are no such uses."""
    owners = {id(one): (one, at) for at, need in enumerate(needs) for one in need.altered}
    wanted = sorted((one for one, _ in owners.values()), key=lambda o: not o.breaks)[:_MOST_NAMES]
    index = _Index(tree, changed)
    with limit.until(0.75):
        await index.fill(wanted)
    rooms = [max(_LEAST_FILES // len(needs), need.budget // _EXCERPT_BYTES) for need in needs]
    spare = min(sum(rooms), _MOST_FILES)
    most = max(10, 2 * spare // (1 + sum(one.breaks for one in wanted)))
    chosen = await limit.each(lambda one: index.likeliest(one, most), wanted, 0.8)
    sought = defaultdict[str, list[Altered]](list)  # in each file
    for group in (True, False):  # each name gets its turn, so that a common one starves no other
        ranked = ([(one, p) for p in paths] for one, (paths, _) in chosen if one.breaks == group)
        for one, path in filter(None, chain.from_iterable(zip_longest(*ranked))):
            at, is_more = owners[id(one)][1], path not in sought and path not in changed
            if min(rooms[at], spare) >= is_more:
                rooms[at], spare = rooms[at] - is_more, spare - is_more
                sought[path].append(one)
    with limit.until(0.9):
        await index.read(list(sought))
    files = [index.files[path] for path in sought if path in index.files]
    parsed = _worth_parsing(files, sought)

    def judge(file: File) -> dict[int, Iterable[Use]]:
        ones, mentions = sought[file.path], defaultdict[str, list[Mention]](list)
        names = {one.name for one in ones}
        for mention in syntax.mentions(file.path, file.text, names, exact=file.path in parsed):
            mentions[mention.name].append(mention)
        return {id(one): index.uses(one, file, mentions[one.name]) for one in ones}

    judged = {file.path: uses for file, uses in await limit.each(judge, files, 1)}
    found = {}
    for one, (paths, count) in chosen:
        read = [judged[path][id(one)] for path in paths if id(one) in judged.get(path, ())]
        unread = count - len(read) - sum(path in index.passed_over for path in paths)
        found[id(one)] = Found([*chain.from_iterable(read)], unread * one.breaks)
    return [[found.get(id(one), Found([], one.breaks)) for one in need.altered] for need in needs]


def _worth_parsing(files: Sequence[File], sought: Mapping[str, list[Altered]]) -> set[str]:
    """Among many files, parsing is kept for names that have namesakes."""
    room, paths = _PARSED_BYTES, set()
    for file in files:
        is_plain = len(files) > _BATCH and all(is_distinctive(o.name) for o in sought[file.path])
        if len(file.text) <= room and not is_plain:
            room -= len(file.text)
            paths.add(file.path)
    return paths


@define
class _Index:
    """Which files hold which words."""

    _tree: Tree
    _changed: Mapping[str, Versions]
    _holding: defaultdict[str, set[str]] = Factory(lambda: defaultdict(set))
    _near: dict[str, dict[str, list[str]]] = Factory(dict)
    _users: dict[object, tuple[list[str], list[str]]] = Factory(dict)
    files: dict[str, File] = Factory(dict)
    passed_over: set[str] = Factory(set)  # withheld, or no text

    async def fill(self, altered: Sequence[Altered]) -> None:
        """What can have users only nearby, or is not worth a search, is found in changed files."""
        self.files = {path: one.after for path, one in self._changed.items() if one.is_whole}
        words = _words(altered)
        async with plain_nursery() as nursery:
            if far := [one for one in altered if _is_worth_a_search(one)]:
                nursery.start_soon(self._search, far, words)
            await self._note(list(self.files.values()), words)

    async def _note(self, files: list[File], words: tuple[str, ...]) -> None:
        def held() -> list[tuple[bytes, str]]:
            pattern = re.compile(_any_of(words))
            texts = ((file.path, file.text.encode(errors="replace")) for file in files)
            return [(word, path) for path, text in texts for word in {*pattern.findall(text)}]

        for word, path in await in_thread(held):
            self._holding[os.fsdecode(word)].add(path)

    async def _search(self, altered: Sequence[Altered], all_words: tuple[str, ...]) -> None:
        def take(word: str, path: str) -> None:
            if path not in self._changed:
                self._holding[word].add(path)

        tree, words = self._tree, _words(altered)
        unsearched = set() if tree.listings else set(await tree.paths())
        for listing in tree.listings:
            unsearched |= await listing.words(_any_of(words).decode(), take)
        families = {family_of(one.was) for one in altered}
        folders = {posixpath.dirname(one.was) for one in altered}
        others = sorted(
            (path for path in unsearched - self._changed.keys() if family_of(path) in families),
            key=lambda path: (posixpath.dirname(path) not in folders, path),
        )
        room, needles = _READ_BYTES, _Words(words)
        async with contextlib.aclosing(
            read_files(tree, others[:_UNSEARCHED_FILES], needles)
        ) as files:
            async for file in files:
                self.files[file.path] = file
                await self._note([file], all_words)
                if (room := room - len(file.text)) < 0:
                    break

    def likeliest(self, one: Altered, most: int) -> tuple[list[str], int]:
        """The files to read for it, and how many there are that might use it."""
        holding = self._holding[one.name]
        if _is_private(one):
            holding = holding & {one.path}
        hinted = {path for hint in hints_of(one) for path in holding & self._holding[hint]}
        most = most if one.breaks else _FILES_FOR_A_BODY
        beside = self._by_folder(one.name).get(posixpath.dirname(one.was), [])
        near = hinted.union(holding.intersection((*beside, one.path)))
        pool = set(_possible_users(one, near))
        count = len(pool)
        if len(near) < most and (one.breaks or len(holding) < _BATCH):
            fitting, kin = self._sorted_users(one, holding)
            for paths in (kin, fitting):
                at = bisect.bisect(paths, one.was)  # its neighbours share the most of its path
                pool.update(paths[max(0, at - most) : at + most])
            count = len(fitting)

        def distance(path: str) -> tuple[int, int, str]:
            return -self._closeness(one, path), -len(_shared(path, one.was)), path

        return heapq.nsmallest(most, pool, key=distance), count

    async def read(self, paths: list[str]) -> None:
        """In the order of `paths`, as far as there is room."""
        room, lacking = _READ_BYTES, [path for path in paths if path not in self.files]
        async with contextlib.aclosing(read_files(self._tree, lacking)) as files:
            async for file in files:
                self.files[file.path] = file
                if (room := room - len(file.text)) < 0:
                    break
            else:
                self.passed_over = {path for path in lacking if path not in self.files}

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
            score = likeness(one, mention, line, is_own, has_namesake)
            if score is None:
                continue
            use = Use(one, file, mention, closeness + score + by_owner(one, file, mention))
            if mention.line not in best or use.score > best[mention.line].score:
                best[mention.line] = use
        return best.values()

    def _by_folder(self, word: str) -> dict[str, list[str]]:
        if (folders := self._near.get(word)) is None:
            folders = {}
            for path in self._holding[word]:
                folders.setdefault(path.rpartition("/")[0], []).append(path)
            self._near[word] = folders  # only now, since another thread may look
        return folders

    def _sorted_users(self, one: Altered, holding: set[str]) -> tuple[list[str], list[str]]:
        """All possible ones, and those in its own language. Namesakes have the same."""
        family, own = family_of(one.was), one.path if _is_private(one) else ""
        key = one.name, one.breaks, family, _is_borrowed(one.path), own
        if key not in self._users:
            paths = sorted(_possible_users(one, holding))
            self._users[key] = paths, [path for path in paths if family_of(path) == family]
        return self._users[key]

    def _closeness(self, one: Altered, path: str) -> int:
        if path == one.path:
            return 5
        if (family := family_of(path)) != family_of(one.was):
            return -2
        is_beside = path.rpartition("/")[0] == one.was.rpartition("/")[0]
        hints = sum(path in self._holding[hint] for hint in hints_of(one))
        return min(4, (3 if family in _BY_FOLDER else 1) * is_beside + 2 * hints)


def _words(altered: Iterable[Altered]) -> tuple[str, ...]:
    return tuple(sorted({word for one in altered for word in (one.name, *hints_of(one))}))


def _possible_users(one: Altered, paths: Iterable[str]) -> Iterable[str]:
    if not (one.breaks and is_distinctive(one.name)):
        family = family_of(one.was)
        paths = (path for path in paths if family_of(path) == family)
    return paths if _is_borrowed(one.path) else (p for p in paths if not _is_borrowed(p))


def _is_borrowed(path: str) -> bool:
    return not _BORROWED.isdisjoint(path.split("/")[:-1])


def _is_private(one: Altered) -> bool:
    """To its file. What a package's `__init__` imports, it exports."""
    exports = posixpath.basename(one.was).startswith("__init__.")
    return bool(one.old and (one.old.is_local or (one.old.kind == "import" and not exports)))


def _is_worth_a_search(one: Altered) -> bool:
    """The callers of a `get` whose body has changed are lost among its namesakes."""
    return not _is_private(one) and (one.breaks or len(one.name) > 4)


def _shared(*texts: AnyStr) -> AnyStr:
    return os.path.commonprefix(texts) or texts[0][:0]  # noqa: RUF071


@functools.lru_cache(2)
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
