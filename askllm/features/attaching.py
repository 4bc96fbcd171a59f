"""From a caller's prompt and code to a question for each seat, with as much code as it can take."""

import contextlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import evolve, frozen

from askllm.actors.admission import listed_as
from askllm.actors.directory import Directory
from askllm.context.attachment import BUDGET, Attachment
from askllm.context.collect import collect_within_budget
from askllm.context.given_patch import without_withheld_files
from askllm.context.secrets import redact
from askllm.context.selection import Selection
from askllm.context.workspace import resolve_workspace
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.images import image_warnings
from askllm.core.job import Turn
from askllm.core.question import Question
from askllm.core.reader import Sight
from askllm.core.receipt import PIPED, Omitted, Receipt, Redaction, Sent
from askllm.core.requests import Caller, CodeRequest, PromptRequest
from askllm.features.steps import Steps
from askllm.system.folders import project_of
from askllm.system.tasks import gather

_LONGEST_PROMPT = 1_048_576  # Codex refuses more, and few models' windows hold it
_ANSWER_TOKENS = 2048
_BYTES_PER_TOKEN = 2.5  # code with line numbers is denser than prose
_LOOKUP_SECONDS = 5


async def attach(
    directory: Directory, question: Question, attachment: Attachment
) -> tuple[Question, Attachment]:
    """The question with code after its prompt, and the part of `attachment` that this is."""
    spec = directory.find(question.provider, question.harness).spec
    room = await room_for(directory, question)
    sight = await sight_of(directory, question, attachment)
    fitted = attachment.fitted(room, listed_as(question.provider, spec), sight)
    receipt = fitted.receipt
    warnings = question.warnings + image_warnings(receipt)
    if receipt.left_out_for_size:
        warnings += (f"Left out for size: {receipt.name_omitted('size')}.",)
    prompt = "\n\n".join(filter(None, (question.prompt, fitted.render())))
    question = evolve(question, prompt=prompt, context=receipt, tree=attachment.compared)
    return evolve(question, warnings=warnings, images=fitted.images), fitted


async def room_for(directory: Directory, question: Question) -> int:
    """How many bytes may be added to the prompt."""
    said = question.as_one_prompt
    room = min(BUDGET, _LONGEST_PROMPT - len(said))
    if most := directory.find(question.provider, question.harness).spec.prompt_bytes:
        room = min(room, most - len(said.encode()))
    if tokens := await _window(directory, question):
        usable = (tokens - min(_ANSWER_TOKENS, tokens // 4)) * _BYTES_PER_TOKEN
        room = min(room, int(usable) - len(said.encode()))
    return room


async def sight_of(directory: Directory, question: Question, code: Attachment) -> Sight:
    """It is looked up only if `code` has an image."""
    spec = directory.find(question.provider, question.harness).spec
    sees = spec.takes_images
    if sees and code.images:
        with contextlib.suppress(AskError), trio.move_on_after(_LOOKUP_SECONDS):
            provider = directory.check(question)
            default = (await provider.models_for(question)).default
            sees = await provider.sees_images(question.model or provider.settings.text(default))
    return Sight(spec.image_types, spec.image_bytes) if sees else Sight()


async def _window(directory: Directory, question: Question) -> int | None:
    # A seat that is about to be refused is not asked even this.
    with contextlib.suppress(AskError), trio.move_on_after(_LOOKUP_SECONDS):
        provider = directory.check(question)
        model = question.model or provider.settings.text(provider.spec.models.default)
        return await provider.context_limit(model)
    return None


@frozen
class Piped:
    """What a receipt says of piped text."""

    sent: tuple[Sent, ...]
    omitted: tuple[Omitted, ...]  # of a diff in it
    redactions: tuple[Redaction, ...]

    def listed_in(self, receipt: Receipt) -> Receipt:
        sent, redactions = self.sent + receipt.sent, self.redactions + receipt.redactions
        omitted = self.omitted + receipt.omitted
        return evolve(receipt, sent=sent, omitted=omitted, redactions=redactions)


@frozen(kw_only=True)
class Prepared:
    questions: tuple[Question, ...]
    prompt: str  # the caller's own and the piped text, without the code
    piped: Piped
    attachment: Attachment  # before it was fitted to any seat
    context: Receipt | None  # None if there is nothing to tell


async def workspace_of(request: CodeRequest, steps: Steps[Any], turns: Sequence[Turn] = ()) -> Path:
    """A follow-up stays where it began. Once that worktree is gone, another of its project does."""
    caller, named = steps.caller, request.workspace
    if turns and not named:
        named, here = str(turns[-1].brief.workspace), caller.folder
        if not os.path.isdir(named) and here and project_of(here) == turns[-1].job.project:
            named = str(here)
    return await resolve_workspace(steps.settings, named, caller)


async def code_of(
    steps: Steps[Any],
    workspace: Path,
    selection: Selection,
    prompt: str = "",
    *,
    missing_ok: bool = False,
) -> Attachment:
    """As much as one prompt can hold."""
    return await collect_within_budget(
        steps.settings,
        workspace,
        selection,
        prompt=prompt,
        missing_ok=missing_ok,
        folder=steps.caller.folder,
    )


def selection_of(request: CodeRequest, caller: Caller | None = None) -> Selection:
    may_leave = bool(caller and caller.may_leave)
    return Selection(request.files, request.diff, request.patch, may_leave=may_leave)


async def prepare(
    request: PromptRequest, steps: Steps[Any], workspace: Path, questions: Sequence[Question]
) -> Prepared:
    """`questions` are the request's prompt, addressed to each seat. The code is read once."""
    selection, piped = selection_of(request, steps.caller), request.piped
    attachment = await code_of(steps, workspace, selection, request.prompt)
    if attachment.selection and not (attachment.pieces or attachment.omitted):
        name = "The patch" if selection.diff is None else f"The diff {selection.diff[:200]!r}"
        hints = [*attachment.warnings]
        if base := attachment.branch_base:
            hints.append(f"For this branch's commits, give the diff {base}.")
        raise InvalidInputError(f"{name} holds no changes, so no model was asked.", " ".join(hints))
    clean, withheld = redact(""), tuple[Omitted, ...]()
    if piped:
        settings, folder = steps.settings, steps.caller.folder
        piped, withheld = await without_withheld_files(settings, workspace, piped, folder=folder)
        clean = await trio.to_thread.run_sync(redact, piped)
    prompt = "\n\n".join(part for part in (request.prompt, clean.text) if part.strip())

    record = Piped(
        (Sent(PIPED, len(clean.text.encode())),) if piped.strip() else (),
        withheld,
        tuple(Redaction(PIPED, one.line, one.kind) for one in clean.found),
    )

    def with_piped(receipt: Receipt | None) -> Receipt | None:
        """Piped text alone needs no receipt, unless something was taken out of it."""
        is_news = receipt or clean.found or withheld
        return record.listed_in(receipt or attachment.receipt) if is_news else None

    async def complete(question: Question) -> Question:
        warnings = (*question.warnings, *attachment.warnings)
        question = evolve(question, prompt=prompt, warnings=warnings)
        if attachment.selection:
            question, _ = await attach(steps.directory, question, attachment)
        has_piped_diff = bool(withheld and piped.strip())
        return evolve(question, context=with_piped(question.context), has_piped_diff=has_piped_diff)

    return Prepared(
        questions=tuple(await gather(partial(complete, question) for question in questions)),
        prompt=prompt,
        piped=record,
        attachment=attachment,
        context=with_piped(attachment.receipt if attachment.selection else None),
    )
