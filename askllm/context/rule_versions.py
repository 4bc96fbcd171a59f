"""The `.askllm.toml` files that git has recorded. A diff obeys them beside those on disk.

A deleted folder takes its rules with it, and a branch brings rules that this checkout lacks.
"""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from askllm.context.diff import Diff
from askllm.context.exclusions import Exclusions
from askllm.context.git import GitError, Repository
from askllm.context.patch import Change
from askllm.context.policy import FILE_NAME, PolicyFiles
from askllm.context.versions import versions_of
from askllm.core.errors import InvalidInputError
from askllm.core.settings import Settings
from askllm.system.tasks import gather
from askllm.system.toml_file import read_source, source_of

INDEX = ""  # as a revision, which is how git spells `:path`

_LINK = "120000"
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MOST_COMMITS = 16

_RuleFiles = dict[str, tuple[bytes, str]]  # by git's path: the text, and where a link leads
_of_commits: dict[tuple[Path, str], _RuleFiles] = {}


class RuleChange(NamedTuple):
    """The exclusions on the two sides of a change that touches their files."""

    before: Exclusions
    after: Exclusions

    @classmethod
    async def of(cls, settings: Settings, diff: Diff) -> Self | None:
        """From now on, `diff` also obeys both sides of each such file."""
        exclusions, repository = diff.reader.exclusions, diff.reader.repository
        changes = [*diff.changes, *(Change(path, path, added=True) for path in diff.untracked)]
        ids = {}  # of each file's old version and its new
        for change in changes:
            old, new = change.blobs or ("0", "")
            for source in _rule_files(exclusions, change.old, diff.linked_rules):
                ids[source] = old, new if change.old == change.new else "0"
            for source in _rule_files(exclusions, change.new, diff.linked_rules):
                ids[source] = ids.get(source, ("0",))[0], new
        if not ids:
            return None
        texts: dict[str, bytes] = {}
        if repository:
            wanted = {blob for pair in ids.values() for blob in pair if blob.strip("0")}
            await repository.read_blobs(wanted, texts.__setitem__)
        before = {source: texts.get(old) for source, (old, _) in ids.items()}
        # A new version that git lacks is the one on disk.
        known = {source: new for source, (_, new) in ids.items() if new in texts or _is_none(new)}
        after = {source: texts.get(new) for source, new in known.items()}
        for source, text in (*before.items(), *after.items()):
            with contextlib.suppress(InvalidInputError):
                exclusions.obey(source, text or b"")
        return cls(*(_exclusions(settings, exclusions.root, side) for side in (before, after)))

    def hides(self, change: Change) -> bool:
        """Of an excluded file: whether the change adds its rule, or takes it away."""
        try:
            was_excluded = self.before.forbids(change.old) or self.before.forbids(change.new)
            return not (was_excluded and self.after.forbids(change.new))
        except InvalidInputError:  # one side's rules cannot be read, so all are new
            return True


async def obey_recorded_rules(diff: Diff) -> None:
    """Those at both ends of the diff. For a patch, whose ends are unknown, HEAD and the index."""
    exclusions, compared = diff.reader.exclusions, diff.compared
    if not (repository := diff.reader.repository):
        return
    base, head = (compared.base, compared.head) if compared else ("HEAD", None)
    target = compared.target if compared else None
    revisions = [*filter(None, dict.fromkeys((base, head, target)))]
    revisions += [INDEX] if not compared or compared.uncommitted else []
    empty = await repository.empty_tree()
    versions = await gather([partial(_recorded, repository, empty, one) for one in revisions])
    for revision, files in zip(revisions, versions, strict=True):
        for path, (text, target) in files.items():
            source = repository.top / path
            if target:
                diff.linked_rules[exclusions.relative(str(repository.top / target))] = source
            try:
                exclusions.obey(source, text)
            except InvalidInputError as error:
                # Else a mistake that has since been fixed would stop the review of its fix.
                if revision != base and not os.path.lexists(source):
                    place = f"commit {revision[:12]}" if revision else "the index"
                    raise InvalidInputError(f"In {place}: {error}") from error


