"""`askllm compare`"""

from askllm.frontends.cli import options


def command(
    *words: options.Words,
    providers: options.Seats = None,
    files: options.Files = None,
    diff: options.Diff = None,
    dry_run: options.DryRun = False,
    effort: options.Effort = None,
    json: options.Json = False,
) -> int:
    """Ask several providers at once; by default, all that are ready.

    Exit status: 0 all answered, 1 none did, 2 bad usage, 3 some failed or were cut off.
    """
    from askllm.frontends.cli.asking import show_panel
    from askllm.frontends.cli.prompt import read_prompt
    from askllm.frontends.cli.running import with_client

    prompt, attached = read_prompt(words, files, diff)
    return with_client(
        lambda client: show_panel(
            lambda listener: client.ask_many(
                prompt,
                providers=providers,
                effort=effort,
                dry_run=dry_run,
                on_progress=listener,
                **attached,
            ),
            json,
        )
    )
