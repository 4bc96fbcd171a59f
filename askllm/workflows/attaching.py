"""Adding collected code to a question, as much of it as that seat can take."""

import contextlib

import trio
from attrs import evolve

from askllm.actors.admission import listed_as
from askllm.actors.router import Router
from askllm.context.attachment import BUDGET, Attachment
from askllm.core.errors import AskError
from askllm.core.question import Question

_LONGEST_PROMPT = 1_048_576  # Codex refuses more, and few models' windows hold it
_ANSWER_TOKENS = 2048
_BYTES_PER_TOKEN = 2.5  # code with line numbers is denser than prose
_LOOKUP_SECONDS = 5


async def attach(
    router: Router, question: Question, attachment: Attachment
) -> tuple[Question, Attachment]:
    """The question with code after its prompt, and the part of `attachment` that this is."""
    spec = router.directory.find(question.provider, question.harness).spec
    room = await room_for(router, question)
    fitted = attachment.fitted(room, listed_as(question.provider, spec))
    receipt, warnings = fitted.receipt, question.warnings
    if receipt.left_out_for_size:
        warnings += (f"Left out for size: {receipt.name_omitted('size')}.",)
    prompt = "\n\n".join(filter(None, (question.prompt, fitted.render())))
    return evolve(question, prompt=prompt, context=receipt, warnings=warnings), fitted


async def room_for(router: Router, question: Question) -> int:
    """How many bytes may be added to the prompt."""
    room = min(BUDGET, _LONGEST_PROMPT - len(question.prompt))
    if most := router.directory.find(question.provider, question.harness).spec.prompt_bytes:
        room = min(room, most - len(question.prompt.encode()))
    if tokens := await _window(router, question):
        usable = (tokens - min(_ANSWER_TOKENS, tokens // 4)) * _BYTES_PER_TOKEN
        room = min(room, int(usable) - len(question.prompt.encode()))
    return room


async def _window(router: Router, question: Question) -> int | None:
    # A seat that is about to be refused is not asked even this.
    with contextlib.suppress(AskError), trio.move_on_after(_LOOKUP_SECONDS):
        provider = router.check(question)
        model = question.model or provider.settings.text(provider.spec.models.default)
        return await provider.context_limit(model)
    return None
