"""Running a command's work against the service: for whom, in which folder, and until when."""

import os
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from askllm.context.selection import split_range
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Origin
from askllm.core.panel import Listener
from askllm.core.requests import Caller, CodeRequest, Request
from askllm.core.settings import Settings
from askllm.frontends.cli import exits, output
from askllm.providers.warmth import WARM
from askllm.service.service import Service, open_service
from askllm.system import log
from askllm.system.folders import working_folder
from askllm.system.stdio import terminal_session
from askllm.system.user_folders import with_home

# What hosts set for the commands that their model runs: a conversation's id, or just "1".
_CONVERSATIONS = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_AGENT_MARKS = ("GEMINI_CLI", "GROK_AGENT", "OPENCODE", "CURSOR_AGENT")


class Connection:
    """The service, as the person at this terminal calls it."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.caller = Caller.here(origin=_origin(os.environ))
        self.is_stopping = False  # for a command that would go on to a next question
        self.last_stored: str | None = None  # the latest result's job, if it is on disk
        self._awaited: str | None = None

    async def run(self, request: Request, listener: Listener | None = None) -> Any:
        """The result, or its error raised. A person's own choice of workspace is not confined."""
        caller = self.caller
        if isinstance(request, CodeRequest) and request.workspace:
            caller = evolve(caller, roots=(Path(request.workspace),))
        job = await self.service.submit(request, caller)
        if not job.id:
            return job.result
        self._awaited = job.id
        try:
            job = await self.service.follow(job.id, listener=listener)
        finally:
            self._awaited = None
        is_stored = self.service.history.store.database.path and not job.warnings
        self.last_stored = job.id if is_stored and not isinstance(job.result, AskError) else None
        return job.unwrap()

    def interrupt(self) -> bool:
        """Make `run` end now with what has arrived. False if it has no job yet."""
        if self._awaited:
            self.service.stop(self._awaited)
        return bool(self._awaited)


def with_service(
    work: Callable[[Connection], Awaitable[int]],
    *,
    lasting: bool = False,
    on_error: Callable[[AskError], int] = exits.of_error,
) -> int:
    """Only `lasting` work keeps processes warm: a single question would never use them.

    A signal ends the work's job, so that it shows what has arrived as it shows any cut-off result.
    """
    log.configure(Settings(os.environ))  # first, since reading config.toml may log
    environ = None if lasting else {**os.environ, WARM.name: "off"}
    connection: Connection | None = None

    def wind_up() -> bool:
        if not (connection and connection.interrupt()):
            return False
        connection.is_stopping = True
        return True

    async def main() -> int:
        nonlocal connection
        async with open_service(environ=environ) as service:
            connection = Connection(service)
            # All is said inside the block, since leaving it waits for the CLIs to end.
            try:
                return await work(connection)
            except AskError as error:
                return on_error(error)
            finally:
                _sign_off(connection)

    return exits.of_async(main, wind_up)


def named_folder(workspace: str | None) -> Path | None:
    """The value of `--workspace`."""
    if not (workspace and workspace.strip()):
        return None
    folder = Path(os.path.realpath(with_home(os.environ, workspace)))
    if not os.path.isdir(folder):
        raise InvalidInputError(f"--workspace is {workspace[:200]!r}, which is not a folder.")
    return folder


def files_in(folder: Path | None, files: Sequence[str] | None) -> list[str]:
    """A path that leads into the workspace from here, as a shell completes it, means that file."""
    if not (files and folder):
        return list(files or ())

    def placed(entry: str) -> str:
        path = Path(os.path.normpath(working_folder() / entry))
        is_there = os.path.lexists(split_range(str(path))[0]) or not set(entry).isdisjoint("*?[{")
        return str(path.relative_to(folder)) if is_there and path.is_relative_to(folder) else entry

    return list(map(placed, files))


def _origin(environ: Mapping[str, str]) -> Origin:
    holder = next(filter(environ.get, _CONVERSATIONS), "")
    mark = next((name for name in _AGENT_MARKS if environ.get(name) == "1"), "")
    if host := holder or mark:
        return Origin("agent", ascii(environ.get(holder, mark))[1:-1], host)
    return Origin("person", terminal_session())


def _sign_off(connection: Connection) -> None:
    job_id = connection.last_stored
    if isinstance(sys.stdout, output.Guarded):
        sys.stdout.job_id = job_id
    sys.stdout.flush()
    if connection.is_stopping:
        kept = f" What had arrived is kept: askllm show {job_id}" if job_id else ""
        output.print_aside(f"askllm: interrupted.{kept}")
