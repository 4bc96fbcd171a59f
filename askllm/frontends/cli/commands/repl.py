"""`askllm repl`"""

from askllm.frontends.cli import options


def command(*, workspace: options.Workspace = None) -> int:
    """Talk to one provider after another, each with its own session. /help lists the commands.

    Exit status: 0 at /quit or the end of input, 1 no provider is ready.
    """
    from askllm.frontends.cli.repl.loop import converse
    from askllm.frontends.cli.running import place_of, with_client

    place = place_of(workspace)
    return with_client(lambda client: converse(client, place), lasting=True)
