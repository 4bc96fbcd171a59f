"""Asking one provider for edits, and reading them from its answer."""

from pathlib import Path

from attrs import evolve

from askllm.core import limits
from askllm.core.answer import Answer
from askllm.core.errors import BadOutputError, InvalidInputError
from askllm.core.question import Question
from askllm.core.text import shortened
from askllm.workflows.edits import as_blocks, as_json
from askllm.workflows.edits.comparison import compare
from askllm.workflows.edits.edit import Proposal, Reading
from askllm.workflows.payloads import without_thinking

_HOLDS_TO_A_SCHEMA = ("codex",)


def asking_for_edits(question: Question) -> Question:
    if not question.prompt.strip():
        raise InvalidInputError("`prompt` is empty.")
    if question.provider in _HOLDS_TO_A_SCHEMA:
        return evolve(question, output_schema=as_json.SCHEMA)
    return evolve(question, prompt=f"{question.prompt}\n\n{as_blocks.INSTRUCTIONS}")


def proposal_in(answer: Answer, workspace: Path) -> Proposal:
    reading = edits_in(answer)
    return Proposal(answer, compare(reading.edits, workspace), reading.problems)


def edits_in(answer: Answer) -> Reading:
    """An answer that cannot be read is an error, never a finding that nothing needs to change."""
    read = as_json.read if answer.provider in _HOLDS_TO_A_SCHEMA else as_blocks.read
    text = without_thinking(answer.text)
    reading = _without_empty_edits(read(text))
    if not reading.edits and (reading.problems or answer.status == "partial" or not text.strip()):
        reasons = [*answer.warnings, *reading.problems]
        quoted = shortened(answer.text, limits.ERROR_CHARS)
        raise BadOutputError(
            " ".join([f"No edit could be read from {answer.provider}'s answer.", *reasons]),
            f"Ask again, or for less at once. The answer was:\n{quoted}",
        )
    return reading


def _without_empty_edits(reading: Reading) -> Reading:
    kept = tuple(e for e in reading.edits if e.file.strip() and (e.old_code or e.new_code))
    if dropped := len(reading.edits) - len(kept):
        problem = f"{dropped} edit(s) name no file or hold no text, and were left out."
        return Reading(kept, (*reading.problems, problem))
    return reading
