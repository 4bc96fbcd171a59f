"""`askllm machine` and `machine-schema`, for which a failed write has a status of its own."""

import json
import os
import sys

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.requests import MachineRequest
from askllm.features.machine.request import MAX_BYTES, read_document
from askllm.features.machine.schema import bundle_line
from askllm.frontends.cli import exits, output, piping
from askllm.system.log import describe_bug

BROKEN = 3


def machine() -> int:
    """For programs: answer one JSON request from stdin with one line of JSON.

    Exit status: 0 a result, even a failed one, 2 an invalid request, 3 askllm itself failed.
    """
    from askllm.frontends.cli.running import Connection, with_service

    document = read_document(sys.stdin.buffer.read(MAX_BYTES + 1) if piping.is_piped() else b"")

    async def answer(connection: Connection) -> int:
        result = await connection.run(MachineRequest(document))
        return write_line(json.dumps(result, separators=(",", ":")))

    def fail(error: Exception) -> int:
        if isinstance(error, InvalidInputError):
            return exits.of_error(error)
        cause = error if isinstance(error, AskError) else describe_bug(error)
        output.print_aside(f"askllm: the request could not be dispatched: {cause}")
        return BROKEN

    try:
        return with_service(answer, on_error=fail)
    except Exception as error:
        return fail(error)


def machine_schema() -> int:
    """Print the JSON Schemas of `machine`, on one line.

    Exit status: 0 printed, 3 the write failed.
    """
    return write_line(bundle_line())


def write_line(line: str) -> int:
    try:
        # Not through `sys.stdout`, which would keep the text and fail again at exit.
        with os.fdopen(os.dup(1), "wb") as stdout:
            stdout.write(f"{line}\n".encode())
    except OSError as error:
        print(f"askllm: stdout cannot be written: {error.strerror}.", file=sys.stderr)
        return BROKEN
    return 0
