"""The file in which Claude Code keeps a session, and to which any of its processes may add."""

from contextlib import suppress
from pathlib import Path

from askllm.providers.claude import control


def last_message(own_folder: Path, session: str) -> str | None:
    """The id of the session's last message. None if that cannot be told."""
    with suppress(OSError, ValueError):
        (path,) = own_folder.glob(f"projects/*/{session}.jsonl")
        records = map(control.decode, reversed(path.read_bytes().split(b"\n")))
        return next((record.uuid for record in records if record.is_message), None)
    return None
