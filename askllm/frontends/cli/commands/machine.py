"""`askllm machine`"""

import json
import sys

from askllm.frontends.cli import piping


def command() -> int:
    """Answer one JSON request from stdin with one line of JSON.

    Exit status: 0 a result, even a failed one, 2 an invalid request, 3 askllm itself failed.
    """
    from askllm.features.machine.request import MAX_BYTES, decode_request

    request = decode_request(sys.stdin.buffer.read(MAX_BYTES + 1) if piping.is_piped() else b"")

    from askllm.core.errors import AskError, InvalidInputError
    from askllm.features.machine.run import dispatch
    from askllm.frontends.cli.exits import of_error
    from askllm.frontends.cli.machine_io import BROKEN, write_line
    from askllm.frontends.cli.output import print_aside
    from askllm.frontends.cli.running import with_client
    from askllm.service.client import Client
    from askllm.system.folders import working_folder
    from askllm.system.log import describe_bug

    async def answer(client: Client) -> int:
        result = await dispatch(client.router, request, working_folder())
        return write_line(json.dumps(result, separators=(",", ":")))

    def fail(error: Exception) -> int:
        if isinstance(error, InvalidInputError):
            return of_error(error)
        cause = error if isinstance(error, AskError) else describe_bug(error)
        print_aside(f"askllm: the request could not be dispatched: {cause}")
        return BROKEN

    try:
        return with_client(answer, on_error=fail)
    except Exception as error:
        return fail(error)
