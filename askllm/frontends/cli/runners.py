"""A prompt in, the bare answer out, with the provider's usual defaults and no flags.

The prompt is the arguments, then whatever is piped in. Exit status: 0 answered, 1 failed or no
prompt, 3 the answer is cut off.
"""

import sys

from askllm.core.errors import AskError
from askllm.frontends.cli import output
from askllm.frontends.cli.exits import FAILED, exit_status, of_result
from askllm.frontends.cli.prompt import read_piped
from askllm.frontends.cli.remedies import WITHOUT_FLAGS, named_as
from askllm.frontends.cli.running import with_client
from askllm.service.client import Client


def codex() -> int:
    return _run("codex")


def gemini() -> int:
    return _run("gemini")


def grok() -> int:
    return _run("grok")


def ollama() -> int:
    return _run("ollama")


def antigravity() -> int:
    return _run("antigravity")


def _run(provider: str) -> int:
    with named_as(WITHOUT_FLAGS):
        return exit_status(lambda: _answer(provider))


def _answer(provider: str) -> int:
    name, words = f"ask-{provider}-run", " ".join(sys.argv[1:])
    usage = f"Usage: {name} PROMPT...\nPiped input is added to the prompt, or is the prompt."
    if words in ("-h", "--help"):  # nobody means to spend quota on these
        print(usage)
        return 0

    async def answer(client: Client) -> int:
        answered = await client.ask(words, piped=piped, provider=provider)
        output.print_text(answered.text)
        output.print_warnings(answered.warnings)
        return of_result(answered.status)

    def fail(error: AskError) -> int:
        output.print_aside(f"{name} failed: {error}")
        return FAILED

    try:
        piped = read_piped()
        if words.strip() or piped.strip():
            return with_client(answer, on_error=fail)
    except AskError as error:
        return fail(error)
    output.print_aside(usage)
    return FAILED
