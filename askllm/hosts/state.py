"""What a host's files say about askllm."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from attrs import field, frozen

from askllm.core.errors import RefusedError
from askllm.hosts import bundles
from askllm.hosts.document import Document
from askllm.hosts.installation import SERVER, Installation, same_file
from askllm.hosts.table import NAME, Host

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
    """One of a host's servers, and what it runs."""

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


@frozen
class State:
    servers: Document
    entries: Mapping[str, Entry]
    bundle: bundles.Bundle | None

    @property
    def entry(self) -> Entry | None:
        return self.entries.get(NAME)

    @property
    def related(self) -> dict[str, Entry]:
        """The entries that start some Ask LLM."""
        started = ((name, entry) for name, entry in self.entries.items() if not entry.is_disabled)
        return {name: entry for name, entry in started if entry.kind != "other"}

    @property
    def ours(self) -> list[str]:
        """The names under which this installation is registered."""
        return [name for name, entry in self.related.items() if entry.kind == "ours"]

    @property
    def registration(self) -> Entry | None:
        """The entry that has the usual name, or else this installation's under another."""
        return self.entry or next((self.entries[name] for name in self.ours), None)


def server_file(host: Host, installation: Installation) -> Path:
    files = [Path(file) for file in installation.places.server_files(host.id)]
    return next(filter(os.path.lexists, files), files[-1])


def read_state(host: Host, installation: Installation) -> State:
    """Raises RefusedError if a file cannot be understood."""
    files = filter(os.path.lexists, installation.places.server_files(host.id))
    documents = [Document.read(Path(file), host.syntax) for file in files]
    holders = [document for document in documents if NAME in document.table(host.table)]
    if len(holders) > 1:
        raise RefusedError(f"both {holders[0].path} and {holders[1].path} have an entry {NAME}")
    servers = next(iter(holders + documents), None)
    servers = servers or Document.read(server_file(host, installation), host.syntax)
    entries = {
        name: Entry.of(value, installation) for name, value in servers.table(host.table).items()
    }
    read_bundle = bundles.READERS.get(host.id)
    return State(servers, entries, read_bundle(installation.places) if read_bundle else None)
