"""Pairing's hooks in the settings of Codex and Gemini CLI, among the user's own.

Both list groups of handlers under each event. Codex runs a handler only once the user has trusted
it, and knows it by its position, so none of the user's is ever moved.
"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from askllm.core.errors import RefusedError
from askllm.hosts.document import Document, Edit
from askllm.hosts.installation import SERVER, Installation, same_file
from askllm.hosts.table import Host

_KEY = "hooks"
_PROGRAMS = ("askllm", "ask-llm", SERVER)


class Hook(NamedTuple):
    event: str
    seconds: int
    matcher: str = ""


class Dialect(NamedTuple):
    hooks: tuple[Hook, ...]
    own_file: str  # beside the list of servers; "" if they share one
    ticks: int  # of `timeout`, in a second
    note: str


DIALECTS = {
    "codex": Dialect(
        (
            Hook("SessionStart", 30),
            Hook("UserPromptSubmit", 30),
            Hook("PostToolUse", 900, "^apply_patch$"),
            Hook("Stop", 900),
            Hook("SessionEnd", 3),  # it warns of more at each start
        ),
        own_file="hooks.json",
        ticks=1,
        note="For pairing, type /hooks in Codex and trust askllm's five. Until then it skips them.",
    ),
    "gemini": Dialect(
        (
            Hook("SessionStart", 30),
            Hook("BeforeAgent", 30),
            Hook("AfterTool", 900, "^(write_file|replace)$"),
            Hook("AfterAgent", 900),
            Hook("SessionEnd", 10),
        ),
        own_file="",
        ticks=1000,
        note="Pairing's hooks, too, run only in folders that you have trusted.",
    ),
}


class _Handler(NamedTuple):
    group: int
    place: int
    argv: list[str]


def read_hooks(host: Host, servers: Document) -> Document:
    name = DIALECTS[host.id].own_file
    return Document.read(servers.path.with_name(name)) if name else servers


def adding(host: Host, document: Document, installation: Installation) -> Iterator[Edit]:
    """A handler that runs some askllm is aimed at this one, and keeps its other settings."""
    dialect = DIALECTS[host.id]
    for hook in dialect.hooks:
        groups, path = _groups(document, hook.event), (_KEY, hook.event)
        argv = [installation.server, "hook", hook.event, "--host", host.id]
        if found := next(_handlers(groups), None):
            if found.argv != argv:
                yield Edit((*path, found.group, _KEY, found.place, "command"), shlex.join(argv))
            continue
        handler = {"type": "command", "command": shlex.join(argv)}
        group: dict[str, Any] = {"matcher": hook.matcher} if hook.matcher else {}
        group[_KEY] = [handler | {"timeout": hook.seconds * dialect.ticks}]
        is_listed = hook.event in document.table(_KEY)
        yield Edit((*path, len(groups)), group) if is_listed else Edit(path, [group])


def removing(host: Host, document: Document, installation: Installation) -> list[Edit]:
    """Only what runs this installation. In each list the last goes first, so that places hold."""
    edits = []
    for hook in DIALECTS[host.id].hooks:
        groups, path = _groups(document, hook.event), (_KEY, hook.event)
        ours = [one for one in _handlers(groups) if _is_ours(one.argv[0], installation)]
        emptied = {
            one.group
            for one in ours
            if sum(other.group == one.group for other in ours) == len(groups[one.group][_KEY])
        }
        if ours and len(emptied) == len(groups):
            edits.append(Edit(path))
            continue
        last_kept = max(set(range(len(groups))) - emptied, default=0)
        gone = {at for at in emptied if host.id != "codex" or at > last_kept}
        edits += (Edit((*path, at)) for at in sorted(gone, reverse=True))
        rest = (one for one in reversed(ours) if one.group not in gone)
        edits += (Edit((*path, one.group, _KEY, one.place)) for one in rest)
    is_all = edits and {edit.path for edit in edits} == {(_KEY, k) for k in document.table(_KEY)}
    return [Edit((_KEY,))] if is_all else edits


def _groups(document: Document, event: str) -> list[Any]:
    groups = document.table(_KEY).get(event, [])
    if not isinstance(groups, list):
        raise RefusedError(f'in {document.path}, "{event}" of "{_KEY}" is not a list')
    return groups


def _handlers(groups: list[Any]) -> Iterator[_Handler]:
    """Those that run `askllm hook`, and nothing else."""
    for at, group in enumerate(groups):
        handlers = group.get(_KEY) if isinstance(group, dict) else None
        for place, handler in enumerate(handlers if isinstance(handlers, list) else ()):
            try:
                argv = shlex.split(str(handler.get("command")) if isinstance(handler, dict) else "")
            except ValueError:
                continue
            is_plain = len(argv) == 3 or (len(argv) == 5 and argv[3] == "--host")
            if is_plain and argv[1] == "hook" and Path(argv[0]).name in _PROGRAMS:
                yield _Handler(at, place, argv)


def _is_ours(program: str, installation: Installation) -> bool:
    if not os.path.isabs(program):
        return installation.is_the_one_on_path
    beside = Path(os.path.realpath(installation.server)).with_name(Path(program).name)
    return same_file(program, beside)
