"""The first step of a call: from what a caller said to questions that the router can take."""

from collections.abc import Sequence
from functools import partial
from os import PathLike, fspath

import trio
from attrs import evolve, frozen

from askllm.actors.router import Router
from askllm.context.attachment import Attachment
from askllm.context.collect import collect
from askllm.context.secrets import redact
from askllm.context.selection import Selection
from askllm.core.errors import InvalidInputError
from askllm.core.question import Question
from askllm.core.receipt import PIPED, Receipt, Redaction, Sent
from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.system.tasks import gather
from askllm.workflows.attaching import attach

Files = str | PathLike[str] | Sequence[str | PathLike[str]]


@frozen
class Piped:
    """What a receipt says of piped text."""

    sent: tuple[Sent, ...]
    redactions: tuple[Redaction, ...]

    def listed_in(self, receipt: Receipt) -> Receipt:
        sent, redactions = self.sent + receipt.sent, self.redactions + receipt.redactions
        return evolve(receipt, sent=sent, redactions=redactions)


@frozen(kw_only=True)
class Prepared:
    questions: tuple[Question, ...]
    prompt: str  # the caller's own and the piped text, without the code
    piped: Piped
    attachment: Attachment  # before it was fitted to any seat
    context: Receipt | None  # None if there is nothing to tell


def selection_of(files: Files | None, diff: str | None, patch: str | None) -> Selection:
    """A blank `diff` is none: models fill in optional arguments with empty strings."""
    names = [files] if isinstance(files, str | PathLike) else files or ()
    return Selection(tuple(fspath(name) for name in names), (diff or "").strip() or None, patch)


async def prepare(
    router: Router,
    settings: Settings,
    template: Question,
    questions: Sequence[Question],
    selection: Selection,
    piped: str = "",
) -> Prepared:
    """`questions` are `template`, addressed to each seat. The code is read once for all."""
    attachment = await collect(settings, template.workspace, selection, prompt=template.prompt)
    if attachment.selection and not (attachment.pieces or attachment.omitted):
        name = "The patch" if selection.diff is None else f"The diff {selection.diff[:200]!r}"
        hints = [*attachment.warnings]
        if base := attachment.branch_base:
            hints.append(f"For this branch's commits, give the diff {base}.")
        raise InvalidInputError(f"{name} holds no changes, so no model was asked.", " ".join(hints))
    clean = await trio.to_thread.run_sync(redact, well_formed(piped)) if piped else redact("")
    prompt = "\n\n".join(part for part in (template.prompt, clean.text) if part.strip())

    record = Piped(
        (Sent(PIPED, len(clean.text.encode())),) if piped else (),
        tuple(Redaction(PIPED, one.line, one.kind) for one in clean.found),
    )

    def with_piped(receipt: Receipt | None) -> Receipt | None:
        """Piped text alone needs no receipt, unless something was taken out of it."""
        return record.listed_in(receipt or attachment.receipt) if receipt or clean.found else None

    async def complete(question: Question) -> Question:
        question = evolve(question, prompt=prompt, warnings=attachment.warnings)
        if attachment.selection:
            question, _ = await attach(router, question, attachment)
        return evolve(question, context=with_piped(question.context))

    return Prepared(
        questions=tuple(await gather(partial(complete, question) for question in questions)),
        prompt=prompt,
        piped=record,
        attachment=attachment,
        context=with_piped(attachment.receipt if attachment.selection else None),
    )
