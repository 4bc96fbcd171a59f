"""The tree under review: the files on disk, the index or a commit, behind the filter.

A file can be read only under the very name by which the tree lists it. That keeps out what git
ignores, and the other spellings that a file system may take for a withheld name.
"""

import bisect
import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from typing import Self, TypeVar

import trio

from askllm.context.diff import Diff
from askllm.context.exclusions import is_outside
from askllm.context.files import LeftOutError, unfiltered_bytes
from askllm.context.git import Repository
from askllm.context.globs import Finder
from askllm.context.hunks import HunkReader
from askllm.context.listing import Listing, Needles, Revision, copy_of, listings, repository_of
from askllm.context.patterns import parent
from askllm.context.rule_versions import INDEX, obey_recorded_rules
from askllm.context.visibility import File, Visibility, composed
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Compared
from askllm.core.settings import Settings
from askllm.system.tasks import plain_nursery

_T = TypeVar("_T")

_MOST_LINKS = 16  # on the way to one file
_FRESH_SECONDS = 10  # for which a listing of the disk serves
_BATCH = 100  # files. For fewer, starting `git grep` costs more than reading them.


async def in_thread(function: Callable[..., _T], *arguments: object) -> _T:
    return await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True)


class Tree:
    """Paths are relative to the workspace, with forward slashes. "" is the workspace itself."""

    def __init__(
        self,
        settings: Settings,
        visibility: Visibility,
        repository: Repository | None,
        compared: Compared | None,
        included: Iterable[str],
    ) -> None:
        self.settings = settings
        self.visibility = visibility
        self.repository = repository
        self.compared = compared
        self.root = visibility.exclusions.root
        self.listings: list[Listing] = []
        self._revision: Revision = None
        if compared and compared.uncommitted != "working":
            self._revision = INDEX if compared.uncommitted else compared.head
        targets = (visibility.exclusions.target(folder) for folder in included)
        self._included = tuple(f"{folder}/" for folder in targets if folder != ".")
        self._owners: dict[str, Listing | None] = {}  # of each listed path; None outside git
        self._sorted: list[str] = []
        self._listed_at = 0.0
        self._checked_out: set[str] | None = None
        self._last: tuple[str, bytes, File] | None = None  # a long file is read page by page

    @classmethod
    async def open(
        cls,
        settings: Settings,
        visibility: Visibility,
        compared: Compared | None = None,
        included: Iterable[str] = (),
    ) -> Self:
        """The newer end of `compared`. In the folders `included`, ignored files count too."""
        exclusions = visibility.exclusions
        repository = await repository_of(settings, exclusions.root, is_needed=bool(compared))
        tree = cls(settings, visibility, repository, compared, included)
        rules = Diff(HunkReader(repository, exclusions), compared)
        async with plain_nursery() as nursery:
            nursery.start_soon(tree._list)
            await obey_recorded_rules(rules)
        for inner in tree.listings[1:]:
            commit = inner.revision
            ends = Compared(base=None, base_name="", head=commit, head_name="", commits=0)
            reader = HunkReader(inner.repository, exclusions)
            await obey_recorded_rules(Diff(reader, ends if commit else None))
        return tree

    @property
    def is_on_disk(self) -> bool:
        return self._revision is None

    def has(self, path: str) -> bool:
        """Whether such a file or folder is listed, be it withheld or not."""
        return path in self._owners or bool(self._under(f"{path}/"))

    def spelling(self, path: str) -> str:
        """Of a name that a model cannot type: its accents are decomposed, or it is not UTF-8."""
        if path.isascii() or self.has(path):
            return path
        wanted = composed(path)
        foreign = (one for one in self._sorted if not one.isascii())
        return next((one for one in foreign if composed(one) == wanted), path)

    async def paths(self, place: str = "") -> list[str]:
        """The file `place`, or all in that folder, in order. Pass them through `visible`."""
        if self.is_on_disk and trio.current_time() > self._listed_at + _FRESH_SECONDS:
            await self._list()
        prefix = f"{place}/" if place else ""
        found = [place] if place in self._owners else self._under(prefix)
        is_open = self._is_open(place)
        starts = [place] if is_open else [one for one in self._included if one.startswith(prefix)]
        if not starts:
            return found
        loose = await in_thread(lambda: {path for start in starts for path in self._walk(start)})
        return await in_thread(sorted, {*found, *(loose - await self._unignored())})

    def visible(self, paths: Iterable[str]) -> Iterator[str]:
        """Those that may be named. For a worker thread."""
        for path in paths:
            trio.from_thread.check_cancelled()
            is_there = self._blob(path) or os.path.lexists(os.path.join(self.root, path))
            if is_there and not self.visibility.withholds(path):
                yield path

    async def resolve(self, path: str, *, as_folder: bool = False) -> str:
        """Where `path` leads in this tree. Raises LeftOutError if a name on the way is withheld.

        A folder is not judged, but each file in it: the rules may make an exception for one.
        """
        for _ in range(_MOST_LINKS):
            if is_outside(path):
                raise LeftOutError("outside")
            if path and not as_folder and (reason := self.visibility.withholds(path)):
                raise LeftOutError(reason)
            target = await self._step(path) if path else ""
            if (target := "" if target == "." else target) == path:
                return path
            path = target
        raise LeftOutError("missing")

    async def unfiltered(self, path: str) -> bytes:
        """Of a file that may be seen. Only an image may be sent as it is."""
        path = await self.resolve(path)
        if path not in self._owners:
            await self._admit(path)
        if self._blob(path) and (data := await in_thread(self._checked_out_copy, path)):
            return data
        found = await self._stored([path])
        if path in found:
            return found[path]
        if self._is_stored(path):
            raise LeftOutError("unreadable")
        return await in_thread(unfiltered_bytes, os.path.join(self.root, path))

    async def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those that are files on disk, which cannot be read because git ignores them."""
        loose = (p for p in paths if not (p in self._owners or is_outside(p) or self._is_open(p)))
        found: set[str] = await in_thread(set, filter(self._is_spelt_so, loose))
        if found and self.is_on_disk:
            await self._list()  # they may be new
        return found and found - self._owners.keys() - await self._unignored()

    async def filtered(self, path: str, data: bytes) -> File:
        if not (last := self._last) or last[:2] != (path, data):
            last = self._last = path, data, await in_thread(File.of, path, data)
        return last[2]

    async def read(self, path: str) -> File:
        """Raises LeftOutError."""
        return await self.filtered(path, await self.unfiltered(path))

    async def files(
        self, paths: Sequence[str], needles: Needles | None
    ) -> AsyncGenerator[list[File]]:
        """The texts among `paths` that hold a needle once they are filtered. Links are skipped."""
        if needles and len(paths) > _BATCH:
            for listing in self.listings:
                lacking = await listing.lacking(needles)
                paths = [path for path in paths if path not in lacking]
        for at in range(0, len(paths), _BATCH):
            batch, copies = await in_thread(self._with_copies, paths[at : at + _BATCH])
            stored = await self._stored(path for path in batch if path not in copies)
            texts = self._texts(batch, copies | stored, needles)
            while some := await in_thread(_a_few, texts):
                yield some

    def _with_copies(self, paths: Sequence[str]) -> tuple[list[str], dict[str, bytes]]:
        """The visible ones, and the bytes of those that git need not unpack."""
        visible = list(self.visible(paths))
        copies = ((path, self._checked_out_copy(path)) for path in visible if self._blob(path))
        return visible, {path: data for path, data in copies if data}

    def _texts(
        self, paths: list[str], stored: dict[str, bytes], needles: Needles | None
    ) -> Iterator[File]:
        for path in paths:
            trio.from_thread.check_cancelled()
            owner = self._owners.get(path)
            if not self._blob(path) and self.visibility.exclusions.target(path) != path:
                continue
            if self._is_stored(path) and (path not in stored or (owner and path in owner.links)):
                continue
            with contextlib.suppress(LeftOutError):
                is_kept = path in stored
                data = stored[path] if is_kept else unfiltered_bytes(os.path.join(self.root, path))
                if not needles or needles.may_be_in(data):
                    file = File.of(path, data)
                    if not needles or needles.may_be_in(file.text.encode()):
                        yield file

    async def _list(self) -> None:
        found = (
            await listings(self.repository, self.root, self._revision) if self.repository else []
        )

        def owners() -> dict[str, Listing | None]:
            if self.repository:
                return {path: listing for listing in found for path in listing.blobs}
            with contextlib.suppress(InvalidInputError):  # the folder is empty
                matches = Finder(self.settings, self.visibility.exclusions, None).find(".")
                return {match.path: None for match in matches if not match.reason}
            return {}

        listed = await in_thread(owners)
        self._sorted = await in_thread(sorted, listed)
        self.listings, self._owners, self._listed_at = found, listed, trio.current_time()

    def _under(self, prefix: str) -> list[str]:
        start = bisect.bisect_left(self._sorted, prefix)
        return self._sorted[start : bisect.bisect_left(self._sorted, f"{prefix}\U0010ffff")]

    def _blob(self, path: str) -> str:
        return owner.blobs[path] if (owner := self._owners.get(path)) else ""

    def _checked_out_copy(self, path: str) -> bytes:
        """The file on disk if it is the recorded one, which spares starting git."""
        is_plain = self.visibility.exclusions.target(path) == path
        return copy_of(self._blob(path), os.path.join(self.root, path)) if is_plain else b""

    def _is_stored(self, path: str) -> bool:
        """Whether its bytes come from git."""
        owner = self._owners.get(path)
        return bool(owner and (owner.blobs[path] or path in owner.cleaned))

    async def _stored(self, paths: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        wanted: defaultdict[Listing, dict[str, str]] = defaultdict(dict)
        for path in filter(self._is_stored, paths):
            if owner := self._owners[path]:
                wanted[owner][path] = owner.blobs[path] or owner.name(path)
        for owner, keys in wanted.items():
            git, data = owner.repository, dict[str, bytes]()
            read = git.read_as_stored if owner.revision is None else git.read_blobs
            await read([*{*keys.values()}], data.__setitem__)
            found |= {path: data[key] for path, key in keys.items() if key in data}
        return found

    async def _step(self, path: str) -> str:
        """`path`, with a link in it followed."""
        parts = path.split("/")
        for count in range(1, len(parts) + 1):
            link = "/".join(parts[:count])
            if (owner := self._owners.get(link)) and link in owner.links:
                text = os.fsdecode((await self._stored([link])).get(link, b"/"))
                return posixpath.normpath(posixpath.join(parent(link), text, *parts[count:]))
        is_recorded = not self.is_on_disk and self.has(path)
        return path if is_recorded else self.visibility.exclusions.target(path)

    async def _admit(self, path: str) -> None:
        """Raises unless `path`, which is not listed, may be read from the disk."""
        if not await in_thread(self._is_spelt_so, path):
            raise LeftOutError("missing")
        if self._is_open(path) and path not in await self._unignored():
            return
        if self.is_on_disk:
            await self._list()  # it may be new
        if path not in self._owners:
            raise LeftOutError("missing" if path in await self._unignored() else "ignored")

    def _is_open(self, path: str) -> bool:
        """Whether it lies where ignored files may be read."""
        if not path or f"{path}/".startswith(self._included):
            return bool(path)
        folder = self.visibility.dependency_folder(path)
        # `vendor` in an ignored folder of notes is no dependency.
        return bool(folder and (not parent(folder) or self._under(parent(folder))))

    async def _unignored(self) -> set[str]:
        """The files on disk that must not pass for those of the index or a commit."""
        if self.is_on_disk or not self.repository:
            return set()
        if self._checked_out is None:
            found = await listings(self.repository, self.root, None)
            self._checked_out = {path for listing in found for path in listing.blobs}
        return self._checked_out

    def _is_spelt_so(self, path: str) -> bool:
        folder = str(self.root)
        with contextlib.suppress(OSError):
            for part in path.split("/"):
                if part not in os.listdir(folder):
                    return False
                folder = os.path.join(folder, part)
            return os.path.isfile(folder)
        return False

    def _walk(self, start: str) -> Iterator[str]:
        exclusions = self.visibility.exclusions
        if self._is_spelt_so(start):
            yield start
        elif not is_outside(exclusions.target(start.rstrip("/"))):
            for folder, inner, names in os.walk(self.root / start):
                trio.from_thread.check_cancelled()
                inner[:] = [name for name in inner if name != ".git"]
                yield from (exclusions.relative(os.path.join(folder, name)) for name in names)


def _a_few(files: Iterator[File]) -> list[File]:
    taken, room = [], 2**20
    for file in files:
        taken.append(file)
        if (room := room - len(file.text)) < 0:
            break
    return taken
