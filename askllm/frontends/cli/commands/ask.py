"""`askllm ask`"""

from functools import partial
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
        Go on from the job whose id follows, or else from the project's latest answer.
    """
    from askllm.frontends.cli import output
    from askllm.frontends.cli.asking import show_answer
    from askllm.frontends.cli.prompt import read_prompt
    from askllm.frontends.cli.running import with_client
    from askllm.frontends.cli.tokens import is_job
    from askllm.frontends.results.answer import session_line

    job = None
    if carry_on and words and is_job(words[0]):
        job, words = words[0], words[1:]
    prompt, attached = read_prompt(words, files, diff)

    async def ask(client: "Client", listener: "Listener | None") -> "Answer":
        answer = await client.ask(
            prompt,
            provider=provider,
            model=model,
            effort=effort,
            session_id="" if session == "new" else session,
            continue_from=(job or await client.jobs.history.latest_answer()) if carry_on else None,
            dry_run=dry_run,
            on_progress=listener,
            **attached,
        )
        # JSON and a terminal show the id anyway.
        if session == "new" and answer.session_id and not (json or output.on_terminal()):
            output.print_aside(session_line(answer))
        return answer

    return with_client(lambda client: show_answer(partial(ask, client), json))
