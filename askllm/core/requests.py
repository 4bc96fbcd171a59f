"""A call as data: what is wanted, and who wants it. Both can be written as JSON and read back.

A front end builds one request, and nothing reads its fields until the feature that runs it.
"""

import json
import math
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self, cast

from attrs import Factory, field, frozen

from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.gate import Severity
from askllm.core.job import Origin
from askllm.core.panel import Seat
from askllm.core.question import Effort, Sandbox
from askllm.core.receipt import Browse, Redaction
from askllm.core.text import well_formed

Folder = str | PathLike[str]
Files = Folder | Iterable[Folder]
FailOn = Literal[Severity, "never"]
Seats = str | Iterable[str | Seat]


@frozen
class Limits:
    """A host's. A page is measured in UTF-8 bytes, which is safe whether a host counts those,
    characters or UTF-16 units, and follows tokens more closely than either."""

    seconds: float = math.inf
    page_bytes: float = math.inf
    page_lines: float = math.inf  # of the text
    shows_both: bool = False  # the text and the fields, which then share a page's bytes


@frozen
class Host:
    """The assistant that calls over MCP."""

    name: str
    limits: Limits = Factory(Limits)


@frozen(kw_only=True)
class Caller:
    folder: Path | None  # its working folder; None once that has been deleted
    roots: tuple[Path, ...] = ()  # more folders to work in; the first is the default
    host: Host | None = None
    origin: Origin = Factory(Origin)

    @classmethod
    def here(cls, **fields: Any) -> Self:
        """This process."""
        try:
            return cls(folder=Path.cwd(), **fields)  # noqa: TID251
        except OSError:
            return cls(folder=None, **fields)

    @property
    def may_leave(self) -> bool:
        """Whether it may name a file outside the workspace. A model or a program may not."""
        return self.origin.asker == "person" and not self.host

    @property
    def place(self) -> Path:
        """Where it works unless a request names a workspace."""
        if place := next(iter(self.roots), self.folder):
            return place
        raise InvalidInputError(
            "The working folder no longer exists.", "Start askllm from one that does."
        )


def _given(text: str | None) -> str | None:
    """Models fill in optional arguments with empty strings."""
    return (text or "").strip() or None


def _reference(named: int | str | None) -> str | None:
    return None if named is None else _given(str(named))


def browse_argument(word: str | None) -> Browse | None:
    """The caller may be a model, which must not be able to lift the filter."""
    if word and word not in ("filtered", "none"):
        raise InvalidInputError(
            "`browse` must be filtered or none.",
            "Only your config.toml or ASK_LLM_BROWSE can choose native.",
        )
    return cast(Browse, word) or None


def _system(text: str | None) -> str | None:
    if text is not None and not (isinstance(text, str) and len(text) <= limits.SYSTEM_CHARS):
        raise InvalidInputError(
            f"`system` must be text of at most {limits.SYSTEM_CHARS:,} characters."
        )
    return text and well_formed(text).strip()


