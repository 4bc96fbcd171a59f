"""What holding an ACP agent to the reader takes, whichever agent it is."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import trio

from askllm.core.errors import InvalidInputError, RefusedError, UnavailableError
from askllm.core.reader import SERVER
from askllm.core.text import decode
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.system.files import content_of, write_atomically
from askllm.system.folders import make_private, spare_folder

# An empty one, for a CLI that loads files from every folder up to the top of a repository.
REPOSITORY = {
    ".git/HEAD": "ref: refs/heads/main\n",
    ".git/objects/.keep": "\n",
    ".git/refs/.keep": "\n",
}


def not_held(sign: str, *, has_native: bool = True) -> RefusedError:
    native = " ASK_LLM_BROWSE=native lets it read with its own tools, unfiltered."
    return RefusedError(
        f"the CLI's own tools could not be turned off: {sign}",
        "Update askllm, or go back to an earlier release of the CLI." + native * has_native,
    )


def settings_in(path: Path, *, strict: bool = True) -> dict[str, Any]:
    """Of a CLI's file of JSON with comments. One that is missing has none."""
    try:
        return parse_settings(decode(content_of(path)), str(path))
    except InvalidInputError:
        if strict:
            raise
        return {}


def parse_settings(text: str, source: str) -> dict[str, Any]:
    """Raises for broken ones, which may name the only place that the user's code may go."""
    if not text.strip():
        return {}
    from askllm.system import json_text

    try:
        if isinstance(settings := json_text.parse(text, comments=True), dict):
            return settings
        fault = "it is no object"
    except (ValueError, RecursionError) as error:
        fault = str(error)
    raise InvalidInputError(f"{source} cannot be read as JSON: {fault}", "Fix it, or remove it.")


def folder_beside(empty: Path, name: str, files: Mapping[str, str]) -> Path:
    """One like the empty folder, for a CLI that takes some settings only from where it starts."""
    folder = empty.with_name(f"{empty.name}-{name}")
    with contextlib.suppress(OSError):
        return _filled(folder, files)
    try:
        return _filled(spare_folder(folder), files)
    except OSError as error:
        raise UnavailableError(
            f"its settings cannot be saved: {error}", f"Make {folder} writable, or free some space."
        ) from error


def _filled(folder: Path, files: Mapping[str, str]) -> Path:
    make_private(folder)
    for relative, text in files.items():
        if content_of(path := folder / relative) != text.encode():
            write_atomically(path, text.encode())
    return folder


@contextlib.asynccontextmanager
async def mcp_servers(
    server: ReaderServer, attempt: Attempt, transcript: Transcript, tasks: trio.Nursery
) -> AsyncIterator[list[Any]]:
    """Those to open the attempt's session with. The reader's instructions come with its tools."""
    address = None
    if attempt.reader:
        with contextlib.suppress(OSError):
            address = await server.issue(tasks)
    if not (attempt.reader and address):
        if attempt.reader:
            transcript.add(events.NoReader("askllm could not listen on 127.0.0.1"))
        yield []
        return
    with server.serving(address, attempt.reader):
        headers = [{"name": "Authorization", "value": f"Bearer {address.token}"}]
        yield [{"type": "http", "name": SERVER, "url": address.url, "headers": headers}]
        if not server.was_listed(address):
            transcript.add(events.NoReader(f"the CLI did not connect to the MCP server `{SERVER}`"))
