"""`askllm diff`"""

from typing import Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options


def command(
    changes: Annotated[
        str, Parameter(help="working, staged, a base such as main, A..B, or a commit's id.")
    ] = "working",
    /,
    *,
    workspace: options.Workspace = None,
) -> int:
    """Print your changes as a reviewer gets them: with new files, and without secrets.

    Calls no model. Exit status: 0 printed, 1 refused, 2 bad usage.
    """
    from askllm.context.collect import collect
    from askllm.context.workspace import resolve_workspace
    from askllm.features.attaching import selection_of
    from askllm.frontends.cli import output
    from askllm.frontends.cli.reviewing import subject_of
    from askllm.frontends.cli.running import with_client
    from askllm.service.client import Client

    async def work(client: Client) -> int:
        settings = client.settings
        subject = await subject_of(settings, changes, workspace=workspace)
        root = await resolve_workspace(settings, None, subject["roots"])
        code = await collect(settings, root, selection_of(subject["files"], subject["diff"], None))
        output.print_warnings(code.warnings)
        output.print_text(code.render() or "There are no changes to show.")
        if code.omitted:
            output.print_text(f"\nLeft out: {code.receipt.name_omitted()}.")
        return 0

    return with_client(work)
