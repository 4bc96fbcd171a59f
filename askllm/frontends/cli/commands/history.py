"""`askllm history`"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter, validators

from askllm.frontends.cli import options, output

if TYPE_CHECKING:
    from askllm.service.client import Client

command = App(help="List and search past calls, or erase them.")


@command.default
def _list(
    *search: str,
    everywhere: Annotated[bool, Parameter(name="--all")] = False,
    limit: Annotated[int, Parameter(alias="-n", validator=validators.Number(gt=0, lt=2**31))] = 20,
    workspace: options.Workspace = None,
    json: options.Json = False,
) -> int:
    """List this project's jobs, from all of its worktrees, the newest first.

    Parameters
    ----------
    search
        Words that the prompt, the seats or the answer must hold.
    everywhere
        List the jobs of every project.
    limit
        The most to list.
    """
    from askllm.core.json_fields import timestamp
    from askllm.frontends.cli.running import place_of, with_client
    from askllm.frontends.results.jobs import listing_fields, who
    from askllm.system.folders import working_folder

    async def work(client: "Client") -> int:
        folder = None if everywhere else place_of(workspace)["workspace"] or working_folder()
        jobs = await client.jobs.history.recent(folder, limit, " ".join(search))
        if json:
            output.print_json(listing_fields(jobs))
        elif not output.on_terminal():
            for job in jobs:
                cells = (job.id, timestamp(job.started_at), job.status, job.kind, who(job))
                output.print_text("\t".join((*cells, job.title)))
        elif jobs:
            from askllm.frontends.cli.terminal.history import print_jobs

            print_jobs(jobs, with_projects=everywhere)
        else:
            where = "." if everywhere else " in this project; --all looks in every project."
            print(f"No {'job matches' if search else 'jobs'}{where}")
        return 0

    return with_client(work)


@command.command
def clear() -> int:
    """Erase the stored jobs, sessions and usage of every project, and the REPL's history."""
    from askllm.core.errors import UnavailableError
    from askllm.frontends.cli.repl import HISTORY_FILE
    from askllm.frontends.cli.running import with_client
    from askllm.service.history import erase
    from askllm.system.folders import state_folder

    async def work(client: "Client") -> int:
        removed, running = await erase(client.settings)
        try:
            (state_folder(client.settings) / HISTORY_FILE).unlink(missing_ok=True)
        except OSError as error:
            raise UnavailableError(f"The REPL's history stays: {error}", "Delete it.") from error
        kept = f" Kept {running} still running." if running else ""
        print(f"Erased {removed:,} job{'' if removed == 1 else 's'}, sessions and usage.{kept}")
        return 0

    return with_client(work)
