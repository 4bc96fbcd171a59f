"""What a host's files say about askllm."""

import os
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from askllm.core.errors import RefusedError
from askllm.hosts import bundles
from askllm.hosts.document import Document
from askllm.hosts.entries import Entry
from askllm.hosts.installation import Installation
from askllm.hosts.table import NAME, Host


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
