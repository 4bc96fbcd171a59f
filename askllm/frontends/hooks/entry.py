"""Reading the event, and leaving early. This runs at every edit in every project, paired or not,
so it imports next to nothing until it has found a marker."""

import json
import os
import sys

from askllm.pair import marker
from askllm.pair.marker import find_root, has_marker

EVENTS = ("PostToolUse", "UserPromptSubmit", "Stop", "SessionStart", "SessionEnd", "Wait")

_EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit")
_USAGE = f"Usage: askllm hook EVENT [--host pi], where EVENT is one of {', '.join(EVENTS)}."


class Event:
    """A hook's payload. A field of the wrong type counts as absent."""

    def __init__(self, name: str, host: str, payload: dict[str, object]) -> None:
        tool_input = payload.get("tool_input")
        details = tool_input if isinstance(tool_input, dict) else {}
        self.name = name
        self.host = host  # "pi", or "" for a host that runs hooks as Claude Code does
        self.session = _text(payload, "session_id")
        self.cwd = os.path.abspath(_text(payload, "cwd") or ".")
        self.tool = _text(payload, "tool_name")
        self.is_repeat = payload.get("stop_hook_active") is True
        self.is_first = payload.get("stop_hook_active") is False  # neither, if the host is silent
        path = _text(details, "file_path") or _text(details, "notebook_path")
        self.file = os.path.realpath(os.path.join(self.cwd, path)) if path else ""
        self.written = _text(details, "new_string")

    def roots(self) -> list[str]:
        home = os.path.expanduser("~")
        if self.name != "PostToolUse":
            here = find_root(self.cwd, home)
            visited = filter(has_marker, marker.roots_of(self.session))
            return list(dict.fromkeys([here, *visited] if here else visited))
        if not self.file or self.tool.lower() not in _EDIT_TOOLS:
            return []
        root = find_root(os.path.dirname(self.file), home)
        # Pi's trust in a project, which its extension checks, covers only the one that it runs in.
        return [root] if root and (not self.host or root == find_root(self.cwd, home)) else []


def run(arguments: list[str]) -> int:
    """Always 0: a host takes another status for an error, and 2 for an order to block."""
    name, *options = arguments or [""]
    if name not in EVENTS or options not in ([], ["--host", "pi"]):
        print(_USAGE, file=sys.stderr)
        return 0
    try:
        data = sys.stdin.buffer.read()
        if sys.platform != "win32" and os.environ.get("ASK_LLM_DEPTH", "").strip() in ("", "0"):
            _handle(name, "pi" if options else "", data)
    except (Exception, KeyboardInterrupt) as error:
        print(f"codex-pair: the {name} hook gave up: {error!r:.500}", file=sys.stderr)
    return 0


def _handle(name: str, host: str, data: bytes) -> None:
    payload = json.loads(data.decode("utf-8-sig", "surrogateescape"))
    if not isinstance(payload, dict):
        raise ValueError("stdin holds no JSON object")
    event = Event(name, host, payload)
    if roots := event.roots():
        from askllm.frontends.hooks.events import respond

        os.chdir("/")  # the working folder may be deleted while a hook waits
        if output := respond(event, roots):
            with open(sys.stdout.fileno(), "w", closefd=False) as stdout:
                stdout.write(json.dumps(output) + "\n")


def _text(values: dict[str, object], key: str) -> str:
    value = values.get(key)
    return value if isinstance(value, str) else ""
