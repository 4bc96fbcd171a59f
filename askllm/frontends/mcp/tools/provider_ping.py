"""`ping` on a server with one provider. None of them calls a model."""

from collections.abc import Awaitable, Callable
from typing import Any

from askllm.core.errors import AskError, NotInstalledError, TimedOutError
from askllm.frontends.mcp.arguments import Arguments
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool
from askllm.frontends.mcp.tools.ping import PingArguments
from askllm.frontends.mcp.tools.single import GrokHarness
from askllm.system.process import capture

_LOCAL = Hints(read_only=True, idempotent=True, open_world=False)


class GrokPingArguments(PingArguments):
    harness: GrokHarness | None = None


def plain_ping(provider: str) -> Tool[Any]:
    async def ping(request: Request, arguments: PingArguments) -> Reply:
        return Reply(arguments.message or _pong(provider))

    return _tool("Check that this server answers.", ping)


def version_ping(provider: str) -> Tool[Any]:
    async def ping(request: Request, arguments: PingArguments) -> Reply:
        directory = request.client.router.directory
        cli, notes = directory.find(provider), []
        try:
            output = await capture(await cli.command("--version"))
            if output.status:
                raise NotInstalledError(f"`{cli.spec.program} --version` failed: {output.stderr}")
            notes.append(f"{cli.spec.program} {output.stdout.strip()}")
            obstacle = (await directory.probe(provider)).obstacle
        except TimedOutError:
            notes, obstacle = [f"{cli.spec.program} is slow to start"], None
        except AskError as error:
            obstacle = error
        notes += [f"warning: {obstacle}"] if obstacle else []
        return Reply(f"{arguments.message or _pong(provider)} ({'; '.join(notes)})")

    return _tool("Check that this server answers, and which CLI it would run.", ping)


async def _ping_ollama(request: Request, arguments: PingArguments) -> Reply:
    if arguments.message:
        return Reply(arguments.message)
    ollama = request.client.router.directory.find("ollama")
    try:
        pulled = await ollama.list_models()
    except AskError as error:
        return Reply(
            f"{_pong('ollama')} Ollama lists no models: {error.cause}. {ollama.spec.install_hint}"
        )
    if not pulled:
        wanted = ollama.settings.text(ollama.spec.models.default)
        return Reply(f"{_pong('ollama')} No model is pulled: run `ollama pull {wanted}`.")
    return Reply(f"{_pong('ollama')} Available models: {', '.join(pulled)}")


async def _ping_grok(request: Request, arguments: GrokPingArguments) -> Reply:
    if arguments.message:
        return Reply(arguments.message)
    grok = request.client.router.directory.find("grok", arguments.harness)
    wanted = grok.settings.text(grok.spec.models.default)
    try:
        listed = await grok.list_models() or []
    except AskError as error:
        cause = grok.runtime.scrubbed(error.cause)
        raise type(error)(cause, error.remedy or grok.explain(error, wanted)) from None
    verdict = f"The default model, {wanted}, is {'' if wanted in listed else 'not '}listed."
    models = f"Models on {grok.spec.harness}: {', '.join(listed) or 'none'}"
    return Reply(f"{_pong('grok')} {verdict} {models}")


def _pong(provider: str) -> str:
    return f"Pong from {provider.capitalize()} MCP Server!"


def _tool(
    description: str,
    run: Callable[[Request, Any], Awaitable[Reply]],
    arguments: type[Arguments] = PingArguments,
    hints: Hints = _LOCAL,
) -> Tool[Any]:
    return Tool(
        name="ping",
        title="Ping",
        description=description,
        hints=hints,
        arguments=arguments,
        reports_progress=True,
        run=run,
    )


PING_OLLAMA = _tool("List Ollama's models, or echo a message.", _ping_ollama)
PING_GROK = _tool(
    "List Grok's models, or echo a message.",
    _ping_grok,
    GrokPingArguments,
    Hints(read_only=True, destructive=False, idempotent=True, open_world=True),
)
