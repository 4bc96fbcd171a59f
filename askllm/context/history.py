"""The commits that led to the tree under review, and the diff of one of them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from attrs import evolve

from askllm.context.attachment import Piece
from askllm.context.changes import DiffPieces, Item
from askllm.context.diff import find_changes
from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.files import ANY_SIZE, OwnOutputs
from askllm.context.git import GitError, Repository
from askllm.context.pages import MESSAGES, PAGE_BYTES, RefusalError, Row, Served, page_of, shown
from askllm.context.patch import Change, parse_patch
from askllm.context.patterns import parent
from askllm.context.revisions import ONE_COMMIT
from askllm.context.rule_versions import RuleChange, obey_recorded_rules
from askllm.context.secrets import redact
from askllm.context.selection import Span
from askllm.context.trees import Tree, in_thread
from askllm.context.visibility import Visibility
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Reason, Redaction
from askllm.core.text import REDACTED, well_formed

COMMITS = 50  # to a page

# `log` is porcelain, so each setting that would change it or run a program is overruled.
_LOG = (
    *("log", "--no-color", "--no-show-signature", "--no-notes", "--no-ext-diff", "--no-textconv"),
    *("--encoding=UTF-8", "--root", "--find-renames", "--src-prefix=a/", "--dst-prefix=b/"),
)
_HEADING = "--format=%x01%H %as %an: %s"
# Git's other notations reach the stash, or search messages that have not been filtered.
_REVISION = re.compile(r"(HEAD|[0-9a-fA-F]{4,64})((?:[~^]\d{0,6}){0,9})")
_PATH_IN_PROSE = re.compile(r"(?<![\w./-])(?=[\w./-]{0,200}?[./]\w)[\w./-]{1,200}(?<!\.)")


class _Commit(NamedTuple):
    heading: str
    names: list[str]  # git's own, of the files that it touched


async def log(tree: Tree, path: str, span: Span | None, page: int) -> Served:
    git, head = await _head(tree)
    most = 2 * COMMITS * page + 1  # some may touch only what is withheld
    name, count = git.path_of(tree.root / path), f"--max-count={most}"
    is_file = await tree.paths(path) == [path]
    if span:
        try:
            output = await git.text(*_LOG, _HEADING, count, f"-L{span[0]},{span[1]}:{name}", head)
        except GitError as error:
            raise RefusalError(
                f"Commit {head[:12]} has no such lines of {shown(path)}. Leave them out."
            ) from error
        commits = _with_patches(output)
    else:
        options = "-z", "--name-status", "--follow" if is_file else "--no-follow"
        spec = () if name == "." else (f":(literal){name}",)
        commits = _with_names(await git.text(*_LOG, _HEADING, count, *options, head, "--", *spec))

    def rows() -> Iterator[Row]:
        for number, commit in enumerate(commits, 1):
            if number == most:
                yield Row("(Older commits are not listed. Name a file.)")
                return
            hidden = (_withholds(tree, git, name) for name in commit.names)
            if (span or is_file) and any(hidden):  # it came from a file that may not be seen
                return
            if span or is_file or not (commit.names and all(hidden)):
                commit_id, _, rest = commit.heading.partition(" ")
                text, redactions = _filtered(tree.visibility, commit_id, rest)
                yield Row(f"{commit_id[:12]} {text[:300]}", MESSAGES, redactions)

    return await in_thread(page_of, rows(), page, "No commit touched that.", COMMITS)


async def show(tree: Tree, revision: str, path: str, page: int) -> Served:
    """`revision` is a commit, or `working` or `staged` for what is not committed."""
    git, head = await _head(tree)
    if revision in ("working", "staged"):
        if not (tree.is_on_disk or (tree.compared and tree.compared.uncommitted == revision)):
            raise RefusalError(f"The {revision} changes are no part of what is under review.")
        commit, named, rows = head, revision, list[Row]()
    else:
        commit = await _ancestor(git, revision, head)
        named, rows = commit + ONE_COMMIT, await _message(tree, git, commit)
    # It is held to the rules of its own time, and to those of the tree.
    exclusions = await in_thread(Exclusions, tree.settings, tree.root)
    try:
        diff = await find_changes(git, exclusions, named)
    except InvalidInputError as error:
        raise RefusalError("This clone lacks what that is to be compared with.") from error
    await obey_recorded_rules(diff)
    rule_change = await RuleChange.of(tree.settings, diff)
    pieces = await DiffPieces.of(diff, rule_change, await in_thread(OwnOutputs, tree.root))
    then, refused = tree.visibility.under(exclusions), list[Omitted]()
    paths = {name for change in diff.changes for name in (change.old, change.new)}
    hidden_since = await _renamed_out_of_sight(tree, git, f"{commit}..{head}", paths)
    hidden_since |= dict.fromkeys(await tree.ignored(paths), "ignored")

    def is_wanted(change: Change) -> bool:
        names = [change.new, change.old]
        if path and not any(f"{name}/".startswith(f"{path}/") for name in names):
            return False
        names += (name for name in _targets(change) if not is_outside(name))
        reasons = (one.withholds(name) for name in names for one in (tree.visibility, then))
        reason = next(filter(None, [*reasons, *map(hidden_since.get, names)]), None)
        if reason and reason != "outside":
            refused.append(Omitted(well_formed(change.new), reason))
        return not reason

    def add(items: Iterable[Item]) -> bool:
        """Whether they reach past the page."""
        size = sum(len(row.text) for row in rows)
        for item in items:
            if isinstance(item, Piece):
                rows.extend(_rows(item))
                size += item.size
            elif isinstance(item, Omitted):
                refused.append(Omitted(item.path, item.reason))
                if item.reason != "excluded":
                    rows.append(Row(f"== {shown(item.path)} (not shown: {item.reason})"))
            if size > 2 * PAGE_BYTES * page:
                return True
        return False

    def narrowed() -> list[Change]:
        for paths in (diff.untracked, diff.huge):
            paths[:] = [one for one in paths if is_wanted(Change(one, one))]
        return [*filter(is_wanted, diff.changes)]

    wanted = await in_thread(narrowed)
    if diff.changes and not wanted:  # then its message is about what may not be seen
        rows.clear()
    if refused:  # not by name: a name can be the secret
        rows.append(Row("(Its changes to some files are withheld.)"))
    for batch in await diff.reader.batches(wanted):
        if await in_thread(add, pieces.tracked(await diff.reader.read(batch), lambda: ANY_SIZE)):
            break
    else:
        await in_thread(add, pieces.untracked(lambda: ANY_SIZE))
    return evolve(
        await in_thread(page_of, rows, page, "Nothing there has changed."), refused=refused
    )


async def _renamed_out_of_sight(
    tree: Tree, git: Repository, later: str, paths: Iterable[str]
) -> dict[str, Reason]:
    """Those that the commits `later` give a name that is withheld, in one step or several."""
    options = "-z", "--name-status", "--diff-filter=R", "--full-diff", "--no-follow", "--stdin"
    origins = {git.path_of(tree.root / path): {path} for path in paths if not tree.has(path)}
    hidden: dict[str, Reason] = {}
    followed = set[tuple[str, str]]()
    while origins:
        specs = (f":(literal){name}" for name in origins if "\n" not in name)
        output = await git.text(*_LOG, _HEADING, *options, given="\n".join([later, "--", *specs]))
        names = [name for commit in _with_names(output) for name in commit.names]
        earlier, origins = origins, defaultdict(set)
        for old, new in set(zip(names[::2], names[1::2], strict=True)):
            for path in (path for path in earlier.get(old, ()) if (path, new) not in followed):
                followed.add((path, new))
                if reason := _withholds(tree, git, new):
                    hidden[path] = reason
                elif not tree.has(_path_of(tree, git, new)):
                    origins[new].add(path)
    return hidden


async def _ancestor(git: Repository, revision: str, head: str) -> str:
    found = _REVISION.fullmatch(revision)
    commit = found and await git.commit(found[1].replace("HEAD", head) + found[2])
    if not (commit and await git.agrees("merge-base", "--is-ancestor", commit, head)):
        raise RefusalError("That is no commit of this history. Give an id that `history` lists.")
    return commit


async def _message(tree: Tree, git: Repository, commit: str) -> list[Row]:
    message = await git.text(*_LOG, "-1", "--no-patch", "--format=%as %an%n%B", commit, "--")
    text, redactions = await in_thread(_filtered, tree.visibility, commit, message.strip())
    return [Row(line, MESSAGES, redactions) for line in f"{commit} {text}".split("\n")]


async def _head(tree: Tree) -> tuple[Repository, str]:
    if not (git := tree.repository):
        raise RefusalError("The project is not in a git repository, so it has no history.")
    if not (head := tree.compared.head if tree.compared else await git.commit("HEAD")):
        raise RefusalError("The project has no commit yet.")
    return git, head


def _path_of(tree: Tree, git: Repository, name: str) -> str:
    return tree.visibility.exclusions.relative(os.path.normpath(git.top / name))


def _withholds(tree: Tree, git: Repository, name: str) -> Reason | None:
    return tree.visibility.withholds(_path_of(tree, git, name))


def _with_names(output: str) -> Iterator[_Commit]:
    fields, commit = iter(output.split("\0")), None
    for field in fields:
        if field.startswith("\x01"):
            if commit:
                yield commit
            commit = _Commit(field[1:], [])
        elif commit and (status := field.strip()):
            commit.names.extend([next(fields, "") for _ in range(1 + (status[0] in "RC"))])
    if commit:
        yield commit


def _with_patches(output: str) -> Iterator[_Commit]:
    for entry in f"\n{output}".split("\n\x01")[1:]:
        heading, _, patch = entry.partition("\n")
        changes = parse_patch(os.fsencode(patch))
        yield _Commit(heading, [name for one in changes for name in (one.old, one.new)])


def _filtered(visibility: Visibility, commit: str, message: str) -> tuple[str, list[Redaction]]:
    """Without secrets, and without the paths of excluded files."""

    def unless_excluded(word: re.Match[str]) -> str:
        return REDACTED if visibility.withholds(word[0]) == "excluded" else word[0]

    clean = redact(well_formed(message))
    redactions = [Redaction(f"<commit {commit[:12]}>", one.line, one.kind) for one in clean.found]
    return _PATH_IN_PROSE.sub(unless_excluded, clean.text), redactions


def _targets(change: Change) -> list[str]:
    """Where a link points, before and after. A name can be the secret."""
    lines = change.lines if change.is_link else []
    return [posixpath.normpath(posixpath.join(parent(change.new), line.text)) for line in lines]


def _rows(piece: Piece) -> Iterator[Row]:
    note = f" ({shown(piece.note)})" if piece.note else ""
    yield Row(f"== {shown(piece.path)}{note}")
    for line in piece.body.split("\n")[:-1]:
        yield Row(line, piece.path, piece.redactions if REDACTED in line else ())
