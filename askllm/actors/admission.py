"""What is refused before any provider starts. Each refusal is one sentence naming the argument."""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import get_args

from askllm.actors.browsing import browse_for
from askllm.context.policy import Policy, read_policy
from askllm.core import limits
from askllm.core.errors import InvalidInputError, RefusedError, SessionError
from askllm.core.images import image_remedy
from askllm.core.models import is_model_name
from askllm.core.question import Question, Sandbox
from askllm.core.receipt import Browse, Receipt
from askllm.core.settings import DEPTH
from askllm.providers.base import Option, Provider, Spec


def admit(question: Question, provider: Provider, policy: Policy | None = None) -> Browse:
    """Gives how the seat is to browse. `policy` is the workspace's, if it has been read."""
    if provider.settings.is_nested:
        raise RefusedError(
            f"This askllm was started by a model that askllm is consulting ({DEPTH.name} is set).",
            "Answer the question yourself.",
        )
    policy = policy or read_policy(question.workspace)
    policy.permit(listed_as(question.provider, provider.spec))
    if not question.prompt.strip():
        raise InvalidInputError("`prompt` is empty.")
    for model in (question.model, question.fallback_model):
        if model and not is_model_name(model):
            raise InvalidInputError(f"`model` is {model[:80]!r}, which is not a model's name.")
    _check_length(question, provider.spec)
    _check_options(question, provider.spec)
    _check_include_dirs(question)
    browse = browse_for(question, provider.spec, provider.settings, policy)
    if question.context and not question.has_piped_diff:
        _check_not_blind(question.provider, question.context)
    provider.check(question)
    return browse


def listed_as(name: str, spec: Spec) -> tuple[str, ...]:
    """The entries of a project's `providers` that allow `name` by this route."""
    route = f"{name}@{spec.harness or f'{name}-cli'}"
    # Allowing a vendor's models does not allow a third party's harness to carry the code.
    return (route,) if spec.answers_for else (name, route)


def _check_not_blind(name: str, receipt: Receipt) -> None:
    """An answer about code that the model never saw would pass for a real one."""
    if receipt.is_blind:
        remedy = "name less, or a range" if receipt.left_out_for_size else "name other code"
        raise InvalidInputError(
            f"{name} was not asked, as all was left out: {receipt.name_omitted()}; "
            f"{image_remedy(receipt) or remedy}."
        )


def _check_length(question: Question, spec: Spec) -> None:
    if spec.prompt_chars and (size := len(question.as_one_prompt)) > spec.prompt_chars:
        raise InvalidInputError(
            f"The prompt has {size:,} characters and {spec.title} takes at most "
            f"{spec.prompt_chars:,}, so send less."
        )


def _check_options(question: Question, spec: Spec) -> None:
    name = question.provider
    given: dict[Option, object] = {
        "sessionId": question.session_id or None,  # "" asks for one where there can be one
        "includeDirs": question.include_dirs,
        "reasoningEffort": question.effort,
        "preferred": question.preferred,
        "sandbox": question.sandbox,
    }
    for option, value in given.items():
        if value is not None and option not in spec.options:
            raise InvalidInputError(f"{name} does not take `{option}`, so leave it out.")
    if question.effort and question.effort not in spec.efforts:
        efforts = ", ".join(spec.efforts)
        raise InvalidInputError(f"`reasoningEffort` for {name} must be one of {efforts}.")
    if question.sandbox not in (None, *get_args(Sandbox)):
        raise InvalidInputError("`sandbox` must be read-only or workspace-write.")
    # A CLI takes other words for a flag, a title or "the latest", or silently starts afresh.
    if question.session_id and not re.fullmatch(spec.session_pattern, question.session_id):
        raise SessionError(
            f"`sessionId` is {question.session_id[:80]!r}, which is no id from {name}: "
            'pass one that an answer gave, or "" for a new session.'
        )


def _check_include_dirs(question: Question) -> None:
    folders = question.include_dirs or ()
    if len(folders) > limits.INCLUDE_DIRS:
        raise InvalidInputError(f"`includeDirs` takes at most {limits.INCLUDE_DIRS} folders.")
    for folder in folders:
        if not _is_inside(question.workspace, folder):
            raise InvalidInputError(
                f"`includeDirs` holds {folder[:200]!r}, but takes only relative paths that stay "
                "inside the workspace."
            )


def _is_inside(workspace: Path, folder: str) -> bool:
    # Gemini CLI splits the value at commas, so each piece must pass too.
    for piece in {folder, *(part.strip() for part in folder.split(","))}:
        if not piece or "\0" in piece or piece[0] in "~-" or PureWindowsPath(piece).anchor:
            return False
        if not Path(os.path.realpath(workspace / piece)).is_relative_to(
            os.path.realpath(workspace)
        ):
            return False
    return True
