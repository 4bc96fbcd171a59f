"""Asking one provider for edits, reading them from its answer, and checking them on disk."""

import os
from collections.abc import Iterable
from pathlib import Path

import trio
from attrs import evolve

from askllm.core import limits
from askllm.core.answer import Answer
from askllm.core.errors import BadOutputError, InvalidInputError
from askllm.core.question import Question
from askllm.core.requests import EditRequest
from askllm.core.text import decode, shortened
from askllm.features.ask.run import prepare_question
from askllm.features.edits import as_blocks, as_json
from askllm.features.edits.result import Edit, Proposal, Reading
from askllm.features.model_json import without_thinking
from askllm.features.seating import with_alternatives
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps

_HOLDS_TO_A_SCHEMA = ("codex",)


async def run(request: EditRequest, steps: Steps[Question]) -> Proposal:
    prepared = await prepare_question(request, steps, turns=[])
    question = asking_for_edits(prepared.questions[0])
    steps.directory.check(question)
    await steps.begin(question, "edit", prepared.prompt, prepared.attachment, [question])
    await ask_for_form(steps, question, _count)
    async with with_alternatives(steps.directory, question.workspace):
        return await result(steps)


async def result(steps: Steps[Question]) -> Proposal:
    answer = in_form(steps, steps.plan, _count).unwrap()
    return await trio.to_thread.run_sync(proposal_in, answer, steps.plan.workspace)


def _count(answer: Answer) -> int:
    return len(edits_in(answer).edits)


def asking_for_edits(question: Question) -> Question:
    if not question.prompt.strip():
        raise InvalidInputError("`prompt` is empty.")
    question = evolve(question, expects_reader=True)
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


def compare(edits: Iterable[Edit], workspace: Path) -> tuple[Edit, ...]:
    """Each edit with its check, against the file as the edits before it would leave it."""
    root = Path(os.path.realpath(workspace))
    drafts: dict[Path, str | None] = {}
    checked = []
    for edit in edits:
        path = Path(os.path.realpath(root / edit.file.replace("\0", "\ufffd")))
        if not path.is_relative_to(root):
            checked.append(evolve(edit, check="outside"))
            continue
        if path not in drafts:
            drafts[path] = _read(path)
        edit = edit if edit.check else _check(edit, drafts[path], exists=os.path.lexists(path))
        if edit.applies:
            drafts[path] = (drafts[path] or "").replace(_lf(edit.old_code), _lf(edit.new_code), 1)
        checked.append(edit)
    return tuple(checked)


def _check(edit: Edit, content: str | None, *, exists: bool) -> Edit:
    old = _lf(edit.old_code)
    if content is None:
        return evolve(edit, check="unreadable" if old or exists else "new-file")
    if not old:
        return evolve(edit, check="no-old-text" if content else "matches")
    start = content.find(old)
    if start < 0:
        return evolve(edit, check="missing")
    if content.find(old, start + 1) >= 0:
        return evolve(edit, check="repeated")
    return evolve(edit, check="matches", start_line=content.count("\n", 0, start) + 1)


def _read(path: Path) -> str | None:
    try:
        # Reading a pipe or a device might never end.
        if path.is_file() and path.stat().st_size <= limits.INPUT_BYTES:
            return _lf(decode(path.read_bytes()))
    except OSError:
        pass
    return None


def _lf(text: str) -> str:
    return text.replace("\r\n", "\n")
