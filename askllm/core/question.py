"""What is asked of one provider."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from attrs import frozen

from askllm.core.reader import Image
from askllm.core.receipt import Browse, Compared, Receipt

Effort = Literal["low", "medium", "high", "xhigh", "max", "ultra"]
Sandbox = Literal["read-only", "workspace-write"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


@frozen(kw_only=True)
class Question:
    """None means "not given": an option that is given to a provider without it is refused."""

    provider: str
    prompt: str
    workspace: Path
    system: str = ""  # the caller's system prompt
    form: str = ""  # how to write this one answer; a provider gets it at the end of `system`
    images: tuple[Image, ...] = ()  # that go with `prompt`
    harness: str | None = None
    model: str | None = None
    session_id: str | None = None  # "" opens a session, an id continues one
    effort: Effort | None = None
    include_dirs: tuple[str, ...] | None = None
    preferred: bool | None = None
    sandbox: Sandbox | None = None
    no_fallback: bool = False
    fallback_model: str | None = None  # replaces the provider's usual one
    timeout: float | None = None  # seconds; replaces the provider's usual limit
    ephemeral: bool = False  # open no session, even where one is the default
    output_schema: Mapping[str, Any] | None = None  # enforced by providers that can
    warnings: tuple[str, ...] = ()  # raised while preparing it; the answer carries them on
    context: Receipt | None = None  # of the code that `prompt` ends with
    browse: Browse | None = None
    tree: Compared | None = None  # the reader serves its newer end; with None, the working tree
    is_review: bool = False  # then any seat gets the reader, and the prompt has the project's rules
    expects_reader: bool = False  # it is written for a CLI, so an API in its place gets one too
    # Gitignore patterns from `workspace`, for the reader: all that it may serve, and what not.
    admitted: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    needs_form: bool = False  # where a seat can have the reader or `output_schema`, the schema
    has_piped_diff: bool = False  # then there is code in it, whatever else was left out

    @property
    def instructions(self) -> str:
        return "\n\n".join(filter(None, (self.system, self.form)))

    @property
    def as_one_prompt(self) -> str:
        """For a route without a system message, and to measure it by."""
        if not (told := self.instructions):
            return self.prompt
        return f"Keep to these instructions in your reply:\n\n{told}\n\n---\n\n{self.prompt}"


@frozen
class Message:
    """One side of an earlier turn, for providers that keep no sessions themselves."""

    role: Literal["user", "assistant"]
    content: str
