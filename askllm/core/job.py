"""One whole call, whichever feature runs it, as it can be looked up later."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from attrs import Factory, evolve, frozen

from askllm.core.errors import AskError
from askllm.core.panel import Seat
from askllm.core.receipt import Browse, Pin

ID_PREFIX = "job-"

Status = Literal["running", "complete", "partial", "failed"]


@frozen
class Origin:
    """Who asked. A `program` is an MCP host or a user of the Python API; an `agent` is a host's
    model that runs commands in a shell."""

    asker: Literal["person", "agent", "program"] = "program"
    session: str = ""  # tells one terminal, or one agent's conversation, from another
    host: str = ""  # an agent's, as the variable by which it is known


@frozen(kw_only=True)
class Outline:
    """As much of a review as a listing shows."""

    branch: str | None
    commit: str | None
    uncommitted: bool  # whether work on top of `commit` was in it
    pull_request: int | None
    outcome: str  # the verdict in a word
    verdict: str
    counts: Mapping[str, int]  # of findings: by severity, then by what became of earlier ones


@frozen(kw_only=True)
class Job:
    """While it runs, `result` is what the job would leave if it were cut off now."""

    id: str
    kind: str
    status: Status
    project: Path
    started_at: datetime
    title: str = ""  # the start of the prompt
    seats: tuple[Seat, ...] = ()
    waiting: tuple[Seat, ...] = ()  # the seats that a running job still waits for
    result: Any = None  # of the kind's type, or an AskError; None in a listing
    follows: str | None = None  # of a stored job, as in its `Brief`
    outline: Outline | None = None  # of a review in a listing
    warnings: tuple[str, ...] = ()  # about the job itself, such as that it was not saved
    fingerprint: str | None = None  # of the request and its code; known to its own process only
    is_repeat: bool = False  # the call that got this joined an earlier one

    def unwrap(self) -> Any:
        """The result, with the job's id and warnings. A job that failed raises its error."""
        if isinstance(self.result, AskError):
            raise type(self.result)(self.result.cause, self.result.remedy)
        warnings = (*self.result.warnings, *self.warnings)
        return evolve(self.result, job_id=self.id, warnings=warnings)


@frozen(kw_only=True)
class Brief:
    """What a job was asked: enough to ask it again, but none of the attached code."""

    prompt: str
    workspace: Path
    files: tuple[str, ...] = ()
    diff: str | None = None
    digests: Mapping[str, str] = Factory(dict)  # of what was sent, by path
    pin: Pin | None = None  # finds the diff again once `diff` has come to mean another
    follows: str | None = None  # the job whose conversation this one carries on
    browse: Browse | None = None  # as the caller chose it; a follow-up keeps to that
    system: str = ""  # the system prompt, which a follow-up keeps too


@frozen
class Turn:
    """An earlier job, as a follow-up needs it."""

    job: Job
    brief: Brief
    answer: str  # what the models said
    speakers: tuple[Seat, ...]  # the seats that answered