def _schema(schema: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """A copy, as plain JSON."""
    if schema is None:
        return None
    if not isinstance(schema, Mapping):
        raise InvalidInputError(
            f"`schema` must be a JSON Schema as a dict, not {type(schema).__name__}.",
            "For a Pydantic model, pass its model_json_schema().",
        )
    try:
        return dict(json.loads(json.dumps(dict(schema), allow_nan=False)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"`schema` is not JSON: {error}.", "Fix that part.") from error


def _folder(folder: Folder | None) -> str | None:
    return None if folder is None else fspath(folder)


def paths_in(files: Files | None) -> tuple[str, ...]:
    """One path by itself counts as a list of one, and never as its letters."""
    names = [files] if isinstance(files, str | PathLike) else files or ()
    return tuple(fspath(name) for name in names)


def _listed(words: Files | None) -> tuple[str, ...] | None:
    return None if words is None else paths_in(words)


def _names(names: Seats | None) -> tuple[str, ...] | None:
    if isinstance(names, str):
        return tuple(filter(None, map(str.strip, names.split(","))))
    return None if names is None else tuple(map(str, names))


@frozen(kw_only=True)
class CodeRequest:
    """What every request that can name code has."""

    files: tuple[str, ...] = field(default=None, converter=paths_in)
    diff: str | None = field(default=None, converter=_given)
    patch: str | None = None  # a unified diff's text
    workspace: str | None = field(default=None, converter=_folder)
    effort: Effort | None = None
    timeout: float | None = None  # in seconds, for each model
    browse: Browse | None = field(default=None, converter=browse_argument)


@frozen(kw_only=True)
class PromptRequest(CodeRequest):
    prompt: str = field(converter=well_formed)
    piped: str = field(default="", converter=well_formed)  # filtered, and names no file with `@`


@frozen(kw_only=True)
class AskRequest(PromptRequest):
    provider: str | None = None  # a seat
    model: str | None = field(default=None, converter=_given)
    harness: str | None = None
    session_id: str | None = None  # "" opens a session
    continue_from: str | None = field(default=None, converter=_given)
    include_dirs: tuple[str, ...] | None = field(default=None, converter=_listed)
    preferred: bool | None = None
    sandbox: Sandbox | None = None
    system: str | None = field(default=None, converter=_system)  # None: the conversation's
    schema: Mapping[str, Any] | None = field(default=None, converter=_schema)
    no_fallback: bool = False
    dry_run: bool = False


@frozen(kw_only=True)
class EditRequest(AskRequest):
    """The answer is to be read as edits."""


@frozen(kw_only=True)
class ScopedRequest:
    """For Antigravity, which is shown one folder and reads it by itself."""

    prompt: str = field(converter=well_formed)
    workspace: str | None = None
    effort: Effort | None = None


@frozen(kw_only=True)
class CompareRequest(PromptRequest):
    providers: tuple[str, ...] | None = field(default=None, converter=_names)
    continue_from: str | None = field(default=None, converter=_given)
    no_fallback: bool = False
    dry_run: bool = False


@frozen(kw_only=True)
class BrainstormRequest(PromptRequest):
    participants: tuple[str, ...] | None = field(default=None, converter=_names)


@frozen(kw_only=True)
class ReviewRequest(CodeRequest):
    providers: tuple[str, ...] | None = field(default=None, converter=_names)
    focus: str | None = field(default=None, converter=_given)
    paths: tuple[str, ...] = field(default=None, converter=paths_in)  # narrow a diff
    intent: str | None = field(default=None, converter=_given)
    cross_check: bool = True
    fresh: bool = False  # reuse no earlier answer
    since_last: bool = False
    pr: str | None = field(default=None, converter=_reference)  # a number, a URL or `auto`
    post: bool = False
    dry_run: bool = False
    # With None, these and `focus` are as the project's `[review]` has them.
    min_confidence: int | None = None
    max_parts: int | None = None
    fail_on: FailOn | None = None
    ignore: tuple[str, ...] | None = field(default=None, converter=_names)


@frozen(kw_only=True)
class ReviewerRequest:
    """Who would review one file. Where a field is None, the seat's own setting applies."""

    seat: str
    model: str | None = None
    fallback_model: str | None = None
    effort: Effort | None = None
    timeout: float | None = None  # in seconds, for a whole review
    probe: bool = False  # whether it can be reached, which may start its program
    or_better: bool = False  # the best ready seat instead, with the host's own vendor last


@frozen(kw_only=True)
class EditedFile:
    """Its text has passed the secret filter, and is in numbered lines with the changes marked."""

    path: str  # from the caller's folder
    body: str
    shown: str  # what the reviewer gets of `body`
    note: str  # tells the reviewer how much that is
    is_partial: bool = False
    is_new: bool = False  # no commit has it
    redactions: tuple[Redaction, ...] = ()


@frozen(kw_only=True)
class FileReviewRequest:
    reviewer: ReviewerRequest
    file: EditedFile
    guide: str = ""  # the project's rules
    guide_path: str = ""
    asked_for: str = ""  # what the user asked the assistant to do
    admitted: tuple[str, ...] = ()  # with `withheld`, what else it may read: as in a `Question`
    withheld: tuple[str, ...] = ()
    known_context: str | None = None  # of a verdict that the caller has for this very file


@frozen(kw_only=True)
class DismissRequest:
    action: Literal["add", "undo", "list"] = "add"
    fingerprint: str = ""
    reason: str = field(default="", converter=well_formed)
    shared: bool = False  # in the repository's file, and not in the user's history


@frozen
class MachineRequest:
    document: Mapping[str, Any]  # as the protocol has it, and not yet checked


@frozen(kw_only=True)
class DoctorRequest:
    live: bool = False  # ask each ready provider for a word
    hosts: bool = False  # look at the assistants on this machine too


@frozen
class PingRequest:
    """Whether one provider can be reached."""

    provider: str
    harness: str | None = None


@frozen
class ModelsRequest:
    provider: str | None = None  # a seat; None for everyone's


Request = (
    CodeRequest
    | ScopedRequest
    | FileReviewRequest
    | ReviewerRequest
    | DismissRequest
    | MachineRequest
    | DoctorRequest
    | PingRequest
    | ModelsRequest
)
