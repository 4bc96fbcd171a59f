"""Proposed edits, a chunk at a time."""

from collections import Counter
from collections.abc import Sequence

from attrs import frozen

from askllm.core.json_fields import Json, as_json, present
from askllm.core.markdown import verbatim
from askllm.core.text import counted, warning_notes
from askllm.features.ask.wording import answer_fields, job_line, metered_mark, session_line
from askllm.features.edits.result import Edit, Proposal
from askllm.features.receipts import receipt_text

_SUMMARY_ABOVE = 5
_OBJECTIONS = {
    "missing": "the old text is not in the file",
    "repeated": "the old text occurs more than once in the file",
    "no-old-text": "it gives no old text, but the file has content",
    "unreadable": "there is no such text file",
    "outside": "the path leads out of the workspace",
    "unclear": "the answer does not show where the old or the new text ends",
}


@frozen
class Chunk:
    proposal: Proposal
    edits: Sequence[Edit]
    index: int = 1
    count: int = 1
    key: str | None = None  # fetches the others


def proposal_fields(proposal: Proposal) -> Json:
    return chunk_fields(Chunk(proposal, proposal.edits))


def proposal_text(proposal: Proposal) -> str:
    return chunk_text(Chunk(proposal, proposal.edits))


def chunk_fields(chunk: Chunk) -> Json:
    proposal = chunk.proposal
    fields = answer_fields(proposal.answer)
    if proposal.edits:
        del fields["response"]  # the edits say it all, and it would undo the chunking
    fields |= {"status": proposal.status, "jobId": proposal.job_id}
    fields |= {"edits": as_json(list(chunk.edits)), "warnings": _warnings(proposal) or None}
    if chunk.key:
        fields |= {"cacheKey": chunk.key, "chunkIndex": chunk.index, "totalChunks": chunk.count}
    return present(fields)


def chunk_text(chunk: Chunk) -> str:
    proposal, answer = chunk.proposal, chunk.proposal.answer
    author = f"{answer.provider.capitalize()} ({answer.model})"
    parts = warning_notes(_warnings(proposal))
    if proposal.edits:
        title = f"Chunk {chunk.index} of {chunk.count}" if chunk.key else f"Edits from {author}"
        parts = [f"[CHANGEMODE OUTPUT - {title}]", *parts, *_listing(chunk, author)]
    else:
        parts.append(f"No edits were found in the answer from {author}:\n\n{answer.text}")
    if answer.context and chunk.index == 1 and (receipt := receipt_text(answer.context)):
        parts.append(receipt)
    if chunk.index < chunk.count:
        parts.append(
            "Get the next edits from `fetch-chunk`, with:\n"
            f"- **cacheKey**: `{chunk.key}`\n- **chunkIndex**: `{chunk.index + 1}`"
        )
    if chunk.index == 1:
        parts += (f"[{mark}]" for mark in metered_mark(answer.usage))
    if proposal.job_id:
        parts.append(job_line(proposal.job_id))
    if answer.session_id:
        parts.append(session_line(answer))
    return "\n\n".join(parts)


def _warnings(proposal: Proposal) -> list[str]:
    warnings = [*proposal.answer.warnings, *proposal.problems, *proposal.warnings]
    if unfit := sum(not edit.applies for edit in proposal.edits):
        warnings.append(f"{unfit} of {len(proposal.edits)} edits cannot be applied as they stand.")
    return warnings


def _listing(chunk: Chunk, author: str) -> list[str]:
    parts = [f"{author} proposes these edits. No file has been changed."]
    everything = chunk.proposal.edits
    if chunk.index == 1 and len(everything) > _SUMMARY_ABOVE:
        counts = Counter(edit.file for edit in everything)
        lines = [f"Total edits: {len(everything)}", f"Files affected: {len(counts)}"]
        lines += (f"- {file}: {counted(n, 'edit')}" for file, n in counts.items())
        parts.append("\n".join(lines))
    parts += (_edit_text(number, edit) for number, edit in enumerate(chunk.edits, 1))
    return [*parts, "---\nApply the edits that you agree with, in order."]


def _edit_text(number: int, edit: Edit) -> str:
    lines = [f"### Edit {number}: {edit.file}"]
    if objection := _OBJECTIONS.get(edit.check or ""):
        lines.append(f"**Do not apply as it stands: {objection}.**")
    if edit.description:
        lines.append(edit.description)
    if edit.check == "new-file":
        lines.append("This is a new file.")
    old_label = f"Old text, from line {edit.start_line}:" if edit.start_line else "Old text:"
    lines += [f"{old_label}\n{verbatim(edit.old_code)}", f"New text:\n{verbatim(edit.new_code)}"]
    return "\n\n".join(lines)
