"""Running a command's work against the service: for whom, in which folder, and until when."""

import contextlib
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio
from attrs import evolve

from askllm.context.selection import split_range
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Job, Origin
from askllm.core.panel import Listener
from askllm.core.requests import Caller, CodeRequest, MachineRequest, Request
from askllm.core.settings import Settings
from askllm.core.totals import Totals
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.app import COMMANDS
from askllm.system import broker, log
from askllm.system.folders import working_folder
from askllm.system.stdio import terminal_session
from askllm.system.tasks import plain_nursery
from askllm.system.user_folders import with_home

# A command needs one of these two, and each takes long to import.
if TYPE_CHECKING:
    from askllm.frontends.broker.wire import Fetch
    from askllm.frontends.cli.remote import Remote
    from askllm.service.service import Service

# What hosts set for the commands that their model runs: a conversation's id, or just "1".
_CONVERSATIONS = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_AGENT_MARKS = ("GEMINI_CLI", "GROK_AGENT", "OPENCODE", "CURSOR_AGENT", "COPILOT_CLI")


class Connection:
    """The service, as the person at this terminal calls it.

    What calls a model goes to the broker if there is one. All else is done in this process.
    """

    def __init__(self, tasks: trio.Nursery, *, lasting: bool) -> None:
        self.caller = Caller.here(origin=_origin(os.environ))
        self.is_stopping = False  # for a command that would go on to a next question
        self.last_stored: str | None = None  # the latest result's job, if it is on disk
        self._tasks = tasks
        self._is_lasting = lasting
        self._service: Service | None = None
        self._remotes: list[Remote] = []  # all but the last are closed
        self._is_alone = False  # and it stays so, since its sessions and processes are then here
        self._awaited: str | None = None
        self._closed = trio.Event()

    async def service(self) -> "Service":
        """This process's own."""
        if not self._service:
            self._service = await self._tasks.start(self._keep_service)
        return self._service

    def settings(self) -> Settings:
        from askllm.service.config.file import load_settings

        return self._service.settings if self._service else load_settings(os.environ)

    @property
    def totals(self) -> Totals:
        return sum((one.totals for one in (self._service, *self._remotes) if one), Totals())

    async def run(self, request: Request, listener: Listener | None = None) -> Any:
        """The result, or its error raised. A person's own choice of workspace is not confined."""
        caller = self.caller
        if isinstance(request, CodeRequest) and request.workspace:
            caller = evolve(caller, roots=(Path(request.workspace),))
        if _calls_a_model(request) and (remote := await self._offer(request, caller)):
            job, is_on_disk = await remote.go(listener, self._stored)
        else:
            job, is_on_disk = await self._run_here(request, caller, listener)
        if not job.id:
            return job.result
        is_stored = is_on_disk and not (job.warnings or isinstance(job.result, AskError))
        self.last_stored = job.id if is_stored else None
        return job.unwrap()

    async def fetch(self, job_id: str, *, cancel: bool, seconds: float) -> Job:
        """Any process's job, once it has ended or `seconds` have passed."""
        service = await self.service()
        # With the history off, a job that outlives its host is in the broker's memory alone.
        if not service.history.store.database.path and broker.socket_path(os.environ).exists():
            from askllm.frontends.broker.wire import Fetch

            if remote := await self._offer(Fetch(job_id, cancel, seconds), self.caller):
                return (await remote.go(None, self._stored))[0]
        if cancel:
            await service.cancel(job_id)
        return await service.follow(job_id, deadline=trio.current_time() + seconds)

    def interrupt(self) -> bool:
        """Make `run` end now with what has arrived. False if it has no job yet."""
        if self._service and self._awaited:
            self._service.stop(self._awaited)
        return bool(self._awaited) or any(remote.interrupt() for remote in self._remotes)

    def close(self) -> None:
        self._closed.set()
        for remote in self._remotes:
            remote.close()

    async def _run_here(
        self, request: Request, caller: Caller, listener: Listener | None
    ) -> tuple[Job, bool]:
        service = await self.service()
        job = await service.submit(request, caller)
        if job.id:
            self._awaited = job.id
            try:
                job = await service.follow(job.id, listener=listener)
            finally:
                self._awaited = None
        return job, bool(service.history.store.database.path)

    async def _offer(self, wanted: "Request | Fetch", caller: Caller) -> "Remote | None":
        """A broker that is ready for it. One that was used before may have been replaced."""
        for _ in range(1 + bool(self._remotes)):
            if (remote := await self._remote()) and await remote.offer(wanted, caller):
                return remote
        self._is_alone = True
        return None

    async def _remote(self) -> "Remote | None":
        if self._remotes and self._remotes[-1].is_open:
            return self._remotes[-1]
        if not self._is_alone and (
            welcomed := await trio.to_thread.run_sync(_reach, abandon_on_cancel=True)
        ):
            from askllm.frontends.cli.remote import open_remote

            if remote := await open_remote(self._tasks, welcomed):
                self._remotes.append(remote)
                return remote
        self._is_alone = True
        return None

    async def _stored(self, job_id: str) -> Job | None:
        with contextlib.suppress(AskError):
            return await (await self.service()).history.find(job_id)
        return None

    async def _keep_service(self, task_status: "trio.TaskStatus[Service]") -> None:
        from askllm.providers.warmth import WARM, warmth
        from askllm.service.service import open_service

        environ = dict(os.environ)
        if not self._is_lasting:
            environ[WARM.name] = "off"
        elif await self._remote() and warmth(self.settings()) == "all":
            environ[WARM.name] = "used"  # the broker has them all
        async with open_service(environ=environ) as service:
            task_status.started(service)
            await self._closed.wait()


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
    connection: Connection | None = None

    def wind_up() -> bool:
        if not (connection and connection.interrupt()):
            return False
        connection.is_stopping = True
        return True

    async def main() -> int:
        nonlocal connection
        async with plain_nursery() as tasks:
            connection = Connection(tasks, lasting=lasting)
            # All is said inside the block, since leaving it waits for the CLIs to end.
            try:
                return await work(connection)
            except AskError as error:
                return on_error(error)
            finally:
                connection.close()
                _sign_off(connection)

    with _each_once(logging.getLogger(log.OF_CONFIG)):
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
    """A path that leads into the workspace from here, as a shell completes it, means that file.

    So does one that leads to a file outside, unless the workspace has one of that name.
    """
    if not (files and folder):
        return list(files or ())

    def placed(entry: str) -> str:
        path = Path(os.path.normpath(working_folder() / entry))
        is_there = os.path.lexists(split_range(str(path))[0]) or not set(entry).isdisjoint("*?[{")
        if is_there and path.is_relative_to(folder):
            return str(path.relative_to(folder))
        own = Path(split_range(os.path.normpath(folder / entry))[0])
        is_own = own.is_relative_to(folder) and os.path.lexists(own)
        return str(path) if os.path.isfile(split_range(str(path))[0]) and not is_own else entry

    return list(map(placed, files))


def _calls_a_model(request: Request) -> bool:
    is_dry_run = getattr(request, "dry_run", False)
    return isinstance(request, CodeRequest | MachineRequest) and not is_dry_run


def _reach() -> socket.socket | None:
    name = next((word for word in sys.argv[1:2] if word in COMMANDS), Path(sys.argv[0]).name)
    return broker.reach("command", os.environ, command=name)


@contextlib.contextmanager
def _each_once(logger: logging.Logger) -> Iterator[None]:
    """Both this process and the broker may find the config's mistakes."""
    said = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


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
