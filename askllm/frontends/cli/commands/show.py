"""`askllm show`"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options

if TYPE_CHECKING:
    from askllm.service.client import Client


def command(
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
    """Show a job's result.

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
    import contextlib
    import math

    from askllm.frontends.cli.running import place_of, with_client
    from askllm.frontends.cli.showing import show_job
    from askllm.store.database import DamagedError
    from askllm.system.folders import working_folder

    async def work(client: "Client") -> int:
        job_id, history, brief = job.strip(), client.jobs.history, None
        if job_id == "last":
            job_id = (await history.latest(place_of(workspace)["workspace"] or working_folder())).id
        if cancel:
            await client.jobs.cancel(job_id)
        found = await client.jobs.follow(job_id, deadline=math.inf if wait or cancel else -math.inf)
        with contextlib.suppress(DamagedError):  # the result is still worth showing
            brief = await history.store.brief(job_id)
        return show_job(found, brief, "json" if json else format)

    return with_client(work)
