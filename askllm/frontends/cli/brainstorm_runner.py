"""Put the prompt on stdin to two or more exact routes, and print the report as JSON.

Exit status: 0 complete, 1 bad input, 2 partial or failed.
"""

import argparse
import sys
from typing import NoReturn

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.progress import Progress
from askllm.features.brainstorm.result import is_routed
from askllm.features.brainstorm.run import ROUTE, brainstorm, parse_participants
from askllm.features.brainstorm.wording import brainstorm_fields
from askllm.frontends.cli import output
from askllm.frontends.cli.exits import FAILED, exit_status
from askllm.frontends.cli.prompt import read_piped
from askllm.frontends.cli.remedies import WITHOUT_FLAGS, named_as
from askllm.frontends.cli.running import with_client
from askllm.service.client import Client

_NAME = "ask-brainstorm-run"
_INCOMPLETE = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:  # argparse would exit with 2, which is taken
        raise InvalidInputError(message, self.format_usage().strip())

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # the help, while a failure can still be reported
        super().exit(status, message)


def main() -> int:
    with named_as(WITHOUT_FLAGS):
        return exit_status(_run)


def _run() -> int:
    parser = _Parser(_NAME, description=__doc__, allow_abbrev=False)
    parser.add_argument("--participant", action="append", required=True, metavar=ROUTE)

    async def work(client: Client) -> int:
        held = await brainstorm(client, "", participants=routes, piped=prompt, on_progress=_tell)
        output.print_json(brainstorm_fields(held))
        return 0 if held.status == "complete" else _INCOMPLETE

    try:
        routes = parser.parse_args().participant
        if not all(map(is_routed, parse_participants(routes))):
            raise InvalidInputError(f"Write each one as {ROUTE}, or use `askllm brainstorm`.")
        if not (prompt := read_piped()).strip():
            raise InvalidInputError("There is no prompt: pipe it in.")
        return with_client(work, on_error=_fail)
    except AskError as error:
        return _fail(error)


def _fail(error: AskError) -> int:
    output.print_aside(f"{_NAME} failed: {error}")
    return FAILED


def _tell(progress: Progress) -> None:
    if progress.kind in ("started", "finished"):
        output.print_aside(f"{progress.seat}: {progress.kind}")
