"""`askllm ask`"""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options

if TYPE_CHECKING:
    from askllm.core.answer import Answer
    from askllm.core.progress import Listener
    from askllm.service.client import Client


def command(
    *words: options.Words,
    provider: Annotated[str | None, Parameter(alias="-p")] = None,
    model: Annotated[str | None, Parameter(alias="-m")] = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    dry_run: options.DryRun = False,
    effort: options.Effort = None,
    session: str | None = None,
    carry_on: Annotated[bool, Parameter(name=["--continue", "-c"])] = False,
    json: options.Json = False,
) -> int:
    """Ask one provider.

    Exit status: 0 answered, 1 failed, 2 bad usage, 3 the answer is cut off.

    Parameters
    ----------
    provider
        A provider, or a seat such as grok@grok-cli. Default: the first that is ready.
    model
        A model other than the provider's default.
    session
        The id of a session to continue, or "new" to open one.
    carry_on
        Go on from the job whose id follows, or else from this terminal's last answer.
    """
    from askllm.features.ask.wording import session_line
    from askllm.frontends.cli import output
    from askllm.frontends.cli.argv import split_job
    from askllm.frontends.cli.asking import errors_as_json, job_to_continue, show_answer
    from askllm.frontends.cli.prompt import read_prompt
    from askllm.frontends.cli.running import files_in, place_of, with_client

    named, said = split_job(words, carry_on)
    place = place_of(workspace)
    prompt, attached = read_prompt(said, files_in(place, files), diff)

    async def work(client: "Client") -> int:
        job, where = None, place
        with errors_as_json(json):
            if carry_on:
                names_code = bool(files or diff or "@" in prompt)
                job, where = await job_to_continue(client, named, place, names_code=names_code)

        async def ask(listener: "Listener | None") -> "Answer":
            answer = await client.ask(
                prompt,
                provider=provider,
                model=model,
                effort=effort,
                session_id="" if session == "new" else session,
                continue_from=job,
                dry_run=dry_run,
                on_progress=listener,
                **where,
                **attached,
            )
            # JSON and a terminal show the id anyway.
            if session == "new" and answer.session_id and not (json or output.on_terminal()):
                output.print_aside(session_line(answer))
            return answer

        return await show_answer(ask, json)

    return with_client(work)
