"""A provider's models, and how they are shown."""

from attrs import frozen

from askllm.core.errors import AskError
from askllm.core.json_fields import Json
from askllm.features.ask.wording import error_fields


@frozen
class Catalogue:
    seat: str  # as `-p` takes it
    ids: tuple[str, ...]
    default: str | None  # what a call gets when it names none, whether or not it is in `ids`
    listed: bool  # the provider gave the ids; else they are only those that askllm knows
    error: AskError | None = None  # why it gave none, though it can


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
