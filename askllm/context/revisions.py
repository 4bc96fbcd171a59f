"""What a `diff` argument means: the two ends that git is to compare."""

import contextlib
import re
from functools import partial
from typing import Literal, NamedTuple

from attrs import frozen

from askllm.context.git import GitError, Repository
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Compared
from askllm.system.tasks import gather

ONE_COMMIT = "^!"  # git's own way to name a commit without its ancestors

_ONE_COMMIT = re.compile(r"(.+)\^(?:!|-1?)")
_PARENT = re.compile(r"(.+?)(?:\^1?|~(\d{0,6}))")
_NAME = re.compile(r"(?:(?!@\{)[^\s~^:?*\[\\\0])+")  # what stands before `~2` or `^`
_NAMESPACES = ("refs/", "refs/tags/", "refs/heads/", "refs/remotes/")  # as git tries them
_USUAL_BASES = ("origin/HEAD", "main", "master", "develop", "trunk")


@frozen
class Ends:
    compared: Compared
    start: str  # the commit or tree that the diff starts from
    merging: str | None = None  # the commit that a merge in progress brings in
    warnings: tuple[str, ...] = ()


class _Named(NamedTuple):
    commit: str | None  # None for what comes before the first commit
    name: str


class _Base(NamedTuple):
    commits: int  # from here to the head
    commit: str | None
    name: str


async def find_ends(repository: Repository, diff: str) -> Ends:
    if found := _ONE_COMMIT.fullmatch(diff):
        return await _one_commit(repository, found[1])
    if ".." in diff:
        return await _range(repository, diff)
    (head, merging, merged), (branch,) = await _checked_out(repository)
    if diff in ("working", "staged"):
        base, start = _Base(0, head or None, branch if head else ""), (merging and merged) or head
    else:
        tips = [await _commit(repository, "HEAD"), *filter(None, [merging])]
        base = _nearest(await _bases(repository, diff, tips), diff, "HEAD")
        start = base.commit or ""
    uncommitted: Literal["staged", "working"] = "staged" if diff == "staged" else "working"
    compared = _compared(base, _Named(head or None, branch), uncommitted)
    return Ends(compared, start or await repository.empty_tree(), merging or None)


async def branch_base(repository: Repository, compared: Compared) -> str | None:
    """The `diff` that shows this branch's own commits, if it has any."""
    if not compared.head:
        return None
    bases: list[_Base] = []
    for name in (*_USUAL_BASES, "@{upstream}"):
        if name == compared.head_name or (bases and name == "@{upstream}"):
            continue
        with contextlib.suppress(InvalidInputError):
            if name.endswith(("HEAD", "}")):
                name = await repository.text("rev-parse", "--abbrev-ref", name)
            found = await _bases(repository, name, [compared.head])
            bases.append(_nearest(found, name, "HEAD")._replace(name=name))
    # Of equals, the shortest to type: `main` stands for `origin/main` too.
    nearest = min(bases, key=lambda base: (base.commits, len(base.name)), default=None)
    return nearest.name if nearest and nearest.commits else None


async def _checked_out(repository: Repository) -> list[list[str]]:
    async def branch() -> list[str]:
        with contextlib.suppress(GitError):
            return [(await repository.text("symbolic-ref", "-q", "HEAD")).split("/", 2)[-1]]
        return [""]

    # Git leaves the tree of its own attempt at a merge in AUTO_MERGE.
    return await gather([partial(repository.ids, "HEAD", "MERGE_HEAD", "AUTO_MERGE"), branch])


async def _one_commit(repository: Repository, revision: str) -> Ends:
    """A merge is what it brought to its first parent, as code hosts show it."""
    head = _Named(await _commit(repository, revision), revision)
    parent = await _first_parent(repository, str(head.commit))
    base = _Base(await _count(repository, parent, str(head.commit)), parent, "")
    return Ends(_compared(base, head), parent or await repository.empty_tree())


async def _range(repository: Repository, diff: str) -> Ends:
    """From the merge base, as `git log A..B` has it: A's newer work is no part of the change."""
    first, dots, last = diff.partition("..." if "..." in diff else "..")
    first, last = first or "HEAD", last or "HEAD"
    head = await _commit(repository, last)
    bases, warnings = await _bases(repository, first, [head]), []
    if not bases and dots == "..":  # as in a shallow clone that holds only these two
        other = await _commit(repository, first)
        bases = [_Base(await _count(repository, other, head), other, first)]
        warnings.append(f"{first} and {last} have no commit in common, so they are compared whole.")
    # `main..origin/main` asks for what an upstream has, so that is no base for it.
    base = _nearest([*bases[:1], *(one for one in bases[1:] if one.commits)], first, last)
    if not base.commits and await _commit(repository, base.name) != head:
        warnings.append(f"{last} has no commit that {first} lacks. Try {last}..{first}.")
    start = base.commit or await repository.empty_tree()
    return Ends(_compared(base, _Named(head, last)), start, warnings=tuple(warnings))


