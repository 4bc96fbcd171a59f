"""Each host's payloads, read as one kind of event. Like `entry`, it imports next to nothing."""

import os

EVENTS = ("PostToolUse", "UserPromptSubmit", "Stop", "SessionStart", "SessionEnd", "Wait")
GEMINIS_NAMES = {
    "AfterTool": "PostToolUse",
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
}
HOSTS = ("codex", "gemini", "pi")  # any other runs hooks as Claude Code does

_EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit", "write_file", "replace")
_GEMINIS_ATTACHMENTS = "--- Content from referenced files ---"


class Event:
    """A hook's payload. A field of the wrong type counts as absent."""

    def __init__(self, name: str, host: str, payload: dict[str, object]) -> None:
        self.name = GEMINIS_NAMES.get(name, name)
        self.hosts_name = name
        self.host = host
        self.is_pi = host == "pi"
        self.session = _text(payload, "session_id")
        self.cwd = os.path.abspath(_text(payload, "cwd") or ".")
        self.tool = _text(payload, "tool_name")
        self.prompt = _text(payload, "prompt")
        self.is_subagents = bool(_text(payload, "agent_id"))
        self.is_repeat = payload.get("stop_hook_active") is True
        # Neither, if the host is silent. Gemini CLI forgets a block once its model uses a tool.
        self.is_first = payload.get("stop_hook_active") is False and host != "gemini"
        self.edits: dict[str, list[str]] = {}  # for each file, the passages that were written
        for path, written in _edits(self.tool.lower(), payload).items():
            self.edits[os.path.realpath(os.path.join(self.cwd, path))] = written

    def users_words(self) -> str:
        """The prompt, less the files that the host has put in: the project may withhold them."""
        if self.host == "gemini":
            return self.prompt.partition(_GEMINIS_ATTACHMENTS)[0]
        if self.is_pi:
            before, opening, rest = self.prompt.partition('<file name="')
            _, closing, after = rest.rpartition("</file>")
            return before + after if opening and closing else before
        # Claude Code reports the end of a background task as a prompt.
        return "" if self.prompt.lstrip().startswith("<task-notification>") else self.prompt


def _edits(tool: str, payload: dict[str, object]) -> dict[str, list[str]]:
    details, response = _object(payload, "tool_input"), _object(payload, "tool_response")
    if response.get("error") or payload.get("tool_target_is_remote") is True:
        return {}
    if tool == "apply_patch":
        return _patched(_text(details, "command"))
    path = _text(details, "file_path") or _text(details, "notebook_path")
    return {path: [_text(details, "new_string")]} if path and tool in _EDIT_TOOLS else {}


def _patched(patch: str) -> dict[str, list[str]]:
    """The files of one of Codex's patches, with their added lines. A move names two."""
    files: dict[str, list[list[str]]] = {}
    runs: list[list[str]] = [[]]
    has_context = False  # in which a line may look like an indented heading
    for line in patch.split("\n"):
        heading, _, path = (line.rstrip() if has_context else line.strip()).partition(": ")
        if heading in ("*** Add File", "*** Update File", "*** Move to", "*** Delete File"):
            runs = files.setdefault(path, [[]]) if path else [[]]
            has_context = heading in ("*** Update File", "*** Move to")
        elif line.startswith("+"):
            runs[-1].append(line[1:])
        elif runs[-1]:
            runs.append([])
    return {path: ["\n".join(run) for run in found if run] for path, found in files.items()}


def _text(values: dict[str, object], key: str) -> str:
    value = values.get(key)
    return value if isinstance(value, str) else ""


def _object(values: dict[str, object], key: str) -> dict[str, object]:
    value = values.get(key)
    return value if isinstance(value, dict) else {}
