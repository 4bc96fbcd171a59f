"""What the user asked the host for. It is filtered before it is kept, and goes with its session."""

import re

from askllm.core.text import inert, shortened, well_formed, without_secrets
from askllm.pair.records import read_json, write_json
from askllm.pair.session import Session

_KEPT = 3  # the last alone may be "go ahead"
_KEPT_CHARS = 1500
_FILTERED_CHARS = 200_000
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW", re.IGNORECASE)
_SHORTEST_SECRET = 12


def remember(session: Session, prompt: str) -> None:
    if not session.project.settings.send_prompts or not prompt.strip():
        return
    from askllm.context.secrets import redact  # only now, as it takes longer than a hook

    environ = session.project.environ
    named = (value for name, value in environ.items() if _SECRET_NAME.search(name))
    keys = [value for value in named if len(value) >= _SHORTEST_SECRET]
    # Filtered first, since a cut may leave a part of a secret that no rule knows.
    text = redact(inert(well_formed(prompt[:_FILTERED_CHARS]))).text
    text = without_secrets(text, keys).strip()
    text = text[:_KEPT_CHARS] if prompt[_FILTERED_CHARS:] else shortened(text, _KEPT_CHARS)
    write_json(session.prompts, [text, *_kept(session)][:_KEPT])


def inherit(session: Session, other: Session) -> None:
    """For a project that the conversation enters in the middle of a turn."""
    if session.project.settings.send_prompts and (kept := _kept(other)):
        write_json(session.prompts, kept)


def asked_for(session: Session) -> str:
    """As the reviewer reads it. The latest is first, since it is the end that gets cut."""
    kept = _kept(session) if session.project.settings.send_prompts else []
    return "\n\nBefore that:\n".join(kept)


def _kept(session: Session) -> list[str]:
    found = read_json(session.prompts)
    texts = found[:_KEPT] if isinstance(found, list) else []
    return [text[:_KEPT_CHARS] for text in texts if isinstance(text, str)]
