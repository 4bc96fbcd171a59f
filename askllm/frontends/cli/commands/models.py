"""`askllm models`"""

from typing import Annotated

from cyclopts import Parameter

from askllm.frontends.cli import options


def command(
    *, provider: Annotated[str | None, Parameter(alias="-p")] = None, json: options.Json = False
) -> int:
    """List each provider's model ids, and mark the default.

    Exit status: 0 printed, 1 the named provider could not be reached, 2 bad usage.

    Parameters
    ----------
    provider
        One provider, or a seat such as grok@grok-cli. Default: all.
    """
    from askllm.core.panel import Seat
    from askllm.features.models.run import catalogue_fields, catalogue_text, list_catalogues
    from askllm.frontends.cli import output
    from askllm.frontends.cli.running import with_client
    from askllm.service.client import Client

    seat = None if provider is None else Seat.parse(provider)

    async def show(client: Client) -> int:
        found = await list_catalogues(client.router.directory, seat)
        if json:
            output.print_json({"providers": [catalogue_fields(each) for each in found]})
        else:
            output.print_text("\n\n".join(map(catalogue_text, found)))
        return int(bool(seat and found[0].error))

    return with_client(show)
