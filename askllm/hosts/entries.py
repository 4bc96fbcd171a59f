"""Telling what an entry in a host's list of servers runs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from attrs import field, frozen

from askllm.hosts.installation import SERVER, Installation, same_file

Kind = Literal[
    "ours",
    "earlier",  # the Node reference's unified server, or another installation's
    "split",  # one of the Node reference's servers for a single provider
    "other",
]

_PROVIDERS = "(?:gemini|codex|claude|grok|ollama|antigravity)"
_PACKAGES: dict[Kind, str] = {
    "earlier": "(?:@ask-llm/mcp|ask-llm-mcp)",
    "split": f"(?:@ask-llm/|ask-){_PROVIDERS}-mcp",
}
_RUNNERS = ("npx", "bunx", "pnpx", "pnpm", "yarn", "npm", "bun", "cmd", "uvx", "uv", "pipx")


@frozen
class Entry:
    fields: Mapping[str, Any] = field(repr=False)
    argv: tuple[str, ...] = field(repr=False)  # empty if it has no command
    kind: Kind

    @classmethod
    def of(cls, value: Any, installation: Installation) -> "Entry":
        fields = value if isinstance(value, dict) else {}
        command, arguments = fields.get("command"), fields.get("args", [])
        words = command if isinstance(command, list) else [command]
        words = [*words, *arguments] if isinstance(arguments, list) else []
        argv = tuple(map(str, words)) if words and words[0] and isinstance(words[0], str) else ()
        return cls(fields, argv, _kind(argv, installation) if argv else "other")

    @property
    def is_disabled(self) -> bool:
        return self.fields.get("enabled") is False or self.fields.get("disabled") is True

    @property
    def is_by_name(self) -> bool:
        """As registered by hand: it runs whichever server the host's PATH has."""
        return self.argv == (SERVER,)

    def is_bare(self, usual: Mapping[str, Any]) -> bool:
        """Whether removing it would lose nothing that the user chose."""
        chosen = {key for key, value in self.fields.items() if not _within(value, usual.get(key))}
        return chosen <= {"command", "args", "type"}


def _within(value: Any, usual: Any) -> bool:
    """An earlier setup may have named fewer variables."""
    if isinstance(value, list) and isinstance(usual, list):
        return all(item in usual for item in value)
    if isinstance(value, dict) and isinstance(usual, dict):
        return value.items() <= usual.items()
    return value in ({}, usual)


def _kind(argv: tuple[str, ...], installation: Installation) -> Kind:
    program, arguments, server = argv[0], argv[1:], installation.server
    name = PureWindowsPath(program).stem.lower()  # it takes either kind of slash
    is_absolute = os.path.isabs(program)
    if not arguments and is_absolute and same_file(program, server):
        return "ours"
    if name in ("askllm", "ask-llm") and arguments == ("serve",):
        beside = Path(os.path.realpath(server)).with_stem(name)
        return "ours" if not is_absolute or same_file(program, beside) else "earlier"
    if name == SERVER and not arguments:
        return "ours" if program == SERVER and installation.is_the_one_on_path else "earlier"
    scripts = [os.path.realpath(program)] if is_absolute and program.isprintable() else []
    scripts += arguments[:1] if name in ("node", "bun") else ()
    for kind, package in _PACKAGES.items():
        if name in _RUNNERS and any(re.fullmatch(rf"{package}(@\S*)?", a) for a in arguments):
            return kind
        if any(re.search(f"/node_modules/{package}/", s.replace("\\", "/")) for s in scripts):
            return kind
    return "other"
