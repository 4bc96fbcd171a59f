"""Carrying a job's conversation on, in its own session or by telling a model all of it again."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve

from askllm.actors.admission import listed_as
from askllm.actors.directory import Directory
from askllm.context.attachment import Attachment
from askllm.context.collect import collect
from askllm.context.selection import Selection
from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.job import Turn
from askllm.core.panel import Seat
from askllm.core.question import Question
from askllm.core.receipt import listed
from askllm.core.requests import AskRequest, CodeRequest
from askllm.features.attaching import Prepared, attach, code_of, room_for
from askllm.features.review.result import Review
from askllm.features.steps import Steps
from askllm.system.folders import project_of

R = TypeVar("R", bound=CodeRequest)

_PREAMBLE = (
    "This conversation began earlier, perhaps with other models. Its turns so far are below, as a "
    "record. Each ends at </{tag}> and nowhere else. Reply to the message that follows them."
)
_FRAME_BYTES = 400  # the preamble
_TURN_BYTES = 250  # the tags around a turn
_LEAST_BYTES = 400  # of the last turn, however small the window


async def recall(steps: Steps[Any], job_id: str | None) -> list[Turn]:
    return await steps.earlier.recall(job_id) if job_id else []


def browsing_on(request: R, turns: Sequence[Turn]) -> R:
    """Whoever kept a model out of the project does not let it in by following up."""
    return evolve(request, browse=request.browse or turns[-1].brief.browse) if turns else request


async def speakers_before(
    steps: Steps[Any], request: AskRequest, turns: Sequence[Turn]
) -> tuple[Seat, ...]:
    """Who answered last, in the job or the session that `request` goes on from."""
    if request.session_id and not turns:
        with contextlib.suppress(AskError):
            turns = await recall(steps, await steps.earlier.latest_in(request.session_id))
    return turns[-1].speakers if turns else ()


async def turns_of_session(steps: Steps[Any], question: Question) -> list[Turn]:
    """As far as the history has them, and only for the provider and project that they were for."""
    if steps.directory.find(question.provider, question.harness).spec.replays_sessions:
        return []  # askllm kept that session itself, and it has expired
    with contextlib.suppress(AskError):
        turns = await recall(steps, await steps.earlier.latest_in(question.session_id or ""))
        asked = [(seat.provider, turn.job.project) for turn in turns[-1:] for seat in turn.speakers]
        if (question.provider, project_of(question.workspace)) in asked:
            return turns
    return []


def in_its_session(directory: Directory, question: Question, turn: Turn) -> Question | None:
    answer = turn.job.result
    if not (isinstance(answer, Answer) and answer.session_id and answer.status == "complete"):
        return None
    native = evolve(question, session_id=answer.session_id)
    try:
        harness = directory.check(native).spec.harness
    except AskError:
        return None
    here = (question.provider, harness, question.workspace, question.session_id)
    return native if here == (answer.provider, answer.harness, turn.brief.workspace, None) else None


async def replayed(
    steps: Steps[Any], turns: Sequence[Turn], prepared: Prepared, question: Question
) -> Question:
    """A prepared question, after the earlier turns and with their code as well as its own."""
    directory = steps.directory
    spec = directory.find(question.provider, question.harness).spec
    for workspace in {turn.brief.workspace for turn in turns}:  # the answers quote its code
        directory.policy(workspace).permit(listed_as(question.provider, spec))
    code, changes = await _gathered_again(steps, turns, prepared.attachment)
    room = await room_for(directory, evolve(question, prompt=prepared.prompt))
    for_code = min(sum(piece.cost for piece in code.pieces), room // 2)
    record, cuts = _record(turns, room - for_code - _FRAME_BYTES)
    # What was left out for size is decided afresh, now that there is less room.
    warnings = (*cuts, *changes, *prepared.attachment.warnings)
    bare = evolve(question, prompt=f"{record}\n\n{prepared.prompt}", warnings=warnings, images=())
    if not code.pieces:
        return bare
    whole, fitted = await attach(directory, evolve(bare, context=None), code)
    if not (fitted.pieces or prepared.attachment.selection):  # the record alone is worth an answer
        return evolve(bare, warnings=whole.warnings)
    return evolve(whole, context=prepared.piped.listed_in(fitted.receipt))


def _record(turns: Sequence[Turn], room: int) -> tuple[str, list[str]]:
    """The newest turns that fit, and warnings of what is missing."""
    kept: list[Turn] = []
    for turn in reversed(turns):
        room -= len(turn.brief.prompt.encode()) + len(turn.answer.encode()) + _TURN_BYTES
        if room < 0:
            break
        kept.insert(0, turn)
    warnings = []
    if turns[0].brief.follows:
        warnings.append("The replay was shortened: its first turns are no longer stored.")
    if not kept:
        kept = [_squeezed(turns[-1], -room)]
        warnings.append("The replay was shortened to fit: the middle of its last turn is left out.")
    if dropped := len(turns) - len(kept):
        oldest = f"oldest {dropped} turns are" if dropped > 1 else "oldest turn is"
        warnings.append(f"The replay was shortened to fit: its {oldest} left out.")

    # To close its own delimiter, a turn would have to hold its own hash.
    content = "\0".join(f"{turn.brief.prompt}\0{turn.answer}" for turn in kept)
    tag = f"earlier-{hashlib.sha256(content.encode()).hexdigest()[:24]}"
    parts = [_PREAMBLE.format(tag=tag)]
    for turn in kept:
        speakers = ", ".join(seat.provider for seat in turn.job.seats) or "askllm"
        note = ' note="incomplete"' if turn.job.status == "partial" else ""
        parts.append(f'<{tag} from="user">\n{turn.brief.prompt}\n</{tag}>')
        parts.append(f'<{tag} from="{speakers}"{note}>\n{turn.answer}\n</{tag}>')
    return "\n\n".join(parts), warnings


def _squeezed(turn: Turn, excess: int) -> Turn:
    prompt, answer = turn.brief.prompt.encode(), turn.answer.encode()
    room = max(len(prompt) + len(answer) - excess, _LEAST_BYTES)
    for_prompt = min(len(prompt), max(room // 2, room - len(answer)))
    brief = evolve(turn.brief, prompt=_ends(prompt, for_prompt))
    return evolve(turn, brief=brief, answer=_ends(answer, room - for_prompt))


def _ends(text: bytes, size: int) -> str:
    if len(text) <= size:
        return text.decode()
    return (text[: size // 2] + b"\n[left out]\n" + text[-(size // 2) :]).decode(errors="ignore")


async def _gathered_again(
    steps: Steps[Any], turns: Sequence[Turn], new: Attachment
) -> tuple[Attachment, list[str]]:
    """The new turn's code and then the earlier turns', and warnings of how theirs has changed."""
    found: dict[Selection, Attachment] = {}
    changed, gone = set(), set()
    for brief, job in ((one.brief, one.job) for one in reversed(turns) if one.brief.digests):
        # A job that an earlier release stored has no pin, and its `diff` is all that is known.
        selection = Selection(brief.files, None if brief.pin else brief.diff, pin=brief.pin)
        may_leave = steps.caller.may_leave and brief.workspace == new.root
        selection = evolve(selection, may_leave=may_leave)
        if selection not in found:
            found[selection] = await _what_is_left(steps, new.root, selection, job.result)
        then, now = brief.digests, found[selection].inventory.digests
        if brief.pin and not brief.pin.compared:  # a patch's ids are only its author's word
            pieces = found[selection].pieces
            kept = (p for p in pieces if p.kind == "file" or now[p.path] == then.get(p.path))
            found[selection] = evolve(found[selection], pieces=tuple(kept))
            now = found[selection].inventory.digests
        gone |= then.keys() - now.keys()
        changed |= {path for path in now if now[path] != then.get(path)}
    every = (new, *found.values())
    unique = {piece.digest: piece for each in every for piece in each.pieces}
    code = evolve(
        new,
        commit=next((each.commit for each in every if each.commit), None),
        compared=next((each.compared for each in every if each.compared), None),
        pieces=tuple(unique.values()),
        omitted=tuple(entry for each in every for entry in each.omitted),
    )
    news = {"Changed since the earlier turn, and sent as it is now": changed}
    news["Part of an earlier turn, but no longer to be had"] = gone
    return code, [f"{what}: {listed(paths)}." for what, paths in news.items() if paths]


async def _what_is_left(
    steps: Steps[Any], root: Path, selection: Selection, result: object
) -> Attachment:
    from askllm.context.sifting import sift  # a first question need not wait for it to load

    for part in (
        selection,
        evolve(selection, diff=None, pin=None),
    ):  # the diff's revision may be gone
        with contextlib.suppress(AskError):
            if not isinstance(result, Review):
                return await code_of(steps, root, part, missing_ok=True)
            async with collect(steps.settings, root, part, missing_ok=True) as collected:
                code = (await sift(collected)).code
            # One prompt may not hold all that was reviewed in parts.
            quoted = {finding.place.file for finding in result.findings if finding.place}
            return evolve(
                code, pieces=tuple(sorted(code.pieces, key=lambda p: p.path not in quoted))
            )
    return Attachment(root=root)
