"""Asking providers about themselves: which models they have, and whether they can be reached."""

from functools import partial
from pathlib import Path

from askllm.context.policy import Policy
from askllm.core.errors import AskError, NotInstalledError, TimedOutError
from askllm.core.panel import Seat
from askllm.core.question import Question
from askllm.core.requests import ModelsRequest, PingRequest
from askllm.features.models.result import Catalogue
from askllm.features.seating import require_access
from askllm.features.steps import Steps
from askllm.providers.base import Provider
from askllm.system.process import capture
from askllm.system.tasks import gather


async def run(request: ModelsRequest, steps: Steps[None]) -> list[Catalogue]:
    """One seat's, or everyone's. Calls no model."""
    directory = steps.directory
    seat = None if request.provider is None else Seat.parse(request.provider)
    harnesses = {p.spec.name: p for p in directory.providers if p.spec.answers_for}
    if seat is None:
        providers = {name: await directory.serving(name) for name in directory.names()} | harnesses
    else:
        named = harnesses.get(seat.provider) or await directory.serving(seat.provider, seat.harness)
        providers = {str(Seat(seat.provider, seat.harness)): named}
    policy = directory.policy(steps.caller.place)
    return await gather(partial(_catalogue, *entry, policy) for entry in providers.items())


async def _catalogue(seat: str, provider: Provider, policy: Policy) -> Catalogue:
    models, ids, error = provider.spec.models, None, None
    try:
        require_access(policy, provider.spec)
        models = await provider.models_for(Question(provider=seat, prompt="", workspace=Path()))
        ids = await provider.list_models()
    except AskError as failure:
        error = _explained(provider, failure, None)
    variables = filter(None, (models.default, models.fallback, models.preferred))
    known = [provider.settings.text(variable) for variable in variables]
    return Catalogue(
        seat,
        tuple(dict.fromkeys(filter(None, known if ids is None else ids))),
        default=known[0] or None,
        listed=ids is not None,
        error=error,
    )


async def ping(request: PingRequest, steps: Steps[None]) -> str:
    """What follows "Pong" on a server with one provider. Calls no model."""
    provider = await steps.directory.serving(request.provider, request.harness)
    if request.provider == "grok":
        return await _grok_models(provider)
    if request.provider == "ollama":
        return await _pulled_models(provider)
    if not provider.spec.program:
        await provider.probe()
        return f"({provider.spec.route})"
    return f"({'; '.join(await _version_notes(steps, provider))})"


async def _version_notes(steps: Steps[None], cli: Provider) -> list[str]:
    notes = []
    try:
        output = await capture(await cli.command("--version"))
        if output.status:
            raise NotInstalledError(f"`{cli.spec.program} --version` failed: {output.stderr}")
        notes.append(f"{cli.spec.program} {output.stdout.strip()}")
        obstacle = (await steps.directory.probe(cli.spec.name, None, steps.caller.place)).obstacle
    except TimedOutError:
        return [f"{cli.spec.program} is slow to start"]
    except AskError as error:
        obstacle = error
    return [*notes, f"warning: {obstacle}"] if obstacle else notes


async def _pulled_models(ollama: Provider) -> str:
    try:
        pulled = await ollama.list_models()
    except AskError as error:
        return f"Ollama lists no models: {error.cause}. {ollama.spec.install_hint}"
    if not pulled:
        wanted = ollama.settings.text(ollama.spec.models.default)
        return f"No model is pulled: run `ollama pull {wanted}`."
    return f"Available models: {', '.join(pulled)}"


async def _grok_models(grok: Provider) -> str:
    wanted = grok.settings.text(grok.spec.models.default)
    try:
        listed = await grok.list_models() or []
    except AskError as error:
        raise _explained(grok, error, wanted) from None
    verdict = f"The default model, {wanted}, is {'' if wanted in listed else 'not '}listed."
    return f"{verdict} Models on {grok.spec.harness}: {', '.join(listed) or 'none'}"


def _explained(provider: Provider, error: AskError, model: str | None) -> AskError:
    cause = provider.runtime.scrubbed(error.cause)
    return type(error)(cause, error.remedy or provider.explain(error, model))
