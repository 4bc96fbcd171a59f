"""The files that a change's base marks as generated or vendored, in its `.gitattributes`."""

import os
import posixpath
import tempfile
from pathlib import PurePosixPath
from typing import Literal

import trio
from attrs import evolve

from askllm.context.diff import Diff
from askllm.core.text import well_formed

Mark = Literal["generated", "vendored"]

_FILE_NAME = ".gitattributes"
_MARKS: dict[str, Mark] = {"linguist-vendored": "vendored", "linguist-generated": "generated"}
# So that writing an index of our own runs nothing, and leaves nothing in the repository.
_ALONE = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false")


async def marked_files(diff: Diff) -> dict[str, Mark]:
    """By their new paths. A file that was moved must be marked under both of its names."""
    repository, root = diff.reader.repository, diff.reader.exclusions.root
    pairs = [(change.old, change.new) for change in diff.changes]
    pairs += [(path, path) for path in (*diff.untracked, *diff.huge)]
    paths = {path for pair in pairs for path in pair}
    base = (diff.compared.target or diff.compared.base) if diff.compared else "HEAD"
    # HEAD may hold a patch already.
    is_own = not diff.compared and any(posixpath.basename(path) == _FILE_NAME for path in paths)
    if not (repository and base and paths) or is_own:
        return {}

    def named() -> tuple[dict[str, str], list[str]]:
        names = {repository.path_of(root / path): path for path in paths if path.isprintable()}
        names = {name: path for name, path in names.items() if name.split("/")[0] != ".."}
        folders = {up for name in names for up in PurePosixPath(name).parents}
        return names, [str(folder / _FILE_NAME) for folder in folders]

    names, files = await trio.to_thread.run_sync(named)
    ids = await repository.ids(*(f"{base}:{file}" for file in files))
    rows = [f"100644 {blob}\t{file}\0" for file, blob in zip(files, ids, strict=True) if blob]
    if not rows:
        return {}
    # `check-attr --source` would do, but needs git 2.40.
    with tempfile.TemporaryDirectory(prefix="askllm-") as folder:
        index = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        git = evolve(repository, env={**repository.env, **index})
        await git.text(*_ALONE, "update-index", "-z", "--index-info", given="".join(rows))
        fields = await git.paths(
            "check-attr", "--cached", "--stdin", *_MARKS, given="\0".join(names)
        )
    found = zip(fields[::3], fields[1::3], fields[2::3], strict=True)
    marks = {names[name]: _MARKS[key] for name, key, value in found if value in ("set", "true")}
    return {well_formed(new): marks[new] for old, new in pairs if old in marks and new in marks}
