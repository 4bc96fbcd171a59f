"""Which models each provider has, and how that is shown."""

from functools import partial
from pathlib import Path

from attrs import frozen

from askllm.actors.directory import Directory
from askllm.context.policy import Policy
from askllm.core.errors import AskError
from askllm.core.json_fields import Json
from askllm.core.panel import Seat
from askllm.core.question import Question
from askllm.features.ask.wording import error_fields
from askllm.features.seating import require_access
from askllm.providers.base import Provider
from askllm.system.tasks import gather


@frozen
class Catalogue:
    seat: str  # as `-p` takes it
    ids: tuple[str, ...]
    default: str | None  # what a call gets when it names none, whether or not it is in `ids`
    listed: bool  # the provider gave the ids; else they are only those that askllm knows
    error: AskError | None = None  # why it gave none, though it can


async def list_catalogues(directory: Directory, seat: Seat | None = None) -> list[Catalogue]:
    """One seat's, or everyone's. Calls no model."""
    harnesses = {p.spec.name: p for p in directory.providers if p.spec.answers_for}
    if seat is None:
        providers = {name: directory.find(name) for name in directory.names()} | harnesses
    else:
        named = harnesses.get(seat.provider) or directory.find(seat.provider, seat.harness)
        providers = {str(Seat(seat.provider, seat.harness)): named}
    policy = directory.policy()
    return await gather(partial(_catalogue, *entry, policy) for entry in providers.items())


async def _catalogue(seat: str, provider: Provider, policy: Policy) -> Catalogue:
    models, ids, error = provider.spec.models, None, None
    try:
        require_access(policy, provider.spec)
        models = await provider.models_for(Question(provider=seat, prompt="", workspace=Path()))
        ids = await provider.list_models()
    except AskError as failure:
        cause = provider.runtime.scrubbed(failure.cause)
        error = type(failure)(cause, failure.remedy or provider.explain(failure, None))
    variables = filter(None, (models.default, models.fallback, models.preferred))
    known = [provider.settings.text(variable) for variable in variables]
    return Catalogue(
        seat,
        tuple(dict.fromkeys(filter(None, known if ids is None else ids))),
        default=known[0] or None,
        listed=ids is not None,
        error=error,
    )


def catalogue_fields(catalogue: Catalogue) -> Json:
    return {
        "provider": catalogue.seat,
        "source": "listed" if catalogue.listed else "known",
        "default": catalogue.default,
        "models": [{"id": name, "default": _is_default(name, catalogue)} for name in catalogue.ids],
    } | (error_fields(catalogue.error) if catalogue.error else {})


def catalogue_text(catalogue: Catalogue) -> str:
    source = "" if catalogue.listed else " (only the ids that askllm knows)"
    lines = [f"{catalogue.seat}{source if catalogue.ids else ''}"]
    for name in catalogue.ids:
        lines.append(f"  * {name} (default)" if _is_default(name, catalogue) else f"    {name}")
    if catalogue.default and not any(_is_default(name, catalogue) for name in catalogue.ids):
        lines.append(f"  ! The default, {catalogue.default}, is not in this list.")
    if catalogue.error:
        lines.append(f"  ! Not listed: {catalogue.error}")
    return "\n".join(lines)


def _is_default(name: str, catalogue: Catalogue) -> bool:
    return catalogue.default in (name, name.removesuffix(":latest"))  # Ollama's implied tag
