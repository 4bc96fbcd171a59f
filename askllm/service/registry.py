"""Which feature runs each request, and the kinds of job that are stored."""

import pkgutil
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from attrs import frozen

from askllm.core import requests
from askllm.core.answer import Answer
from askllm.core.panel import Panel
from askllm.features.ask import run as ask
from askllm.features.brainstorm import run as brainstorm
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.compare import run as compare
from askllm.features.compare.wording import panel_record
from askllm.features.edits import run as edits
from askllm.features.edits.result import Proposal
from askllm.features.review.record import review_record
from askllm.features.review.result import Review
from askllm.features.steps import Steps

R = TypeVar("R")
Run = Callable[[Any, Steps[Any]], Awaitable[Any]]

# By name, so that a question does not wait for the doctor's modules to load.
_FEATURES: dict[type, str] = {
    requests.AskRequest: "ask.run:run",
    requests.ScopedRequest: "ask.run:run_scoped",
    requests.CompareRequest: "compare.run:run",
    requests.BrainstormRequest: "brainstorm.run:run",
    requests.EditRequest: "edits.run:run",
    requests.ReviewRequest: "review.run:run",
    requests.FileReviewRequest: "review.one_file:run",
    requests.ReviewerRequest: "review.one_file:describe_reviewer",
    requests.DismissRequest: "dismiss.run:run",
    requests.MachineRequest: "machine.run:run",
    requests.DoctorRequest: "doctor.run:run",
    requests.PingRequest: "models.run:ping",
    requests.ModelsRequest: "models.run:run",
}


def feature_for(request: requests.Request) -> Run:
    run: Run = pkgutil.resolve_name(f"askllm.features.{_FEATURES[type(request)]}")
    return run


async def _review_so_far(steps: Steps[Any]) -> Review:
    from askllm.features.review.run import result  # only a review needs its many modules

    return await result(steps)


@frozen
class Kind(Generic[R]):
    shape: type[R]  # a frozen attrs class with `status`, `warnings` and `job_id`
    result: Callable[[Steps[Any]], Awaitable[R]]
    said: Callable[[R], str]  # the models' part of it, for a replay and for searching
    keeps_cut_off_text: bool = True  # False where half an answer is not worth a write


# The names are stored, so never change one.
KINDS: dict[str, Kind[Any]] = {
    "ask": Kind(Answer, ask.result, lambda answer: answer.text),
    "ask-plain": Kind(Answer, ask.result, lambda answer: answer.text),
    "edit": Kind(Proposal, edits.result, lambda proposal: proposal.answer.text),
    "compare": Kind(Panel, compare.result, panel_record),
    "brainstorm": Kind(Brainstorm, brainstorm.result, lambda held: panel_record(held.panel)),
    "review": Kind(Review, _review_so_far, review_record, keeps_cut_off_text=False),
}
