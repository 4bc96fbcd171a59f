"""Gathering a selection, once for all who are asked. The work is done off the event loop."""

import contextlib
import os
import re
from itertools import chain
from pathlib import Path

import trio
from attrs import evolve

from askllm.context.attachment import Attachment, Tray
from askllm.context.changes import piece_of, unless_moved, withheld_deletions
from askllm.context.diff import Changes, find_changes
from askllm.context.files import read_piece
from askllm.context.finding import Finder, Match
from askllm.context.git import Repository
from askllm.context.mentions import mentions
from askllm.context.patch import Change, parse_patch
from askllm.context.screen import Screen, is_outside
from askllm.context.selection import Selection
from askllm.context.workspace import is_too_wide
from askllm.core import limits
from askllm.core.errors import AskError, InvalidInputError, TimedOutError
from askllm.core.receipt import Omitted
from askllm.core.settings import Settings
from askllm.core.text import well_formed

_TURNS = trio.lowlevel.RunVar[dict[bool, trio.CapacityLimiter]]("turns at collecting")
_ONLY_IN = re.compile(r"^Only in .{1,4096}?: (.+)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


async def collect(
    settings: Settings,
    workspace: Path,
    selection: Selection,
    *,
    prompt: str = "",
    missing_ok: bool = False,
) -> Attachment:
    """`prompt` is the caller's own, and is searched for mentions.

    With `missing_ok`, for a selection that is gathered again, files that have gone are only listed.
    """
    root = Path(os.path.realpath(workspace))
    mentioned = await trio.to_thread.run_sync(mentions, prompt, root) if "@" in prompt else []
    if is_too_wide(settings, root):
        if selection or any("*" not in name for name in mentioned):
            raise InvalidInputError(
                f"The workspace is {root}, which is too wide to attach code from: "
                "set `workspace` to the project's folder, or start askllm there."
            )
        mentioned = []
    if not (selection or mentioned):
        return Attachment(root=root)
    with trio.move_on_after(limits.COLLECTING_SECONDS):
        async with _turns(has_diff=selection.diff is not None):
            screen = Screen(settings, root)
            return await _collect(settings, screen, selection, mentioned, missing_ok)
    raise TimedOutError(
        f"Collecting the code took over {limits.COLLECTING_SECONDS} s.",
        "Name less of it, or make fewer such calls at once.",
    )


def _turns(*, has_diff: bool) -> trio.CapacityLimiter:
    """A burst of calls would hold all of its code at once, before a queue could refuse any.

    Diffs wait apart, since git can be slow in a large repository.
    """
    turns = _TURNS.get({})
    _TURNS.set(turns)
    return turns.setdefault(has_diff, trio.CapacityLimiter(limits.COLLECTING_AT_ONCE))


async def _collect(
    settings: Settings, screen: Screen, selection: Selection, mentioned: list[str], missing_ok: bool
) -> Attachment:
    repository, ignored = None, None
    changes = Changes(None, [], [], [])
    if selection.diff is not None:
        repository = await Repository.around(screen.root, settings)
        changes = await find_changes(repository, screen, well_formed(selection.diff).strip())
    else:
        with contextlib.suppress(AskError):
            repository = await Repository.around(screen.root, settings)
            changes = evolve(changes, commit=await repository.commit("HEAD"))
    if repository and (selection.files or mentioned):
        ignored = await _ignored(repository, screen)

    def gather() -> Attachment:
        finder = Finder(settings, screen, ignored)
        found: dict[str, list[Match]] = {}
        for entry in selection.files:
            try:
                found[entry] = finder.find(entry)
            except InvalidInputError:
                if not missing_ok:
                    raise
                found[entry] = [Match(entry, "missing")]
        for entry in mentioned:
            with contextlib.suppress(InvalidInputError):  # then it is only text
                found[entry] = finder.find(entry)
        tray = Tray()
        _add_changes(tray, screen, changes, _parsed(selection.patch or "", screen, repository))
        _add_files(tray, screen, list(chain.from_iterable(found.values())), missing_ok)
        return Attachment(
            root=screen.root,
            selection=evolve(selection, files=tuple(found)),
            commit=changes.commit,
            pieces=tuple(tray.pieces),
            omitted=tuple(tray.omitted),
        )

    return await trio.to_thread.run_sync(gather, abandon_on_cancel=True)


async def _ignored(repository: Repository, screen: Screen) -> set[str] | None:
    listed = await repository.paths(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    inside = Path(os.path.relpath(screen.root, repository.top)).as_posix() + "/"
    prefix = inside.removeprefix("./")
    # A repository that ignores the whole workspace, as one of dotfiles may, is not its own.
    if any(prefix.startswith(path) for path in listed if path.endswith("/")):
        return None
    return {path.removeprefix(prefix) for path in listed if path.startswith(prefix)}


def _parsed(patch: str, screen: Screen, repository: Repository | None) -> list[Change]:
    if "\x1b[" in patch[:4]:
        patch = _COLOUR.sub("", patch)
    changes = parse_patch(well_formed(patch).encode())
    if patch.strip() and not changes:
        raise InvalidInputError(
            "The patch is not a unified diff: give the output of `git diff` or `diff -u`."
        )
    if damaged := next((change for change in changes if change.damaged and not change.merge), None):
        raise InvalidInputError(
            f"The patch is cut off or damaged at {damaged.new[:200]!r}: "
            "give the whole output of `git diff`, without `--word-diff`."
        )
    if "diff --git " not in patch and (found := _ONLY_IN.search(patch)):
        raise InvalidInputError(
            f"The patch only names {found[1].strip()[:200]!r}: make it with `diff -ruN`."
        )

    def placed(name: str) -> str:
        # Git names files from the top of the repository, wherever it is run.
        path = screen.relative(
            os.path.normpath((repository.top if repository else screen.root) / name)
        )
        if not is_outside(path) or screen.forbids(path):
            return path
        # Nothing is read from there, so the name is only a label.
        return re.sub(r"^(?:\.\./|/)+", "", os.path.normpath(name))

    for change in changes:
        change.old, change.new = placed(change.old), placed(change.new)
    return changes


def _add_changes(tray: Tray, screen: Screen, changes: Changes, piped: list[Change]) -> None:
    for change in (*changes.tracked, *piped):
        trio.from_thread.check_cancelled()
        if change.dirty:  # the edits inside a submodule are in no diff of ours
            tray.add(Omitted(f"{well_formed(change.new)}/", "nested-repository"))
        if not change.dirty or change.has_new_commit:
            tray.add(piece_of(screen, change, tray.room))
    for path in changes.huge:
        tray.add(read_piece(screen, path, room=0))  # for the reason: it may be no text at all
    gone = withheld_deletions(screen, changes.tracked)
    for path in changes.untracked:
        trio.from_thread.check_cancelled()
        if path.endswith("/") and not is_outside(path):
            tray.add(Omitted(well_formed(path), "nested-repository"))
        else:
            tray.add(unless_moved(read_piece(screen, path, tray.room, new=True), gone))


def _add_files(tray: Tray, screen: Screen, matches: list[Match], missing_ok: bool) -> None:
    seen = set()
    for match in sorted(matches, key=lambda match: not match.named):
        trio.from_thread.check_cancelled()
        if (match.path, match.span) in seen:
            continue
        seen.add((match.path, match.span))
        if match.reason:
            tray.add(Omitted(well_formed(match.path), match.reason))
            continue
        try:
            tray.add(read_piece(screen, match.path, tray.room, match.span))
        except InvalidInputError:  # the file ends before the range begins
            if not missing_ok:
                raise
            tray.add(Omitted(well_formed(match.path), "missing"))