async def rules_before(diff: Diff) -> dict[Path, str | None]:
    """Those from the workspace up, as they were before `diff`. The disk has any not listed."""
    root, repository = diff.reader.exclusions.root, diff.reader.repository
    sources = [folder / FILE_NAME for folder in (root, *root.parents)]
    texts: dict[Path, str | None] = {}
    compared = diff.compared
    if repository and (head := compared.head if compared else await repository.commit("HEAD")):
        base = (compared.target or compared.base) if compared else head
        files = await _recorded(repository, await repository.empty_tree(), base) if base else {}
        found = {repository.top / path: source_of(text) for path, (text, _) in files.items()}
        texts = {one: found.get(one) for one in sources if one.is_relative_to(repository.top)}
    # A patch may be applied already, and even committed.
    exclusions, before = diff.reader.exclusions, dict[Path, str | None]()
    for change in () if compared else diff.changes:
        is_moved = change.old != change.new
        for source in _rule_files(exclusions, change.new, diff.linked_rules) if is_moved else ():
            before.setdefault(source, None)
        for source in _rule_files(exclusions, change.old, diff.linked_rules):
            text = texts[source] if source in texts else read_source(source)
            if text is None and is_moved and not exclusions.refuses(exclusions.target(change.new)):
                text = read_source(root / change.new)
            if versions := versions_of(change, text or ""):
                before[source] = "\n".join(versions.old)
    return texts | before


async def _recorded(repository: Repository, empty: str, revision: str) -> _RuleFiles:
    """One call asks for a commit's several times, and each look walks the whole tree."""
    key = repository.top, revision
    if (files := _of_commits.get(key)) is None:
        files, is_whole = await _looked_up(repository, empty, revision)
        if is_whole and _COMMIT_ID.fullmatch(revision):
            if len(_of_commits) >= _MOST_COMMITS:
                _of_commits.clear()
            _of_commits[key] = files
    return files


async def _looked_up(repository: Repository, empty: str, revision: str) -> tuple[_RuleFiles, bool]:
    """And whether git had all of them."""
    sides = ("diff-tree", "-r", empty, revision) if revision else ("diff-index", "--cached", empty)
    try:
        fields = await repository.paths(
            sides[0], "--raw", "--no-abbrev", *sides[1:], "--", f":(glob)**/{FILE_NAME}"
        )
    except GitError:
        if revision and not await repository.commit(revision):  # unborn, or pinned and pruned
            return {}, False
        raise
    rows = {path: row.split() for row, path in zip(fields[::2], fields[1::2], strict=True)}
    texts = await _texts(repository, {path: row[3] for path, row in rows.items()})
    targets = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(texts[path])))
        for path in texts
        if rows[path][1] == _LINK
    }
    inside = {
        p: t for p, t in targets.items() if t.isprintable() and not t.startswith(("/", "../"))
    }
    ids = await repository.ids(*(f"{revision}:{target}" for target in inside.values()))
    linked = await _texts(repository, dict(zip(inside, ids, strict=True)))
    plain = {path: (text, "") for path, text in texts.items() if path not in targets}
    files = plain | {path: (text, targets[path]) for path, text in linked.items()}
    return files, len(files) == len(rows)


async def _texts(repository: Repository, ids: Mapping[str, str]) -> dict[str, bytes]:
    blobs: dict[str, bytes] = {}
    await repository.read_blobs({*filter(None, ids.values())}, blobs.__setitem__)
    return {path: blobs[blob] for path, blob in ids.items() if blob in blobs}


def _rule_files(exclusions: Exclusions, path: str, linked: Mapping[str, Path]) -> Iterable[Path]:
    """Those whose text is that of `path`."""
    if posixpath.basename(path) == FILE_NAME:
        yield Path(os.path.normpath(exclusions.root / path))
    if path in linked:
        yield linked[path]


def _is_none(blob: str) -> bool:
    return set(blob) == {"0"}


def _exclusions(settings: Settings, root: Path, files: PolicyFiles) -> Exclusions:
    try:
        return Exclusions(settings, root, files)
    except InvalidInputError:
        return Exclusions(settings, root, dict.fromkeys(files))
