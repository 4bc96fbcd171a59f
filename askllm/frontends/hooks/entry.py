"""Reading the event, and leaving early. This runs at every edit in every project, paired or not,
so it imports next to nothing until it has found a marker."""

import json
import os
import sys

from askllm.frontends.hooks.payloads import EVENTS, GEMINIS_NAMES, HOSTS, Event
from askllm.pair import marker
from askllm.pair.marker import find_root, has_marker
from askllm.pair.worktrees import counterparts

_USAGE = (
    f"Usage: askllm hook EVENT [--host {'|'.join(HOSTS)}], "
    f"where EVENT is one of {', '.join(EVENTS)}."
)
_DEPTHS = ("ASK_LLM_DEPTH", "GEMINI_CLI_ASK_LLM_DEPTH")  # on a program that askllm has started


def run(arguments: list[str]) -> int:
    """Always 0: a host takes another status for an error, and 2 for an order to block."""
    name, *options = arguments or [""]
    host = options[-1] if options in [["--host", host] for host in HOSTS] else ""
    is_known = name in EVENTS or (host == "gemini" and name in GEMINIS_NAMES)
    if not is_known or (options and not host):
        print(_USAGE, file=sys.stderr)
        return 0
    try:
        data = sys.stdin.buffer.read()
        is_nested = any(os.environ.get(one, "").strip() not in ("", "0") for one in _DEPTHS)
        if sys.platform != "win32" and not is_nested:
            _handle(name, host, data)
    except (Exception, KeyboardInterrupt) as error:
        print(f"codex-pair: the {name} hook gave up: {error!r:.500}", file=sys.stderr)
    return 0


def _handle(name: str, host: str, data: bytes) -> None:
    payload = json.loads(data.decode("utf-8-sig", "surrogateescape"))
    if not isinstance(payload, dict):
        raise ValueError("stdin holds no JSON object")
    event = Event(name, host, payload)
    if roots := _roots(event):
        from askllm.frontends.hooks.events import respond

        os.chdir("/")  # the working folder may be deleted while a hook waits
        if output := respond(event, roots):
            with open(sys.stdout.fileno(), "w", closefd=False) as stdout:
                stdout.write(json.dumps(output) + "\n")


def _roots(event: Event) -> dict[str, list[str]]:
    """The projects that the event concerns, each with the files that were edited in it."""
    home = os.path.expanduser("~")
    if event.name == "UserPromptSubmit" and event.is_subagents:  # no turn of the user's begins
        return {}
    if event.name != "PostToolUse":
        visited = marker.roots_of(event.session)
        if event.name != "SessionEnd":  # which clears up where the marker has gone too
            visited = list(filter(has_marker, visited))
        return {root: [] for root in (find_root(event.cwd, home), *visited) if root}
    roots: dict[str, list[str]] = {}
    for file in event.edits:
        if root := find_root(os.path.dirname(file), home):
            roots.setdefault(root, []).append(file)
    if event.is_pi:  # its trust, which its extension checks, covers only the project that it is in
        trusted = counterparts(here) if (here := find_root(event.cwd, home)) else []
        return {root: files for root, files in roots.items() if root in trusted}
    return roots
