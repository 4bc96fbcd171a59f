"""`askllm compare`"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options

if TYPE_CHECKING:
    from askllm.service.client import Client


def command(
    *words: options.Words,
    providers: options.Seats = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    dry_run: options.DryRun = False,
    effort: options.Effort = None,
    carry_on: Annotated[bool, Parameter(name=["--continue", "-c"])] = False,
    json: options.Json = False,
) -> int:
    """Ask several providers at once; by default, all that are ready.

    Exit status: 0 all answered, 1 none did, 2 bad usage, 3 some failed or were cut off.

    Parameters
    ----------
    carry_on
        Go on from the job whose id follows, or else from this terminal's last answer.
    """
    from askllm.frontends.cli.argv import split_job
    from askllm.frontends.cli.asking import job_to_continue, show_panel
    from askllm.frontends.cli.prompt import read_prompt
    from askllm.frontends.cli.running import files_in, place_of, with_client

    named, said = split_job(words, carry_on)
    place = place_of(workspace)
    prompt, attached = read_prompt(said, files_in(place, files), diff)

    async def work(client: "Client") -> int:
        job, where = None, place
        if carry_on:
            names_code = bool(files or diff or "@" in prompt)
            job, where = await job_to_continue(client, named, place, names_code=names_code)
        return await show_panel(
            lambda listener: client.ask_many(
                prompt,
                providers=providers,
                effort=effort,
                continue_from=job,
                dry_run=dry_run,
                on_progress=listener,
                **where,
                **attached,
            ),
            json,
        )

    return with_client(work)
