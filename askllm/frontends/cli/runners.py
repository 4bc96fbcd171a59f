"""The `ask-NAME-run` executables: a prompt in, the bare answer out, with no flags.

The prompt is the arguments, then whatever is piped in. Exit status: 0 answered, 1 failed or no
prompt, 3 the answer is cut off.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.panel import Progress
from askllm.core.requests import AskRequest, BrainstormRequest
from askllm.features.brainstorm.result import ROUTE, is_routed, parse_participants
from askllm.features.brainstorm.wording import brainstorm_fields
from askllm.features.receipts import browsing_text
from askllm.frontends.cli import output
from askllm.frontends.cli.exits import FAILED, exit_status, of_result
from askllm.frontends.cli.prompt import read_piped
from askllm.frontends.cli.remedies import WITHOUT_FLAGS, named_as
from askllm.frontends.cli.running import Connection, with_service

_NAME = "ask-brainstorm-run"
_ABOUT = """Put the prompt on stdin to two or more exact routes, and print the report as JSON.

Exit status: 0 complete, 1 bad input, 2 partial or failed.
"""
_INCOMPLETE = 2


def _run(work: Callable[..., int], *arguments: str) -> int:
    with named_as(WITHOUT_FLAGS):
        return exit_status(partial(work, *arguments))


def _answer(provider: str) -> int:
    name, words = f"ask-{provider}-run", " ".join(sys.argv[1:])
    usage = f"Usage: {name} PROMPT...\nPiped input is added to the prompt, or is the prompt."
    if words in ("-h", "--help"):  # nobody means to spend quota on these
        print(usage)
        return 0

    async def answer(connection: Connection) -> int:
        answered = await connection.run(request)
        output.print_text(answered.text)
        output.print_warnings(answered.warnings)
        if read := browsing_text(answered.context):
            output.print_aside(read)
        return of_result(answered.status)

    try:
        request = AskRequest(prompt=words, piped=read_piped(), provider=provider)
        if request.prompt.strip() or request.piped.strip():
            return with_service(answer, on_error=partial(_fail, name))
    except AskError as error:
        return _fail(name, error)
    output.print_aside(usage)
    return FAILED


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:  # argparse would exit with 2, which is taken
        raise InvalidInputError(message, self.format_usage().strip())

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # the help, while a failure can still be reported
        super().exit(status, message)


def _brainstorm() -> int:
    parser = _Parser(_NAME, description=_ABOUT, allow_abbrev=False)
    parser.add_argument("--participant", action="append", required=True, metavar=ROUTE)

    async def work(connection: Connection) -> int:
        held = await connection.run(request, _tell)
        output.print_json(brainstorm_fields(held))
        return 0 if held.status == "complete" else _INCOMPLETE

    try:
        routes = parser.parse_args().participant
        if not all(map(is_routed, parse_participants(routes))):
            raise InvalidInputError(f"Write each one as {ROUTE}, or use `askllm brainstorm`.")
        request = BrainstormRequest(prompt="", piped=read_piped(), participants=routes)
        if not request.piped.strip():
            raise InvalidInputError("There is no prompt: pipe it in.")
        return with_service(work, on_error=partial(_fail, _NAME))
    except AskError as error:
        return _fail(_NAME, error)


def _fail(name: str, error: AskError) -> int:
    output.print_aside(f"{name} failed: {error}")
    return FAILED


def _tell(progress: Progress) -> None:
    if progress.kind in ("started", "finished"):
        output.print_aside(f"{progress.seat}: {progress.kind}")


codex = partial(_run, _answer, "codex")
gemini = partial(_run, _answer, "gemini")
grok = partial(_run, _answer, "grok")
ollama = partial(_run, _answer, "ollama")
antigravity = partial(_run, _answer, "antigravity")
brainstorm = partial(_run, _brainstorm)
