"""A call that is ready to run: its code is gathered and its arguments are checked."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from attrs import Factory, frozen

from askllm.context.attachment import Inventory
from askllm.core.panel import Outcome
from askllm.core.progress import Listener
from askllm.core.question import Question

R = TypeVar("R")


@frozen
class Kind(Generic[R]):
    """`result` is a frozen attrs class with `status`, `warnings` and `job_id`."""

    name: str  # stored, so never change one
    result: type[R]
    said: Callable[[R], str]  # the models' part of it, for a replay and for searching


@frozen(kw_only=True)
class Work(Generic[R]):
    """`conclude` gets one outcome for each question, and may raise an AskError.

    It is also called while the job runs, with unfinished seats as cut off, to have a result
    stored in case askllm dies. `perform` replaces putting all the questions at once.
    """

    kind: Kind[R]
    prompt: str  # the caller's own words, without attached code
    workspace: Path
    questions: tuple[Question, ...]
    conclude: Callable[[Sequence[Outcome]], Awaitable[R]]
    perform: Callable[[Listener], Awaitable[R]] | None = None
    code: Inventory = Factory(Inventory)
    # What a repeat must agree in. Add to it whatever else shapes the result.
    identity: tuple[object, ...] = Factory(lambda work: work.questions, takes_self=True)
    follows: str | None = None  # the job whose conversation this carries on
    keeps_cut_off_text: bool = True  # False where half an answer is of no use
    on_progress: Listener | None = None

    @cached_property
    def fingerprint(self) -> bytes | None:
        """The same wherever one run can serve both, and small enough to outlive the job."""
        # Each caller is owed its own writes and its own new session.
        is_own = any(q.sandbox == "workspace-write" or q.session_id == "" for q in self.questions)
        if is_own or not self.questions:
            return None
        return hashlib.sha256(repr((self.kind.name, self.identity, self.follows)).encode()).digest()