def _nearest(bases: list[_Base], first: str, last: str) -> _Base:
    if not bases:
        raise InvalidInputError(
            f"{first} and {last} have no commit in common: fetch more history, "
            f"or give `diff` as {first}..{last}."
        )
    return min(bases, key=lambda base: base.commits)


async def _bases(repository: Repository, revision: str, tips: list[str]) -> list[_Base]:
    """Where `tips` left the revision, and its upstream: a local `main` is often stale."""
    bases = []
    for commit, name in await _meanings(repository, revision):
        with contextlib.suppress(GitError):  # they have no commit in common
            fork = commit and await repository.text("merge-base", commit, *tips)
            bases.append(_Base(await _count(repository, fork, tips[0]), fork, name))
    return bases


async def _count(repository: Repository, base: str | None, head: str) -> int:
    return int(await repository.text("rev-list", "--count", f"{base}..{head}" if base else head))


async def _commit(repository: Repository, revision: str) -> str:
    if commit := (await _meanings(repository, revision))[0].commit:
        return commit
    raise _unknown(repository, revision)


async def _meanings(repository: Repository, revision: str) -> list[_Named]:
    """The commit that `revision` names, and then that of its upstream, if it is a branch."""
    found = _NAME.match(revision)
    name, rest = (found[0], revision[found.end() :]) if found else ("", revision)
    own, remote = await _refs(repository, name) if name else ([], [])
    if len(set(await repository.ids(*(f"{ref}^{{commit}}" for ref in own)))) > 1:
        raise InvalidInputError(
            f"{name[:200]!r} names both {' and '.join(own)}, which differ: give one in full."
        )
    names = {revision: revision} if own or not remote or name == "HEAD" else {}
    if not (rest and names):
        names |= {ref + rest: ref.split("/", 2)[2] + rest for ref in remote if name != "HEAD"}
    commits = [await repository.commit(full) for full in names]
    if known := [_Named(*pair) for pair in zip(commits, names.values(), strict=True) if pair[0]]:
        return known
    if await _precedes_all(repository, revision):
        return [_Named(None, "")]
    raise _unknown(repository, revision)


async def _refs(repository: Repository, name: str) -> tuple[list[str], list[str]]:
    """The refs that git would take `name` for, and at most one remote branch that it follows."""
    wanted = [space + name for space in _NAMESPACES]
    form = "--format=%(refname) %(upstream)"
    listed = await repository.text("for-each-ref", form, *wanted, f"refs/remotes/*/{name}")
    upstreams = dict(line.split(" ", 1) for line in listed.split("\n") if line)
    own = [ref for ref in wanted if ref in upstreams]
    if own and f"refs/heads/{name}" not in own:
        return own, []
    if (upstream := upstreams.get(f"refs/heads/{name}", "")).startswith("refs/remotes/"):
        return own, [upstream]
    remote = [ref for ref in upstreams if ref.split("/", 3)[1::2] == ["remotes", name]]
    return own, remote if len(remote) == 1 else [*{f"refs/remotes/origin/{name}"} & {*remote}]


async def _precedes_all(repository: Repository, revision: str) -> bool:
    """Whether this is the parent that a first commit lacks, or the empty tree."""
    if revision == await repository.empty_tree():
        return True
    if not (found := _PARENT.fullmatch(revision)):
        return False
    child = await repository.commit(f"{found[1]}~{int(found[2] or 1) - 1}")
    return bool(child) and not await _first_parent(repository, str(child))


async def _first_parent(repository: Repository, commit: str) -> str | None:
    """From the commit itself: a shallow clone passes its oldest commit off as the first."""
    header = (await repository.text("cat-file", "commit", commit)).partition("\n\n")[0]
    parent = re.search(r"^parent (\w+)", header, re.MULTILINE)
    if parent and not await repository.commit(parent[1]):
        raise InvalidInputError(
            f"This clone lacks the parent of {commit[:12]}: run `git fetch --deepen=1`."
        )
    return parent[1] if parent else None


def _compared(
    base: _Base, head: _Named, uncommitted: Literal["staged", "working"] | None = None
) -> Compared:
    def name(commit: str | None, given: str) -> str:
        return "" if commit and len(given) > 3 and commit.startswith(given.lower()) else given

    return Compared(
        base=base.commit,
        base_name=name(base.commit, base.name),
        head=head.commit,
        head_name=name(*head),
        commits=base.commits,
        uncommitted=uncommitted,
    )


def _unknown(repository: Repository, revision: str) -> InvalidInputError:
    return InvalidInputError(
        f"`diff` names {revision[:200]!r}, which is no revision in {repository.top}: "
        "give working, staged, a branch, tag or commit, or A..B."
    )
