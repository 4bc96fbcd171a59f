"""`askllm brainstorm`"""

from typing import Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options


def command(
    *words: options.Words,
    participants: Annotated[str | None, Parameter(alias=["-p", "--providers"])] = None,
    files: options.Files = None,
    diff: options.Diff = None,
    workspace: options.Workspace = None,
    effort: options.Effort = None,
    json: options.Json = False,
) -> int:
    """Get independent answers to one topic, each tied to the model that gave it.

    Exit status: 0 complete, 1 nobody answered, 2 bad usage, 3 partial.

    Parameters
    ----------
    participants
        Providers, or two or more exact routes, provider@harness:model, with commas. Default: the
        first two that are ready.
    """
    from askllm.features.brainstorm.run import brainstorm
    from askllm.frontends.cli.asking import show_brainstorm
    from askllm.frontends.cli.prompt import read_prompt
    from askllm.frontends.cli.running import files_in, place_of, with_client

    place = place_of(workspace)
    prompt, attached = read_prompt(words, files_in(place, files), diff)
    return with_client(
        lambda client: show_brainstorm(
            lambda listener: brainstorm(
                client,
                prompt,
                participants=None if participants is None else participants.split(","),
                effort=effort,
                on_progress=listener,
                **place,
                **attached,
            ),
            json,
        )
    )
