"""`askllm diff`"""

from typing import Annotated

from cyclopts import Parameter


def command(
    changes: Annotated[
        str, Parameter(help="working, staged, a base revision or A..B.")
    ] = "working",
    /,
) -> int:
    """Print your changes as a reviewer gets them: with new files, and without secrets.

    Calls no model. Exit status: 0 printed, 1 refused, 2 bad usage.
    """
    from askllm.context.collect import collect
    from askllm.context.selection import Selection
    from askllm.context.workspace import resolve_workspace
    from askllm.frontends.cli import output
    from askllm.frontends.cli.reviewing import project_folder
    from askllm.frontends.cli.running import with_client
    from askllm.service.client import Client

    async def work(client: Client) -> int:
        settings = client.settings
        workspace = await resolve_workspace(settings, await project_folder(settings))
        code = await collect(settings, workspace, Selection(diff=changes))
        output.print_text(code.render() or "There are no changes to show.")
        if code.omitted:
            output.print_text(f"\nLeft out: {code.receipt.name_omitted()}.")
        return 0

    return with_client(work)
