"""Running a command's work against the service: for whom, in which folder, and until when."""

import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from askllm.context.selection import split_range
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Origin
from askllm.core.settings import Settings
from askllm.frontends.cli import exits, output
from askllm.providers.warmth import WARM
from askllm.service.client import Client
from askllm.service.connection import connect
from askllm.system import log
from askllm.system.folders import working_folder
from askllm.system.stdio import terminal_session
from askllm.system.user_folders import with_home

# What hosts set for the commands that their model runs: a conversation's id, or just "1".
_CONVERSATIONS = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_AGENT_MARKS = ("GEMINI_CLI", "GROK_AGENT", "OPENCODE", "CURSOR_AGENT")


class Place(TypedDict):
    """Where a call works, as its arguments."""

    workspace: Path | None
    roots: Sequence[Path]


def with_client(
    work: Callable[[Client], Awaitable[int]],
    *,
    lasting: bool = False,
    on_error: Callable[[AskError], int] = exits.of_error,
) -> int:
    """Only `lasting` work keeps processes warm: a single question would never use them.

    A signal ends the work's jobs, so that it shows what has arrived as it shows any cut-off result.
    """
    log.configure(Settings(os.environ))  # first, since reading config.toml may log
    environ = None if lasting else {**os.environ, WARM.name: "off"}
    client: Client | None = None

    def wind_up() -> bool:
        if not (client and client.jobs.interrupt()):
            return False
        client.jobs.is_stopping = True
        return True

    async def main() -> int:
        nonlocal client
        async with connect(environ=environ) as client:
            client.jobs.history.store.origin = _origin(os.environ)
            # All is said inside the block, since leaving it waits for the CLIs to end.
            try:
                return await work(client)
            except AskError as error:
                return on_error(error)
            finally:
                _sign_off(client)

    return exits.of_async(main, wind_up)


def place_of(named: str | None) -> Place:
    """`--workspace`. A model's choice of folder is confined; a person's own is not."""
    if not (named and named.strip()):
        return Place(workspace=None, roots=())
    folder = Path(os.path.realpath(with_home(os.environ, named)))
    if not os.path.isdir(folder):
        raise InvalidInputError(f"--workspace is {named[:200]!r}, which is not a folder.")
    return Place(workspace=folder, roots=(folder,))


def files_in(place: Place, files: Sequence[str] | None) -> list[str] | None:
    """A path that leads into the workspace from here, as a shell completes it, means that file."""
    if not (files and (folder := place["workspace"])):
        return None if files is None else list(files)

    def placed(entry: str) -> str:
        path = Path(os.path.normpath(working_folder() / entry))
        is_there = os.path.lexists(split_range(str(path))[0]) or not set(entry).isdisjoint("*?[{")
        return str(path.relative_to(folder)) if is_there and path.is_relative_to(folder) else entry

    return list(map(placed, files))


def _origin(environ: Mapping[str, str]) -> Origin:
    conversation = next(filter(None, map(environ.get, _CONVERSATIONS)), None)
    mark = next((name for name in _AGENT_MARKS if environ.get(name) == "1"), None)
    if agent := conversation or mark:
        return Origin("agent", ascii(agent)[1:-1])
    return Origin("person", terminal_session())


def _sign_off(client: Client) -> None:
    job_id = client.jobs.last_stored
    if isinstance(sys.stdout, output.Guarded):
        sys.stdout.job_id = job_id
    sys.stdout.flush()
    if client.jobs.is_stopping:
        kept = f" What had arrived is kept: askllm show {job_id}" if job_id else ""
        output.print_aside(f"askllm: interrupted.{kept}")
