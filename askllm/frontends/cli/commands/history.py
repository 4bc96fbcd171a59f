"""`askllm history`, `show` and `usage`: what is stored."""

import contextlib
import math
import os
from typing import Annotated

from cyclopts import App, Parameter, validators

from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.core.json_fields import timestamp
from askllm.frontends.cli import options, output
from askllm.frontends.cli.options import DAY, span_seconds
from askllm.frontends.cli.repl import HISTORY_FILE
from askllm.frontends.cli.results import show_job
from askllm.frontends.results.jobs import further_cells, listing_fields, who
from askllm.frontends.results.usage import Costs, totals_fields, totals_text
from askllm.system.folders import state_folder
from askllm.system.user_folders import with_home

_CANCEL_SECONDS = 20  # a process that is suspended obeys only when it wakes

history = App(help="List and search past calls, or erase them.")


@history.default
def _list(
    *search: str,
    branch: str | None = None,
    file: Annotated[str | None, Parameter(alias="-f")] = None,
    everywhere: Annotated[bool, Parameter(name="--all")] = False,
    limit: Annotated[int, Parameter(alias="-n", validator=validators.Number(gt=0, lt=2**31))] = 20,
    workspace: options.Workspace = None,
    json: options.Json = False,
) -> int:
    """List this project's jobs, from all of its worktrees, the newest first.

    Parameters
    ----------
    search
        List only calls whose prompt, provider or answer has these words.
    branch
        List only the reviews of this branch.
    file
        List only calls about this file, or a file in this folder.
    everywhere
        List the jobs of every project.
    limit
        The most to list.
    """
    from askllm.frontends.cli.running import Connection, files_in, named_folder, with_service

    for flag, value in (("--branch", branch), ("--file", file)):
        if value is not None and not value.strip():
            raise InvalidInputError(f"{flag} is empty.", "Give it a name, or leave it out.")

    async def work(connection: Connection) -> int:
        stored, named = (await connection.service()).history, named_folder(workspace)
        here = named or connection.caller.place
        path = file and files_in(named, [with_home(os.environ, file)])[0]
        jobs = await stored.recent(
            None if everywhere else here,
            limit,
            " ".join(search),
            branch=branch and branch.removeprefix("refs/heads/"),
            path=here / path if path else None,
        )
        if json:
            output.print_json(listing_fields(jobs))
        elif not output.on_terminal():
            for job in jobs:
                cells = (job.id, timestamp(job.started_at), job.status, job.kind, who(job))
                output.print_text("\t".join((*cells, job.title, *further_cells(job))))
        elif jobs:
            from askllm.frontends.cli.terminal.listing import print_jobs

            found = {job.id for job in jobs}
            print_jobs(await stored.conversations(jobs), found, with_projects=everywhere)
        else:
            where = "." if everywhere else " in this project; --all looks in every project."
            print(f"No {'job matches' if search or branch or file else 'jobs'}{where}")
        return 0

    return with_service(work)


@history.command
def clear() -> int:
    """Erase every project's jobs, sessions, usage and review memory, and the REPL's history.

    Your own dismissals go too. Those in .askllm-dismissed.toml stay.
    """
    from askllm.frontends.broker.control import tell_all
    from askllm.frontends.cli.running import Connection, with_service
    from askllm.service.history import erase

    async def work(connection: Connection) -> int:
        removed, running = await erase(connection.settings())
        try:
            (state_folder(connection.settings()) / HISTORY_FILE).unlink(missing_ok=True)
        except OSError as error:
            raise UnavailableError(f"The REPL's history stays: {error}", "Delete it.") from error
        for reply in tell_all(os.environ, "erase"):  # what ASK_LLM_HISTORY=0 kept off the disk
            if isinstance(reply, UnavailableError):
                raise UnavailableError(
                    f"{reply.cause} Only its memory is not erased.", reply.remedy
                )
            removed += reply.get("erased", 0)
        kept = f" Kept {running} still running." if running else ""
        print(f"Erased {removed:,} job{'' if removed == 1 else 's'}, sessions and usage.{kept}")
        print("Reviews have forgotten their findings, and your own dismissals.")
        return 0

    return with_service(work)


def show(
    job: str = "last",
    /,
    *,
    wait: bool = False,
    cancel: bool = False,
    format: Annotated[
        options.Format, Parameter(help="How to print it. sarif is for reviews.")
    ] = "text",
    json: Annotated[bool, Parameter(help="The same as --format json.")] = False,
    workspace: options.Workspace = None,
) -> int:
    """Show an earlier answer or review again.

    Exit status: 0 complete, 1 failed, 2 no such job, 3 partial or still running.

    Parameters
    ----------
    job
        An id from `askllm history` or from a result. `last` is this terminal's last job, or else
        the project's.
    wait
        Wait for a running job to end.
    cancel
        End a running job first.
    """
    from askllm.frontends.cli.running import Connection, named_folder, with_service
    from askllm.store.database import DamagedError

    async def work(connection: Connection) -> int:
        job_id, stored, brief = job.strip(), (await connection.service()).history, None
        if job_id == "last":
            folder = named_folder(workspace) or connection.caller.place
            job_id = (await stored.latest(folder, connection.caller.origin)).id
        seconds = math.inf if wait else _CANCEL_SECONDS if cancel else -math.inf
        found = await connection.fetch(job_id, cancel=cancel, seconds=seconds)
        with contextlib.suppress(DamagedError):  # the result is still worth showing
            brief = await stored.store.brief(job_id)
        before = await stored.turns_before(brief) if brief else []
        (turns,) = await stored.conversations([found])
        after = [one for one in turns if one.follows == found.id]
        return show_job(found, brief, "json" if json else format, before, after)

    return with_service(work)


def usage(*, since: str = "7d", json: options.Json = False) -> int:
    """Show calls, failures, tokens, cost, time and fallbacks, by provider and model.

    Parameters
    ----------
    since
        How far back to look, such as 30m, 12h, 7d or 4w.
    """
    from askllm.frontends.cli.running import Connection, with_service
    from askllm.store.ledger import DAYS_KEPT, totals_of

    seconds, span = span_seconds(since), since.strip().lower()
    if seconds > DAYS_KEPT * DAY:
        output.print_warnings([f"Usage is kept for only {DAYS_KEPT} days."])
        span = f"{DAYS_KEPT}d"

    async def work(connection: Connection) -> int:
        ledger = (await connection.service()).history.ledger
        tallies = await ledger.since(seconds)
        totals, costs = totals_of(tallies), Costs(await ledger.costs(seconds))
        if json:
            output.print_json({"since": span} | totals_fields(totals, costs))
        elif not tallies:
            print(f"No call was answered in the last {span}.")
        elif output.on_terminal():
            from askllm.frontends.cli.terminal.history import print_usage

            print_usage(tallies, totals, span, costs)
        else:
            output.print_text(totals_text(totals, f"Usage in the last {span}", costs))
        return 0

    return with_service(work)
