"""`askllm ask`, `compare`, `brainstorm` and `repl`"""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from attrs import evolve
from cyclopts import Parameter

from askllm.core.answer import Answer
from askllm.core.panel import Listener
from askllm.core.requests import AskRequest, BrainstormRequest, CompareRequest, browse_argument
from askllm.features.ask.wording import session_line
from askllm.frontends.cli import options, output
from askllm.frontends.cli.argv import split_job
from askllm.frontends.cli.prompt import read_prompt, read_schema
from askllm.frontends.cli.results import errors_as_json, show_answer, show_panel, show_value
from askllm.system.folders import project_of

if TYPE_CHECKING:
    from askllm.frontends.cli.running import Connection

Continuable = TypeVar("Continuable", AskRequest, CompareRequest)


def ask(
    *words: options.Words,
    provider: Annotated[str | None, Parameter(alias="-p")] = None,
    model: Annotated[str | None, Parameter(alias="-m")] = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    dry_run: options.DryRun = False,
    effort: options.Effort = None,
    browse: options.Browse = None,
    system: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    schema: str | None = None,
    session: str | None = None,
    carry_on: Annotated[bool, Parameter(name=["--continue", "-c"])] = False,
    json: options.Json = False,
) -> int:
    """Ask one provider.

    Exit status: 0 answered, 1 failed, 2 bad usage, 3 the answer is cut off.

    Parameters
    ----------
    provider
        Who to ask, such as codex, claude:sonnet or grok@grok-cli. Default: the first that is ready.
    model
        A model other than the provider's default.
    system
        A system prompt. Follow-ups keep it.
    schema
        A JSON Schema, as a file or inline. The answer is JSON that fits it, or the command fails.
    session
        The id of a session to continue, or "new" to open one.
    carry_on
        Follow up on this terminal's last answer, or on the job whose id comes next.
    """
    from askllm.frontends.cli.running import Connection, files_in, named_folder, with_service

    job, said = split_job(words, carry_on)
    folder = named_folder(workspace)
    request = AskRequest(
        **read_prompt(said, files_in(folder, files), diff),
        workspace=folder,
        provider=provider,
        model=model,
        system=system,
        schema=None if schema is None else read_schema(schema),
        effort=effort,
        browse=browse,
        session_id="" if session == "new" else session,
        dry_run=dry_run,
    )

    async def work(connection: Connection) -> int:
        with errors_as_json(json):
            whole = await _continuing(connection, request, job) if carry_on else request

        async def answered(listener: Listener | None) -> Answer:
            answer: Answer = await connection.run(whole, listener)
            # JSON and a terminal show the id anyway.
            if session == "new" and answer.session_id and not (json or output.on_terminal()):
                output.print_aside(session_line(answer))
            return answer

        return await (show_answer if schema is None else show_value)(answered, json)

    return with_service(work)


def compare(
    *words: options.Words,
    providers: options.Seats = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    dry_run: options.DryRun = False,
    effort: options.Effort = None,
    browse: options.Browse = None,
    carry_on: Annotated[bool, Parameter(name=["--continue", "-c"])] = False,
    json: options.Json = False,
) -> int:
    """Ask several providers at once; by default, all that are ready.

    Exit status: 0 all answered, 1 none did, 2 bad usage, 3 some failed or were cut off.

    Parameters
    ----------
    carry_on
        Follow up on this terminal's last answer, or on the job whose id comes next.
    """
    from askllm.frontends.cli.running import Connection, files_in, named_folder, with_service

    job, said = split_job(words, carry_on)
    folder = named_folder(workspace)
    request = CompareRequest(
        **read_prompt(said, files_in(folder, files), diff),
        workspace=folder,
        providers=providers,
        effort=effort,
        browse=browse,
        dry_run=dry_run,
    )

    async def work(connection: Connection) -> int:
        whole = await _continuing(connection, request, job) if carry_on else request
        return await show_panel(partial(connection.run, whole), json)

    return with_service(work)


def brainstorm(
    *words: options.Words,
    participants: Annotated[str | None, Parameter(alias=["-p", "--providers"])] = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    effort: options.Effort = None,
    browse: options.Browse = None,
    json: options.Json = False,
) -> int:
    """Ask several models for ideas, without showing them each other's answers.

    Exit status: 0 complete, 1 nobody answered, 2 bad usage, 3 partial.

    Parameters
    ----------
    participants
        Who to ask, with commas: codex,gemini. To pin each model, write provider@harness:model, as
        in grok@xai-api:grok-4.7. Default: the first two that are ready.
    """
    from askllm.frontends.cli.running import files_in, named_folder, with_service

    folder = named_folder(workspace)
    request = BrainstormRequest(
        **read_prompt(words, files_in(folder, files), diff),
        workspace=folder,
        participants=participants,
        effort=effort,
        browse=browse,
    )
    return with_service(lambda connection: show_panel(partial(connection.run, request), json))


def repl(*, workspace: options.Workspace = None, browse: options.Browse = None) -> int:
    """Chat with the providers, and switch between them.

    /help lists the commands. Exit status: 0 at /quit or the end of input, 1 no provider is ready.
    """
    from askllm.frontends.cli.repl.loop import converse
    from askllm.frontends.cli.running import named_folder, with_service

    chat = partial(converse, workspace=named_folder(workspace), browse=browse_argument(browse))
    return with_service(chat, lasting=True)


async def _continuing(
    connection: "Connection", request: Continuable, named: str | None
) -> Continuable:
    """With the job that `--continue` means, and its place. A job that we chose is named."""
    from askllm.frontends.results.jobs import who

    history, caller = (await connection.service()).history, connection.caller
    here = Path(request.workspace or caller.place)
    if named:
        job = await history.find(named, with_result=False)
    else:
        job = await history.latest_answer(here, caller.origin)
    brief, elsewhere = await history.store.brief(job.id), ""
    if brief and not request.workspace and not here.is_relative_to(brief.workspace):
        names_code = request.files or request.diff or request.patch or "@" in request.prompt
        if names_code and project_of(here) == job.project:  # this worktree's code, not that one's
            request = evolve(request, workspace=here)
        elif os.path.isdir(brief.workspace):
            request, elsewhere = (
                evolve(request, workspace=brief.workspace),
                f", in {brief.workspace}",
            )
    if not named:
        facts = f"{job.kind} {who(job)}{elsewhere}"
        output.print_aside(f"askllm: continuing {job.id} ({facts}): {job.title}")
    return evolve(request, continue_from=job.id)
