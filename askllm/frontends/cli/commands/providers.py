"""`askllm doctor` and `models`: looking at the providers."""

from typing import Annotated

from cyclopts import Parameter

from askllm.core.requests import ModelsRequest
from askllm.features.models.result import Catalogue, catalogue_fields, catalogue_text
from askllm.frontends.cli import options, output


def doctor(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]) -> int:
    """Check which providers are ready, and say how to fix the others.

    --format text|json|toon  How to print the report. Default: text.
    --json                   The same as --format json.
    --full                   With toon: every check and path, uncut.
    --live                   Ask each ready provider for a word. May spend quota.

    Exit status: 0 ok or warnings, 1 a check failed or no provider is usable, 2 bad usage.
    """
    from askllm.frontends.cli.doctor import run

    return run(arguments)


def models(
    *, provider: Annotated[str | None, Parameter(alias="-p")] = None, json: options.Json = False
) -> int:
    """List each provider's model ids, and mark the default.

    Exit status: 0 printed, 1 the named provider could not be reached, 2 bad usage.

    Parameters
    ----------
    provider
        Only this provider, such as codex or grok@grok-cli. Default: all.
    """
    from askllm.frontends.cli.running import Connection, with_service

    async def show(connection: Connection) -> int:
        found: list[Catalogue] = await connection.run(ModelsRequest(provider))
        if json:
            output.print_json({"providers": [catalogue_fields(each) for each in found]})
        else:
            output.print_text("\n\n".join(map(catalogue_text, found)))
        return int(bool(provider is not None and found[0].error))

    return with_service(show)
