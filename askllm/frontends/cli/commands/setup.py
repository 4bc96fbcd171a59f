"""`askllm setup` and `remove`"""

from typing import Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options

Hosts = Annotated[
    list[str] | None,
    Parameter(
        name="--host",
        consume_multiple=False,
        json_list=False,
        help="Only these assistants, with commas: claude, codex, agy, grok, gemini, cursor, "
        "claude-desktop, "
        "pi, opencode. Default: all that are installed.",
    ),
]
Yes = Annotated[bool, Parameter(name=["--yes", "-y"], help="Agree to every change.")]
DryRun = Annotated[bool, Parameter(name="--dry-run", help="Show the changes, and make none.")]


def setup(
    *,
    host: Hosts = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    json: options.Json = False,
    no_plugin: bool = False,
    broker: bool = False,
    root: Annotated[list[str] | None, Parameter(consume_multiple=False, json_list=False)] = None,
) -> int:
    """Add askllm to your coding assistants, asking before each change.

    Exit status: 0 done or declined, 1 an assistant could not be changed, 2 bad usage.

    Parameters
    ----------
    no_plugin
        Register the server alone, without skills and pairing.
    broker
        Turn the broker on, without asking. `--yes` alone leaves it as it is.
    root
        A folder whose code Claude Desktop may attach. Repeatable.
    """
    from askllm.frontends.cli.hosting import Options, set_up

    chosen = Options(hosts=host, yes=yes, dry_run=dry_run, json=json)
    return set_up(chosen, bundles=not no_plugin, roots=root or (), broker=broker)


def remove(
    *,
    host: Hosts = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> int:
    """Remove askllm from your coding assistants, asking before each change.

    Exit status: 0 done or declined, 1 an assistant could not be changed, 2 bad usage.
    """
    from askllm.frontends.cli.hosting import Options, take_out

    return take_out(Options(hosts=host, yes=yes, dry_run=dry_run))
